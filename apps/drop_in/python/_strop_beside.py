"""Imports the package strop that came with this folder, though it need not be on Python's path.

`strop exec` may come from a build or from another environment than the app's. Putting that
environment on the path would give the app all its other packages too.
"""

import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from os.path import realpath

# From lib/strop/python to the folder that holds the package: in the wheel, and in a build.
WAYS = ("../../../..", "../../../python")


def import_strop() -> None:
    for way in WAYS:
        spec = PathFinder.find_spec("strop", [realpath(f"{__file__}/../{way}")])
        if spec is None or spec.loader is None:
            continue
        # Its extension is not found if it was built for another version of Python.
        if PathFinder.find_spec("_native", spec.submodule_search_locations):
            sys.modules["strop"] = module = module_from_spec(spec)
            try:
                spec.loader.exec_module(module)
            except BaseException:
                del sys.modules["strop"]
                raise
            return
    if find_spec("strop") is None:
        raise ImportError(
            f"Strop stands in for this package, but is not installed for {sys.executable}: "
            "install Strop's wheel there"
        )


if "strop" not in sys.modules:
    import_strop()

"""Imports the package strop that came with this folder, though it need not be on Python's path.

`strop exec` may come from a build or from another environment than the app's. Putting that
environment on the path would give the app all its other packages too.
"""

import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path


def import_strop() -> None:
    # Above lib/strop/python.
    top = Path(__file__).resolve().parents[3]
    # In the wheel, and in a build.
    for package in (top, top / "python/strop"):
        if any((package / f"_native{suffix}").exists() for suffix in EXTENSION_SUFFIXES):
            spec = spec_from_file_location("strop", package / "__init__.py")
            assert spec is not None and spec.loader is not None
            sys.modules["strop"] = module = module_from_spec(spec)
            try:
                return spec.loader.exec_module(module)
            except BaseException:
                del sys.modules["strop"]
                raise
    if find_spec("strop") is None:
        raise ImportError(
            f"Strop stands in for this package, but is not installed for {sys.executable}: "
            "install Strop's wheel there"
        )
    return None


if "strop" not in sys.modules:
    import_strop()

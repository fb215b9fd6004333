"""Stand-ins for the Python APIs of LiteRT and ONNX Runtime. A script changes only its import:

from strop.compat import Interpreter
import strop.compat as ort
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from strop.compat.litert import *  # noqa: F403
    from strop.compat.onnxruntime import *  # noqa: F403
else:

    def _import_both() -> None:
        """Only when a name is asked for here, so that a stand-in by itself loads sooner."""
        modules = [import_module(f"{__name__}.{peer}") for peer in ("litert", "onnxruntime")]
        names = {name: getattr(module, name) for module in modules for name in module.__all__}
        globals().update(names, __all__=list(names))

    def __getattr__(name: str) -> object:
        _import_both()
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        _import_both()
        return list(globals())

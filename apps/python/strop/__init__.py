"""Runs .tflite, .onnx and .strop models on NumPy arrays.

model = strop.load("model.onnx")
(scores,) = model(image)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from strop import _native
from strop._errors import (
    Error,
    FileError,
    InvalidError,
    NotFoundError,
    OutOfMemoryError,
    StropWarning,
    TimeLimitError,
    UnsupportedError,
)
from strop._model import Model, Signature, load

if TYPE_CHECKING:
    from strop import compat
    from strop._convert import convert
    from strop._ports import Normalization, Port, Quantization
    from strop._state import State
else:
    # Loading and calling a model need none of these, so each is imported on its first use.
    _MODULE_OF = {
        "Normalization": "_ports",
        "Port": "_ports",
        "Quantization": "_ports",
        "State": "_state",
        "compat": "compat",
        "convert": "_convert",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = import_module(f"{__name__}.{_MODULE_OF[name]}")
        return globals().setdefault(name, module if name == "compat" else getattr(module, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULE_OF})


__all__ = [
    "Error",
    "FileError",
    "InvalidError",
    "Model",
    "Normalization",
    "NotFoundError",
    "OutOfMemoryError",
    "Port",
    "Quantization",
    "Signature",
    "State",
    "StropWarning",
    "TimeLimitError",
    "UnsupportedError",
    "compat",
    "convert",
    "load",
]

__version__: str = _native.version()

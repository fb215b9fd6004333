"""Runs .tflite, .onnx and .strop models on NumPy arrays.

model = strop.load("model.onnx")
(scores,) = model(image)
"""

from strop import _native, compat
from strop._convert import convert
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
from strop._ports import Normalization, Port, Quantization
from strop._state import State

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

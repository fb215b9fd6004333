"""Keeps LiteRT's other way of running a model from being used unnoticed."""

from strop._errors import UnsupportedError
from strop.compat._absent import absent


def lacking(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"Strop stands in for LiteRT's Interpreter here, and does not provide {name}"
    )


globals().update(
    absent("CompiledModel Environment HardwareAccelerator Options TensorBuffer", lacking)
)

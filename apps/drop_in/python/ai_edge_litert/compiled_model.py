"""Keeps LiteRT's other way of running a model from being used unnoticed."""

from strop._errors import UnsupportedError
from strop.compat._absent import absent


def lacking(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"Strop stands in for LiteRT's Interpreter here, and does not provide {name}"
    )


def __getattr__(name: str) -> object:
    if name.startswith("_"):
        raise AttributeError(name)
    return absent(name, lacking)[name]

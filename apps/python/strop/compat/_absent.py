"""Placeholders for the peers' names that Strop does not provide."""

from collections.abc import Callable
from typing import NoReturn

Refusal = Callable[[str], Exception]


class Absent(type):
    """A class that may be imported, and named in annotations and isinstance, but not used."""

    _refusal: Refusal

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise cls._refusal(cls.__name__)

    def __getattr__(cls, name: str) -> NoReturn:
        # Python's own tools probe for special names.
        if name.startswith("_"):
            raise AttributeError(name)
        raise cls._refusal(f"{cls.__name__}.{name}")


def absent(names: str, refusal: Refusal) -> dict[str, Absent]:
    return {name: Absent(name, (), {"_refusal": refusal}) for name in names.split()}

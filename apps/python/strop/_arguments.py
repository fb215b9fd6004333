"""Matches a call's arguments to ports, converts those that need it, and explains what is wrong."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from strop._errors import InvalidError, UnsupportedError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from strop._ports import Port

# Python's own numbers have no width. This maps a number's NumPy dtype kind to the kinds that it
# may be converted to; "V" is bfloat16's.
KINDS_FOR_NUMBERS = {"b": "b", "i": "iufV", "u": "iufV", "f": "fV"}


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names)) or "none"


def dtype_named(name: str, owner: str) -> np.dtype[Any]:
    if name == "bfloat16":
        try:
            importlib.import_module("ml_dtypes")
        except ImportError as error:
            raise UnsupportedError(
                f"{owner} is bfloat16, which NumPy has only with the package ml_dtypes"
            ) from error
    return np.dtype(name)


def positions_by_name(ports: Sequence[tuple[str, str | None, object]]) -> dict[str, int]:
    """Maps names and aliases to port numbers. A name wins over another port's equal alias."""
    aliases = {alias: i for i, (_, alias, _) in enumerate(ports) if alias}
    return aliases | {name: i for i, (name, _, _) in enumerate(ports)}


def positions_of(ports: Sequence[Port]) -> dict[str, int]:
    return positions_by_name([(port.name, port.alias, port.dtype) for port in ports])


def cast_numbers(numbers: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Raises an ArithmeticError for a number that is out of range."""
    if dtype.kind not in "iu":
        with np.errstate(over="raise"):
            return numbers.astype(dtype)
    # A cast wraps integers around. In NumPy 1, so does making an array from Python's own.
    integers = numbers.astype(dtype)
    if integers.tolist() != numbers.tolist():
        limits = np.iinfo(dtype)
        raise OverflowError(f"a number is not between {limits.min} and {limits.max}")
    return integers


def conform(value: object, port: Port) -> NDArray[Any]:
    """Returns a dense, aligned array of the port's dtype, which is a copy only if it must be."""
    try:
        array = np.asarray(value)
        if type(value) in (bool, int, float, list, tuple) and (
            array.size == 0 or port.dtype.kind in KINDS_FOR_NUMBERS.get(array.dtype.kind, "")
        ):
            array = cast_numbers(array, port.dtype)
    except (TypeError, ValueError, ArithmeticError) as error:
        raise InvalidError(f"input {port.name!r} must be {port.dtype}: {error}") from error
    if array.dtype.newbyteorder("=") != port.dtype:
        is_array = hasattr(value, "dtype")
        given = array.dtype.name if is_array or array.dtype.kind in "biuf" else type(value).__name__
        advice = f"; convert it with .astype({port.dtype.name!r})" if is_array else ""
        raise InvalidError(f"input {port.name!r} is {given}, but must be {port.dtype}{advice}")
    return np.require(array, port.dtype, ["C_CONTIGUOUS", "ALIGNED"]).view(port.dtype)


def arrange(
    ports: Sequence[Port], args: Sequence[object], kwargs: Mapping[str, object]
) -> list[NDArray[Any]]:
    """Returns an array for each port."""
    names = listed(port.name for port in ports)
    known = f"the model's inputs are {names} (ONNX initializers are constants, not inputs)"
    if len(args) > len(ports):
        raise InvalidError(f"{len(args)} inputs are given, but {known}")
    positions = positions_of(ports)
    values = dict(enumerate(args))
    for name, value in kwargs.items():
        if name not in positions:
            raise InvalidError(f"there is no input {name!r}; {known}")
        if positions[name] in values:
            raise InvalidError(f"input {name!r} is given twice")
        values[positions[name]] = value
    if missing := [port.name for i, port in enumerate(ports) if i not in values]:
        raise InvalidError(f"no value is given for {listed(missing)}")
    return [conform(values[i], port) for i, port in enumerate(ports)]


def check_target(array: object, port: Port) -> NDArray[Any]:
    """Returns an output's array as a call can write it in place, which rules out any copy."""
    if not isinstance(array, np.ndarray) or array.dtype != port.dtype:
        given = array.dtype if isinstance(array, np.ndarray) else type(array).__name__
        raise InvalidError(f"the array for output {port.name!r} is {given}, not {port.dtype}")
    if not array.flags.carray:
        raise InvalidError(
            f"the array for output {port.name!r} must be writable, C-contiguous and aligned"
        )
    is_plain = type(array) is np.ndarray and array.dtype is port.dtype
    return array if is_plain else array.view(port.dtype, np.ndarray)

"""The calls that go with each model here: NAME.npz lies beside NAME.strop."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FOLDER = Path(__file__).resolve().parent


@dataclass
class Call:
    inputs: list[NDArray[Any]]
    outputs: list[NDArray[Any]]


def save_calls(model: Path, calls: Sequence[Call]) -> None:
    arrays: dict[str, Any] = {
        f"{i}.{side}.{j}": array
        for i, call in enumerate(calls)
        for side, values in vars(call).items()
        for j, array in enumerate(values)
    }
    np.savez(model.with_suffix(".npz"), **arrays)


def load_calls(model: Path) -> list[Call]:
    """In the order in which they were made, from a fresh state."""
    calls: dict[str, Call] = {}
    with np.load(model.with_suffix(".npz")) as arrays:
        for key, array in arrays.items():
            number, side, _ = key.split(".")
            getattr(calls.setdefault(number, Call([], [])), side).append(array)
    return list(calls.values())

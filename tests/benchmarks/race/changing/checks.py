"""Expected outputs at a few sizes, and how near a runtime must come to them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tests.benchmarks.race.changing.workloads import Size, Workload
from tests.benchmarks.race.heat import load_arrays
from tests.benchmarks.race.runners import Arrays

# As a share of the largest output.
TOLERANCE = 1e-3
LEAST_COSINE = 0.98


def label(size: Size) -> str:
    return "x".join(map(str, size))


def save_expected(folder: Path, size: Size, outputs: Arrays) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for i, array in enumerate(outputs):
        np.save(folder / f"{label(size)}_{i}.npy", array)


def embeddings(states: NDArray[Any]) -> NDArray[Any]:
    """For each sentence the mean of its tokens' states, at unit length."""
    totals = states.sum(1)
    unit: NDArray[Any] = totals / np.linalg.norm(totals, axis=1, keepdims=True)
    return unit


def agrees(actual: NDArray[Any], expected: NDArray[Any], quantized: bool) -> bool:
    if actual.shape != expected.shape:
        return False
    if quantized:
        return bool((embeddings(actual) * embeddings(expected)).sum(1).min() >= LEAST_COSINE)
    return bool(np.abs(actual - expected).max() <= TOLERANCE * np.abs(expected).max())


def check_outputs(folder: Path, workload: Workload, outputs: Mapping[Size, Arrays]) -> None:
    for size in workload.checked_sizes():
        pairs = zip(outputs[size], load_arrays(folder, label(size)), strict=True)
        for i, (actual, expected) in enumerate(pairs):
            if not agrees(actual, expected, workload.quantized):
                raise SystemExit(f"output {i} at size {label(size)} is wrong")

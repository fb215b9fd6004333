"""ONNX Runtime as the oracle for the exported classifiers."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from tests.support.program import Strop

# As a share of the largest output. Summing in another order moves float32 results by about 1e-6.
TOLERANCE = 1e-4


def open_session(model: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def random_feeds(session: onnxruntime.InferenceSession) -> dict[str, NDArray[np.float32]]:
    """Seeded, and distributed like a normalised picture."""
    random = np.random.default_rng(0)
    return {
        port.name: random.standard_normal(port.shape, np.float32) for port in session.get_inputs()
    }


def assert_matches_onnxruntime(strop: Strop, model: Path, threads: int, *flags: object) -> None:
    session = open_session(model, threads)
    feeds = random_feeds(session)
    outputs = strop.run_model(model, feeds.values(), "--threads", threads, *flags)
    for actual, expected in zip(outputs, session.run(None, feeds), strict=True):
        tolerance = TOLERANCE * np.abs(expected).max()
        np.testing.assert_allclose(
            actual, expected, rtol=0, atol=tolerance, equal_nan=False, strict=True
        )

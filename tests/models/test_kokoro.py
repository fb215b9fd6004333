"""Kokoro, whose generator reads the phases of an STFT.

Many bins are rounding noise, and so are their phases. ONNX Runtime's speech therefore differs by
half from its own without its optimizer. The parts before and after the phases compare closely.
"""

import numpy as np
import onnx
import pytest

from tests.models import speech
from tests.models.oracle import TOLERANCE, open_session

pytestmark = pytest.mark.large

PHONEMES = "həlˈoʊ."  # noqa: RUF001
PITCH = "/encoder/F0_proj/Conv_output_0"
# The magnitudes of the 11 bins, and then their phases.
SPECTRUM = "/decoder/decoder/generator/Concat_3_output_0"
BINS = 11


def floats(name, shape=None):
    return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


@pytest.fixture(scope="module")
def results(strop, tmp_path_factory):
    """Of Strop and ONNX Runtime, where both generators are given the latter's spectrum."""
    model = onnx.load(speech.download_kokoro(speech.KOKORO_FILES["float"]))
    model.graph.output.extend([floats(PITCH), floats(SPECTRUM)])
    path = tmp_path_factory.mktemp("kokoro") / "cut.onnx"
    onnx.save(model, path)
    feeds = speech.kokoro_inputs(PHONEMES)
    expected = open_session(path, threads=1).run(None, feeds)

    for node in model.graph.node:
        node.input[:] = ["given" if name == SPECTRUM else name for name in node.input]
    model.graph.input.append(floats("given", [1, 2 * BINS, "frames"]))
    onnx.save(model, path)
    actual = strop.run_model(path, [*feeds.values(), expected[-1]], "--threads", 1)
    path.unlink()
    pairs = zip(actual, expected, strict=True)
    return dict(zip(["speech", "pitch", "spectrum"], pairs, strict=True))


@pytest.mark.parametrize("name", ["pitch", "speech"])
def test_matches_onnxruntime_apart_from_the_phases(results, name):
    actual, expected = results[name]
    tolerance = TOLERANCE * np.abs(expected).max()
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=tolerance, equal_nan=False, strict=True
    )


def test_the_first_bin_has_the_peers_phase(results):
    actual, expected = (spectrum[0, BINS] for spectrum in results["spectrum"])
    assert np.mean(expected > 3) > 0.5, "the bin is mostly negative"
    assert np.mean(np.abs(actual - expected) < 0.1) > 0.95

"""A Piper voice: the length of its speech depends on the data, and it draws random numbers."""

import numpy as np
import pytest

from tests.models.oracle import TOLERANCE, open_session
from tests.models.speech import download_piper

pytestmark = pytest.mark.large


@pytest.fixture(scope="module")
def voice():
    return download_piper()


def sentence(length, noise=0.0):
    phonemes = np.random.default_rng(length).integers(14, 60, (1, length))
    scales = np.array([noise, 1, noise], np.float32)
    return {"input": phonemes, "input_lengths": np.array([length]), "scales": scales}


@pytest.mark.parametrize("length", [3, 11, 30])
def test_matches_onnxruntime_without_noise(strop, voice, length):
    feeds = sentence(length)
    (expected,) = open_session(voice, threads=1).run(None, feeds)
    (actual,) = strop.run_model(voice, feeds.values(), "--threads", 1)
    tolerance = TOLERANCE * np.abs(expected).max()
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=tolerance, equal_nan=False, strict=True
    )


def test_noise_changes_the_speech(strop, voice):
    plain, noisy = (strop.run_model(voice, sentence(5, noise).values())[0] for noise in [0, 0.6])
    assert np.isfinite(noisy).all()
    assert not np.array_equal(plain, noisy)

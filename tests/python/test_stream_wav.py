"""The example that streams a WAV file."""

import wave
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from tests.python.interpreter import run_python

EXAMPLE = Path(__file__).resolve().parents[2] / "apps/examples/stream_wav.py"


@pytest.fixture
def model(shared):
    return shared / "cases/silero_vad_onnx/model.onnx"


def test_each_frame_matches_onnx_runtime(shared, model):
    recording = shared / "inputs/yes_1000ms.wav"
    with wave.open(str(recording)) as sound:
        samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2") / np.float32(32768)
    padded = np.pad(samples, (64, 512))
    session = onnxruntime.InferenceSession(model)
    state, expected = np.zeros((2, 1, 128), np.float32), []
    for start in range(0, len(samples), 512):
        feeds = {"input": padded[None, start : start + 576], "state": state, "sr": np.array(16000)}
        speech, state = session.run(None, feeds)
        expected.append((start / 16000, speech.item()))

    done = run_python(EXAMPLE, model, recording)
    assert done.returncode == 0, done.stderr
    printed = [(float(row[0]), float(row[2])) for row in map(str.split, done.stdout.splitlines())]
    # It prints three decimals.
    np.testing.assert_allclose(printed, expected, rtol=0, atol=1e-3)
    assert min(speech for _, speech in printed) < 0.5 < max(speech for _, speech in printed)


def test_another_sample_rate_is_refused(model, tmp_path):
    with wave.open(str(tmp_path / "cd.wav"), "wb") as sound:
        sound.setparams((1, 2, 44100, 0, "NONE", ""))
    done = run_python(EXAMPLE, model, tmp_path / "cd.wav")
    assert done.returncode == 2
    assert "cd.wav must have 16 kHz" in done.stderr

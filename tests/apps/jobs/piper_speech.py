"""Speaks a few sentences."""

from pathlib import Path

import numpy as np
from piper import PiperVoice, SynthesisConfig

from tests.apps.job import Results, run_job


def job(inputs: Path) -> Results:
    voice = PiperVoice.load(inputs / "voice.onnx")
    without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    chunks = voice.synthesize((inputs / "text.txt").read_text(), without_noise)
    return {"samples": np.concatenate([chunk.audio_float_array for chunk in chunks])}


if __name__ == "__main__":
    run_job(job)

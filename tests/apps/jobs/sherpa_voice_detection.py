"""Finds the speech in a recording with Silero's model, through ONNX Runtime's C library."""

from pathlib import Path

import numpy as np
import sherpa_onnx

from tests.apps.job import Results, run_job


def job(inputs: Path) -> Results:
    config = sherpa_onnx.VadModelConfig()
    config.silero_vad.model = str(inputs / "silero.onnx")
    detector = sherpa_onnx.VoiceActivityDetector(config)
    samples = np.load(inputs / "recording.npy").astype(np.float32) / 2**15
    window, segments = config.silero_vad.window_size, []
    for start in range(0, len(samples), window):
        detector.accept_waveform(samples[start : start + window])
        while not detector.empty():
            segments.append((detector.front.start, len(detector.front.samples)))
            detector.pop()
    return {"segments": segments}


if __name__ == "__main__":
    run_job(job)

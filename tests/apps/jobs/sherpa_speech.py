"""Speaks a few sentences with a Piper voice, through ONNX Runtime's C library."""

from pathlib import Path

import numpy as np
import sherpa_onnx

from tests.apps.job import Results, run_job


def job(inputs: Path) -> Results:
    voice = sherpa_onnx.OfflineTtsVitsModelConfig(
        model=str(inputs / "voice.onnx"),
        tokens=str(inputs / "tokens.txt"),
        noise_scale=0,
        noise_scale_w=0,
    )
    speaker = sherpa_onnx.OfflineTts(
        sherpa_onnx.OfflineTtsConfig(model=sherpa_onnx.OfflineTtsModelConfig(vits=voice))
    )
    parts = []
    for phonemes in (inputs / "phonemes.txt").read_text(encoding="utf-8").splitlines():
        config = sherpa_onnx.GenerationConfig()
        config.phoneme_codepoints = [[ord(each) for each in phonemes]]
        parts.append(speaker.generate("", config).samples)
    return {"samples": np.concatenate(parts)}


if __name__ == "__main__":
    run_job(job)

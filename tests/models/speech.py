"""Published voices, what they are given to say, and recordings of it for Whisper to hear."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from tests.models.export_models import FOLDER
from tests.models.oracle import open_session

PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PIPER_RATE = 22050
KOKORO_FILES = {"float": "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}

# Each sentence, and its phonemes.
SENTENCES = {
    "The train from London leaves at seven in the morning.": (
        "ðə tɹˈeɪn fɹʌm lˈʌndən lˈiːvz æt sˈɛvən ɪnðə mˈɔːɹnɪŋ."  # noqa: RUF001
    ),
    "Please bring a warm coat, because the weather will be cold.": (
        "plˈiːz bɹˈɪŋ ɐ wˈɔːɹm kˈoʊt, bɪkˈʌz ðə wˈɛðɚ wɪl biː kˈoʊld."  # noqa: RUF001
    ),
    "We can have lunch near the river, and then visit the old museum.": (
        "wiː kæn hæv lˈʌntʃ nˌɪɹ ðə ɹˈɪvɚ, ænd ðˈɛn vˈɪzɪt ðɪ ˈoʊld mjuːzˈiəm."  # noqa: RUF001
    ),
}


def download(repository: str, folder: str, file: str) -> Path:
    if not (FOLDER / folder / file).exists():
        hf_hub_download(repository, file, local_dir=FOLDER / folder)
    return FOLDER / folder / file


def download_piper(suffix: str = "") -> Path:
    return download("rhasspy/piper-voices", "piper", PIPER_VOICE + suffix)


def download_kokoro(file: str) -> Path:
    return download("onnx-community/Kokoro-82M-v1.0-ONNX", "kokoro", file)


def piper_inputs(phonemes: str) -> dict[str, NDArray[Any]]:
    """At normal speed, and without noise."""
    numbers = json.loads(download_piper(".json").read_text())["phoneme_id_map"]
    tokens = [number for each in "_".join(f"^{phonemes}$") for number in numbers[each]]
    return {
        "input": np.array([tokens]),
        "input_lengths": np.array([len(tokens)]),
        "scales": np.array([0, 1, 0], np.float32),
    }


def kokoro_inputs(phonemes: str) -> dict[str, NDArray[Any]]:
    """In a made-up voice."""
    numbers = json.loads(download_kokoro("tokenizer.json").read_text())["model"]["vocab"]
    return {
        "input_ids": np.array([[numbers[each] for each in f"${phonemes}$"]]),
        "style": 0.1 * np.random.default_rng(0).standard_normal((1, 256), np.float32),
        "speed": np.ones(1, np.float32),
    }


def spoken_sentences() -> NDArray[np.float32]:
    """By Piper on ONNX Runtime, with a pause after each."""
    voice = open_session(download_piper(), threads=1)
    parts = [voice.run(None, piper_inputs(each))[0].ravel() for each in SENTENCES.values()]
    return np.concatenate([np.pad(part, (0, PIPER_RATE // 3)) for part in parts])


def average_spectrum(samples: NDArray[Any]) -> NDArray[Any]:
    """For comparing speech whose phase or timing may differ. It grows with the speech's length."""
    frames = np.lib.stride_tricks.sliding_window_view(samples.ravel(), 256)[::64]
    spectrum: NDArray[Any] = np.abs(np.fft.rfft(frames * np.hanning(256))).sum(axis=0)
    return spectrum

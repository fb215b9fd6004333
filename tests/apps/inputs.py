"""Each function fills a folder with what one app works on."""

import json
import shutil
import sysconfig
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from tests.models.export_models import download_minilm
from tests.models.oracle import open_session
from tests.models.speech import PIPER_RATE, SENTENCES, download_piper, piper_inputs

RECORDING_RATE = 16000
RECORDING_SECONDS = 60
WAKE_WORDS = ["oʊkˈeɪ nˈɑːbuː.", "hˈeɪ dʒˈɑːɹvɪs.", "hˈeɪ mˈaɪkɹɔft.", "ɐlˈɛksə."]  # noqa: RUF001
WORDS = " ".join(SENTENCES).split()


def made_up_text(random: np.random.Generator, fewest_words: int, most_words: int) -> str:
    return " ".join(random.choice(WORDS, random.integers(fewest_words, most_words + 1)))


def pages(folder: Path, shared: Path) -> None:
    random = np.random.default_rng(0)
    for number, size in enumerate([(900, 600), (700, 900), (1100, 400), (800, 800)]):
        page = Image.new("RGB", size, "white")
        for top in range(30, size[1] - 60, 70):
            font = ImageFont.load_default(int(random.integers(20, 30)))
            ImageDraw.Draw(page).text((30, top), made_up_text(random, 2, 7), "black", font)
        page.save(folder / f"page_{number}.png")


def codes(folder: Path, shared: Path) -> None:
    random = np.random.default_rng(0)
    for number in range(40):
        code = "".join(random.choice(list("abdefhkmnprt2345678"), random.integers(4, 7)))
        picture = Image.new("RGB", (30 * len(code) + 10, 60), (235, 240, 230))
        for place, character in enumerate(code):
            corner = (10 + 28 * place, int(random.integers(0, 12)))
            colour = tuple(random.integers(0, 140, 3).tolist())
            ImageDraw.Draw(picture).text(corner, character, colour, ImageFont.load_default(40))
        picture.save(folder / f"code_{number:02}.png")


def mixed_files(folder: Path, shared: Path) -> None:
    """Some of Python's own modules, and this project's docs, sources and pictures."""
    root = Path(__file__).resolve().parents[2]
    library = Path(sysconfig.get_path("stdlib"))
    sources = [
        *sorted(library.glob("*.py"))[:60],
        *sorted(root.glob("docs/*.*")),
        *sorted(root.glob("runtime/report/*.*")),
        *sorted(root.glob("runtime/api/*.*")),
        *sorted((shared / "inputs").iterdir()),
    ]
    for number, source in enumerate(sources):
        shutil.copyfile(source, folder / f"{number:03}")


def passages(folder: Path, shared: Path) -> None:
    (folder / "model").mkdir()
    tokenizer = [
        "config.json",
        "special_tokens_map.json",
        "tokenizer.json",
        "tokenizer_config.json",
    ]
    for file in ["onnx/model.onnx", *tokenizer]:
        shutil.copyfile(download_minilm(file), folder / "model" / Path(file).name)
    random = np.random.default_rng(0)
    (folder / "passages.txt").write_text("\n".join(made_up_text(random, 5, 80) for _ in range(256)))


def piper_voice(folder: Path, shared: Path) -> None:
    for suffix in ("", ".json"):
        shutil.copyfile(download_piper(suffix), folder / f"voice.onnx{suffix}")
    (folder / "text.txt").write_text(" ".join([*SENTENCES] * 2))


def sherpa_voice(folder: Path, shared: Path) -> None:
    """sherpa-onnx reads a voice's settings from the model's metadata."""
    model = onnx.load(download_piper())
    settings = {"model_type": "vits", "comment": "piper", "language": "English", "voice": "en-us"}
    numbers = {"sample_rate": str(PIPER_RATE), "n_speakers": "1", "has_espeak": "1"}
    onnx.helper.set_model_props(model, settings | numbers)
    onnx.save(model, folder / "voice.onnx")
    tokens = json.loads(download_piper(".json").read_text())["phoneme_id_map"]
    lines = [f"{phoneme} {number}\n" for phoneme, (number,) in tokens.items()]
    (folder / "tokens.txt").write_text("".join(lines), encoding="utf-8")
    (folder / "phonemes.txt").write_text("\n".join([*SENTENCES.values()] * 2), encoding="utf-8")


def resampled(samples: NDArray[np.float32]) -> NDArray[np.float64]:
    count = len(samples) * RECORDING_RATE // PIPER_RATE
    return np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples)


def recording(folder: Path, shared: Path) -> None:
    """Sentences and wake words with pauses between, over faint noise."""
    voice = open_session(download_piper(), threads=1)
    said = [voice.run(None, piper_inputs(each))[0] for each in [*SENTENCES.values(), *WAKE_WORDS]]
    once = np.concatenate([np.pad(resampled(each.ravel()), RECORDING_RATE) for each in said])
    samples = np.resize(once, RECORDING_SECONDS * RECORDING_RATE)
    samples += np.random.default_rng(0).normal(0, 0.001, len(samples))
    np.save(folder / "recording.npy", (samples.clip(-1, 1) * (2**15 - 1)).astype(np.int16))


def recording_and_silero(folder: Path, shared: Path) -> None:
    recording(folder, shared)
    shutil.copyfile(shared / "cases/silero_vad_onnx/model.onnx", folder / "silero.onnx")

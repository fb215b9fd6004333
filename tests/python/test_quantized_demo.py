"""The demo's classifier, quantized by the command line, on the whole of its test set."""

import gzip
from pathlib import Path

import numpy as np
import pytest

from strop import load

MODEL = Path(__file__).resolve().parents[2] / "apps/examples/demo/model.onnx"
DATA = Path("/usr/share/datasets/fashion-mnist")
CALIBRATION_PICTURES = 100


def read_idx(name, rank, count=-1):
    with gzip.open(DATA / f"{name}-idx{rank}-ubyte.gz") as file:
        file.read(4 * (1 + rank))
        return np.frombuffer(file.read(count), np.uint8)


def read_pictures(split, count=None):
    pixels = read_idx(f"{split}-images", 3, count * 28 * 28 if count else -1)
    return pixels.reshape(-1, 1, 1, 28, 28) / np.float32(255)


def accuracy(path):
    model = load(path, threads=1)
    guesses = [model(picture)[0].argmax() for picture in read_pictures("t10k")]
    return 100 * np.mean(guesses == read_idx("t10k-labels", 1))


@pytest.mark.skipif(not DATA.is_dir(), reason="needs Debian's dataset-fashion-mnist")
def test_int8_loses_under_one_point_of_accuracy(strop, tmp_path):
    for i, picture in enumerate(read_pictures("train", CALIBRATION_PICTURES)):
        np.save(tmp_path / f"{i}.npy", picture)
    quantized = tmp_path / "demo.strop"
    flags = ["--quantize", "int8", "--calibrate", tmp_path]
    report = strop.json("convert", MODEL, "-o", quantized, *flags)["quantizer"]
    assert report["quantized_products"] == report["products"] == 4
    before, after = accuracy(MODEL), accuracy(quantized)
    print(f"{before:.2f}% in float32, {after:.2f}% in int8")
    assert before > 90
    assert after > before - 1

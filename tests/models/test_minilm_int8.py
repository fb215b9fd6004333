"""The published int8 MiniLM, which quantizes activations as it runs, against the float one."""

import json

import numpy as np
import pytest

from tests.models.export_models import download_minilm

pytestmark = pytest.mark.large

# Each word is one token.
SENTENCES = [
    "the cat sat on the mat .",
    "a small computer can run a neural network without a connection to the internet .",
    "rain",
    "she bought two tickets for the evening train to paris , but the station was closed .",
]


def embeddings(strop, file, *flags):
    """For each sentence the mean of its tokens' states, at unit length."""
    vocabulary = json.loads(download_minilm("tokenizer.json").read_text())["model"]["vocab"]
    rows = [[vocabulary[word] for word in f"[CLS] {text} [SEP]".split()] for text in SENTENCES]
    tokens = np.array([row + [0] * (max(map(len, rows)) - len(row)) for row in rows])
    mask = (tokens > 0).astype(np.int64)
    [states] = strop.run_model(download_minilm(file), [tokens, mask, np.zeros_like(mask)], *flags)
    totals = (states * mask[..., None]).sum(1)
    return totals / np.linalg.norm(totals, axis=1, keepdims=True)


@pytest.mark.parametrize("flags", ["", "--max-isa avx2"])
def test_embeddings_agree_with_those_of_the_float_model(strop, flags):
    expected = embeddings(strop, "onnx/model.onnx")
    actual = embeddings(strop, "onnx/model_quantized.onnx", *flags.split())
    assert (actual * expected).sum(1).min() >= 0.98

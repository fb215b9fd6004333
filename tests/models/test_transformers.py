"""Published transformers: one converted file each, at three input sizes, against ONNX Runtime."""

import os
from collections import Counter

import numpy as np
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from tests.models.export_models import FOLDER, download_minilm
from tests.models.oracle import TOLERANCE, open_session

# What would be left of a decomposed attention, layer norm or GELU, or of arithmetic on shapes.
DECOMPOSED = {"Softmax", "ReduceMean", "Sqrt", "Pow", "Erf", "Tanh", "IsNaN", "Shape", "Expand"}


class Converted:
    """A model as a .strop file, with ONNX Runtime on the original beside it."""

    def __init__(self, strop, source, folder, *flags):
        assert source.exists(), "./dev test-large exports the models"
        self.strop = strop
        self.folder = folder
        self.path = folder / "model.strop"
        strop.succeeds("convert", source, "-o", self.path, *flags)
        self.oracle = open_session(source, threads=1)

    def run_and_compare(self, *inputs):
        names = [port.name for port in self.oracle.get_inputs()]
        expected = self.oracle.run(None, dict(zip(names, inputs, strict=True)))
        outputs = self.strop.run_model(self.path, inputs, "--threads", 1)
        for actual, wanted in zip(outputs, expected, strict=True):
            tolerance = TOLERANCE * np.abs(wanted).max()
            np.testing.assert_allclose(
                actual, wanted, rtol=0, atol=tolerance, equal_nan=False, strict=True
            )
        return outputs

    def assert_fused(self, inputs, *, attentions, norms, most_reorderings):
        files = [self.folder / f"input_{i}.npy" for i in range(len(inputs))]
        for file, value in zip(files, inputs, strict=True):
            np.save(file, value)
        nodes = self.strop.json("inspect", self.path, *files, "--threads", 1)["nodes"]
        ops = Counter(node["op"] for node in nodes if node.get("detail") != "view")
        assert (ops["Attention"], ops["LayerNormalization"]) == (attentions, norms)
        assert not DECOMPOSED & ops.keys()
        assert ops["Transpose"] + ops["ConvertLayout"] <= most_reorderings


@pytest.fixture(scope="module")
def minilm():
    try:
        return download_minilm()
    except LocalEntryNotFoundError:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip("MiniLM cannot be downloaded")


def sentences(batch, length):
    """Tokens, a mask that makes each sentence shorter than the one before, and segments."""
    random = np.random.default_rng(length)
    mask = np.arange(length) < length - 2 * np.arange(batch)[:, None]
    shape = (batch, length)
    return random.integers(1000, 30000, shape), mask.astype(np.int64), random.integers(0, 2, shape)


def test_minilm(strop, minilm, tmp_path):
    model = Converted(strop, minilm, tmp_path)
    for batch, length in [(1, 1), (3, 17), (1, 128)]:
        model.run_and_compare(*sentences(batch, length))
    model.assert_fused(sentences(3, 17), attentions=6, norms=13, most_reorderings=0)


def test_minilm_takes_empty_inputs(strop, minilm):
    for batch, length in [(0, 5), (2, 0)]:
        [output] = strop.run_model(minilm, sentences(batch, length), "--threads", 1)
        assert output.shape == (batch, length, 384)


def test_minilm_with_pinned_sizes(strop, minilm, tmp_path):
    names = ["input_ids", "attention_mask", "token_type_ids"]
    model = Converted(strop, minilm, tmp_path, *(f"--shape={name}=2x9" for name in names))
    model.run_and_compare(*sentences(2, 9))
    assert strop.json("inspect", model.path)["outputs"][0]["shape"] == [2, 9, 384]
    with pytest.raises(AssertionError, match=r"exit status 1.*input_ids"):
        strop.run_model(model.path, sentences(2, 10))


@pytest.mark.large
@pytest.mark.parametrize(
    ("stem", "shape", "layers", "most_reorderings"),
    [("vit-base", (3, 224, 224), 12, 3), ("whisper-tiny-encoder", (80, 3000), 4, 1)],
)
def test_encoder(strop, tmp_path, stem, shape, layers, most_reorderings):
    model = Converted(strop, FOLDER / f"{stem}.onnx", tmp_path)
    batch = np.random.default_rng(0).uniform(-1, 1, (3, *shape)).astype(np.float32)
    for size in [1, 2, 3]:
        model.run_and_compare(batch[:size])
    model.assert_fused(
        [batch], attentions=layers, norms=2 * layers + 1, most_reorderings=most_reorderings
    )


@pytest.mark.large
def test_gpt2_continues_from_its_own_cache(strop, tmp_path):
    layers, batch = 6, 2
    model = Converted(strop, FOLDER / "distilgpt2/model.onnx", tmp_path)
    random = np.random.default_rng(0)
    cache = [np.zeros((batch, 12, 0, 64), np.float32)] * (2 * layers)
    for new in [9, 1, 4]:
        mask = np.ones((batch, cache[0].shape[2] + new), np.int64)
        # Padded on the left, so that the first tokens attend to nothing.
        mask[1, :3] = 0
        inputs = [random.integers(0, 50257, (batch, new)), mask, mask.cumsum(1)[:, -new:], *cache]
        _, *cache = model.run_and_compare(*inputs)
    # New keys and values take the cache's order of axes.
    model.assert_fused(inputs, attentions=layers, norms=2 * layers + 1, most_reorderings=2 * layers)

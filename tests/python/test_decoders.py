"""Generated language models, with their cache kept by the session, beside ONNX Runtime."""

from collections import Counter

import numpy as np
import pytest

import strop
from tests.models.decoding import CacheShape, LanguageModel, PeerDecoder, strop_decoder
from tests.models.oracle import TOLERANCE, open_session
from tests.python.generated_decoders import LAYERS, VOCABULARY, write_decoders

FLOAT = ["traced", "built"]
QUANTIZED = ["traced_int8", "traced_int4", "built_int4"]
# These round no activations, so two runtimes compute the same but for float rounding.
EXACT = [*FLOAT, "traced_int4"]
TOKENS = np.random.default_rng(0).integers(0, VOCABULARY, 150).tolist()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoders")
    write_decoders(folder)
    return folder


def ours(path, threads=1):
    cache = CacheShape(path)
    return LanguageModel(strop_decoder(path, cache, threads), cache)


def peers(path):
    cache = CacheShape(path)
    return LanguageModel(PeerDecoder(path, cache, 1), cache)


def assert_near(actual, expected):
    tolerance = TOLERANCE * np.abs(expected).max()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", EXACT)
def test_picks_the_tokens_that_onnxruntime_picks(folder, name, threads):
    model, peer = ours(folder / f"{name}.onnx", threads), peers(folder / f"{name}.onnx")
    # One session, whose cache starts anew and outgrows its earlier lengths.
    for length in [5, 1, 70]:
        expected = peer.generate(TOKENS[:length], 40)
        assert len(set(expected)) > 5
        assert model.generate(TOKENS[:length], 40) == expected


@pytest.mark.parametrize("name", EXACT)
def test_logits_do_not_depend_on_how_the_tokens_are_fed(folder, name):
    model = ours(folder / f"{name}.onnx")
    expected = peers(folder / f"{name}.onnx").feed(TOKENS)
    assert_near(model.score(TOKENS, 1), expected)
    model.reset()
    parts = np.split(TOKENS, [3, 4, 20, 21, 22, 100])
    assert_near(np.concatenate([model.feed(part.tolist()) for part in parts]), expected)


@pytest.mark.parametrize("name", QUANTIZED)
def test_is_as_near_to_the_float_model_as_onnxruntime_is(folder, name):
    exact = peers(folder / f"{name.partition('_')[0]}.onnx").score(TOKENS, 20)
    our_error, their_error = (
        np.linalg.norm(open_model(folder / f"{name}.onnx").score(TOKENS, 20) - exact)
        for open_model in (ours, peers)
    )
    # The two round differently, and each error is a sum of 45,000 squares.
    assert our_error < 1.05 * their_error < 0.5 * np.linalg.norm(exact)


@pytest.mark.parametrize("name", FLOAT + QUANTIZED)
def test_a_converted_file_gives_the_same_logits(folder, tmp_path, name):
    source = folder / f"{name}.onnx"
    cache = CacheShape(source)
    strop.convert(source, tmp_path / "model.strop")
    converted = LanguageModel(strop_decoder(tmp_path / "model.strop", cache, 1), cache)
    np.testing.assert_array_equal(
        converted.score(TOKENS[:30], 9), ours(source).score(TOKENS[:30], 9)
    )


def test_a_batch_that_is_padded_on_the_left(folder):
    path = folder / "traced.onnx"
    cache, session = CacheShape(path), open_session(path, 1)
    decoder = strop_decoder(path, cache, 1)
    past = {name: np.repeat(array, 3, axis=0) for name, array in cache.zeros(0).items()}
    tokens = np.reshape(TOKENS[:36], (3, 12))
    mask = (np.arange(12) >= np.array([[0], [4], [2]])).astype(np.int64)
    for start, end in [(0, 6), (6, 7), (7, 8), (8, 12)]:
        inputs = tokens[:, start:end], mask[:, :end], mask.cumsum(1)[:, start:end]
        feeds = dict(zip(cache.other_inputs, inputs, strict=True))
        expected, *present = session.run(None, feeds | past)
        past = dict(zip(past, present, strict=True))
        assert_near(decoder(*inputs)[0], expected)


@pytest.mark.parametrize("name", FLOAT + QUANTIZED)
def test_a_token_runs_fused_attention_and_widens_no_weights(folder, name):
    cache = CacheShape(folder / f"{name}.onnx")
    decoder = strop_decoder(folder / f"{name}.onnx", cache, 1)
    nodes = decoder.inspect(*[np.ones((1, 1), np.int64)] * len(cache.other_inputs))["nodes"]
    ops = Counter(node["op"] for node in nodes)
    assert (ops["Attention"], ops["Softmax"]) == (LAYERS, 0)
    # Each layer's products, and the head.
    layers = 1 + LAYERS * (4 if "traced" in name else 5)
    in_float = [node for node in nodes if node["kernel"].split(".")[1] in ("MatMul", "Gemm")]
    assert len(in_float) == (layers if name in FLOAT else 0)

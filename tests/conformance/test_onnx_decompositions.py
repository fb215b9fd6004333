"""Operators that the importer decomposes into others, in forms that ONNX's node tests lack."""

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.conformance.onnx_models import Fed, OneNode, assert_same, f32, floats, i64, oracle

MS = "com.microsoft."
TOKENS = Fed(floats(2, 5, 12))
PADDING = Fed(np.array([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]], np.int32))

EQUATIONS = {
    "ij,jk": [(2, 3), (3, 4)],
    "ba": [(2, 3)],
    "aB,BC": [(2, 3), (3, 4)],
    "i,j->ji": [(2,), (3,)],
    "ij,ij->": [(2, 3), (2, 3)],
    ",i->i": [(), (3,)],
    "ii": [(3, 3)],
    "iji->ij": [(3, 2, 3)],
    "iii->i": [(3, 3, 3)],
    "bhqd, bhkd -> bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
    "bchw,bnc->bnhw": [(2, 3, 4, 5), (2, 6, 3)],
    "abcd,dce->eab": [(2, 3, 4, 5), (5, 4, 6)],
    "...ij,...jk->...ik": [(2, 1, 3, 4), (1, 5, 4, 2)],
    "i...,i->...": [(3, 4, 2), (3,)],
    "ij,jk,kl,j->li": [(2, 3), (3, 4), (4, 5), (3,)],
    "ijx,jky->ik": [(2, 3, 4), (3, 5, 6)],
    "ij,jk->ik": [(2, 0), (0, 3)],
}


@pytest.mark.parametrize("equation", EQUATIONS)
def test_einsum_matches_numpy(strop, tmp_path, equation):
    operands = [np.asarray(floats(*shape)) for shape in EQUATIONS[equation]]
    case = OneNode("Einsum", 12, *map(Fed, operands), equation=equation)
    for known in ["shapes", "ranks"] + ["nothing"] * ("..." not in equation):
        assert_same(case.run(strop, tmp_path, known), [np.asarray(np.einsum(equation, *operands))])


@pytest.mark.parametrize("shapes", [[(2, 1), (3, 4)], [(2, 3), (1, 4)]], ids=str)
def test_einsum_broadcasts_a_summed_axis(strop, tmp_path, shapes):
    case = OneNode("Einsum", 12, *(Fed(floats(*shape)) for shape in shapes), equation="ij,jk->ik")
    assert_same(case.run(strop, tmp_path), case.oracle())


def masked_attentions():
    qkv = Fed(floats(2, 2, 3, 4)), Fed(floats(2, 2, 5, 4)), Fed(floats(2, 2, 5, 3))
    yield OneNode("Attention", 23, *qkv, softcap=2.0, is_causal=1)
    yield OneNode("Attention", 23, *qkv, Fed(floats(3, 5)), softcap=0.5)
    # The first query sees no key.
    visible = np.tri(3, 5, -1, dtype=bool)
    yield OneNode("Attention", 23, *qkv, Fed(visible))
    yield OneNode("Attention", 23, *qkv, np.where(visible, floats(3, 5), -np.inf))
    no_past = *qkv, None, None, None
    yield OneNode("Attention", 24, *no_past, Fed(i64(4, 2)), is_causal=1)
    yield OneNode("Attention", 25, *no_past, Fed(i64(5, 3)), is_causal=1, left_window_size=1)
    past = None, Fed(floats(2, 2, 2, 4)), Fed(floats(2, 2, 2, 3))
    yield OneNode("Attention", 25, *qkv, *past, outputs=3, left_window_size=1, right_window_size=2)
    lone = Fed(floats(2, 1, 12)), TOKENS, TOKENS
    yield OneNode(MS + "MultiHeadAttention", 13, *lone, num_heads=3, unidirectional=1)


def attentions():
    yield from masked_attentions()
    weights = floats(12, 36), floats(36)
    yield OneNode(MS + "Attention", 13, TOKENS, *weights, num_heads=3)
    yield OneNode(MS + "Attention", 13, TOKENS, *weights, PADDING, num_heads=3, scale=0.3)
    counts, bias = Fed(np.array([5, 2], np.int32)), floats(1, 3, 5, 5)
    yield OneNode(MS + "Attention", 13, TOKENS, *weights, counts, None, bias, num_heads=3)
    past = None, Fed(floats(2, 2, 3, 4, 4))
    yield OneNode(
        MS + "Attention", 13, TOKENS, *weights, *past, outputs=2, num_heads=3, unidirectional=1
    )
    uneven = floats(12, 18), floats(18)
    yield OneNode(MS + "Attention", 13, TOKENS, *uneven, num_heads=2, qkv_hidden_sizes=[4, 4, 10])
    qkv = Fed(floats(2, 3, 12)), TOKENS, Fed(floats(2, 5, 6))
    yield OneNode(MS + "MultiHeadAttention", 13, *qkv, floats(30), PADDING, num_heads=3)
    cached = (
        TOKENS,
        TOKENS,
        TOKENS,
        None,
        None,
        None,
        Fed(floats(2, 3, 2, 4)),
        floats(2, 3, 2, 4) * 2,
    )
    yield OneNode(MS + "MultiHeadAttention", 13, *cached, outputs=3, num_heads=3, unidirectional=1)
    grouped = Fed(floats(2, 5, 4)), Fed(floats(2, 5, 6))
    yield OneNode("Attention", 23, TOKENS, *grouped, q_num_heads=6, kv_num_heads=2, is_causal=1)
    tables = floats(9, 2), floats(9, 2) / 2, Fed(np.arange(10).reshape(2, 5) % 9)
    yield OneNode("RotaryEmbedding", 23, TOKENS, *tables, num_heads=2, rotary_embedding_dim=4)


def other_fusions():
    row, gamma = floats(12), floats(12) + 2
    yield OneNode(MS + "Gelu", 13, TOKENS)
    yield OneNode(MS + "BiasGelu", 13, TOKENS, row)
    yield OneNode(MS + "FastGelu", 13, TOKENS, row)
    yield OneNode(MS + "QuickGelu", 13, TOKENS)
    yield OneNode(MS + "FusedMatMul", 13, TOKENS, floats(2, 3, 12), transB=1, alpha=0.5)
    both = {"transA": 1, "transBatchA": 1, "transBatchB": 1}
    yield OneNode(MS + "FusedMatMul", 13, Fed(floats(4, 2, 3)), floats(4, 2, 5), **both)
    leaky = {"activation": "LeakyRelu", "activation_alpha": 0.3}
    yield OneNode(MS + "FusedGemm", 13, Fed(floats(3, 4)), floats(4, 12), row, **leaky)
    for name, parameters in {
        "Elu": {"activation_alpha": 0.7},
        "Selu": {"activation_alpha": 1.5, "activation_gamma": 1.1},
        "Softplus": {},
    }.items():
        matrices = Fed(floats(3, 4)), floats(4, 12)
        yield OneNode(MS + "FusedGemm", 13, *matrices, activation=name, **parameters)
    yield OneNode("LayerNormalization", 13, Fed(TOKENS.array.astype(np.float16)), gamma, row)
    yield OneNode("SimplifiedLayerNormalization", 13, TOKENS, gamma, epsilon=1e-3)
    skip, with_sum = Fed(floats(1, 5, 12)), {"outputs": 4, "omitted": [1, 2], "epsilon": 1e-3}
    yield OneNode(MS + "SkipLayerNormalization", 13, TOKENS, skip, gamma, row, row / 3, **with_sum)
    yield OneNode(MS + "SkipSimplifiedLayerNormalization", 13, TOKENS, skip, gamma, row, **with_sum)
    ids, tables = Fed(np.arange(10, dtype=np.int32).reshape(2, 5)), (floats(11, 12), floats(7, 12))
    for segments, table, mask in [(PADDING, floats(2, 12), PADDING), (None, None, None)]:
        operands = ids, segments, *tables, table, gamma, row, mask
        yield OneNode(MS + "EmbedLayerNormalization", 13, *operands, outputs=3, epsilon=1e-5)


def others():
    yield OneNode("AffineGrid", 20, Fed(floats(2, 2, 3)), i64(2, 1, 3, 4))
    yield OneNode(
        MS + "GridSample", 13, Fed(floats(1, 2, 4, 5)), floats(1, 3, 3, 2), mode="bicubic"
    )
    yield OneNode(MS + "Trilu", 13, TOKENS, upper=0)
    yield OneNode("Relu", 13, TOKENS, __note=1)
    yield OneNode("CenterCropPad", 18, TOKENS, i64(8, 7), axes=[1, -1])
    yield OneNode("DFT", 17, Fed(floats(2, 6, 3, 1)), onesided=1)
    targets = Fed(np.array([3, 1], np.int32))
    yield OneNode("SoftmaxCrossEntropyLoss", 13, Fed(floats(2, 5)), targets, ignore_index=1)


@pytest.mark.parametrize("case", [*attentions(), *other_fusions(), *others()], ids=str)
def test_matches_onnxruntime(strop, tmp_path, case):
    for known in ["shapes", "ranks"]:
        assert_same(case.run(strop, tmp_path, known), case.oracle())


def test_random_numbers_have_the_asked_shape_and_range(strop, tmp_path):
    (drawn,) = OneNode("RandomUniform", 13, shape=[30, 40], low=2.0, high=3.0, seed=1.0).run(
        strop, tmp_path
    )
    assert (drawn.dtype, drawn.shape) == (np.float32, (30, 40))
    assert 2 <= drawn.min() < 2.1 < 2.9 < drawn.max() <= 3


def test_unpooling_restores_an_odd_size(strop, tmp_path):
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    case = OneNode("MaxPool", 13, Fed(floats(1, 2, 5, 7)), outputs=2, **window)
    model = case.model("ranks")
    model.graph.node.append(helper.make_node("Shape", ["in0"], ["shape"]))
    model.graph.node.append(
        helper.make_node("MaxUnpool", ["out0", "out1", "shape"], ["y"], **window)
    )
    model.graph.output[1].name = "y"
    onnx.save(model, tmp_path / "model.onnx")
    actual = strop.run_model(tmp_path / "model.onnx", case.feeds.values())
    assert_same(actual, oracle(model, case.feeds))


SQUARE = Fed(floats(3, 3))
HEADS = [Fed(floats(1, 2, 3, 4))] * 3
PACKED = SQUARE, np.zeros((1, 1, 8), np.uint8), f32(1)
CACHED = TOKENS, TOKENS, TOKENS, None, None, None, *[floats(2, 3, 9, 4)] * 2, np.int32([2])
REFUSED = [
    (OneNode(MS + "MultiHeadAttention", 13, *CACHED, num_heads=3), "past_sequence_length"),
    (OneNode(MS + "MatMulNBits", 13, *PACKED, weight_prepacked=1), "weight_prepacked"),
    (OneNode("Attention", 25, *HEADS, left_window_size=-2), "below -1"),
    (OneNode("Attention", 23, *HEADS, SQUARE, outputs=4, qk_matmul_output_mode=1), "disagree"),
    (OneNode("Einsum", 12, SQUARE, equation="ij,jk"), "2 terms for 1 inputs"),
    (OneNode("Einsum", 12, SQUARE, equation="ijk"), "does not suit"),
    (OneNode("Einsum", 12, SQUARE, equation="i.j"), "the term 'i.j'"),
    (OneNode("Einsum", 12, SQUARE, equation="ij->k"), "in no operand"),
    (OneNode("Einsum", 12, Fed(floats(2, 3)), equation="ii"), "differ in size"),
    (OneNode("Attention", 23, TOKENS, TOKENS, TOKENS), "q_num_heads is missing"),
]


@pytest.mark.parametrize(("case", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_refusal_names_the_node_and_the_cause(strop, tmp_path, case, cause):
    onnx.save(case.model(), tmp_path / "model.onnx")
    message = strop.fails("inspect", tmp_path / "model.onnx")
    assert f"({case.node.op_type})" in message
    assert cause in message

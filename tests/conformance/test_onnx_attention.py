"""Attention and the fused transformer operators at their edges, and harmless extras in a node."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, helper

from tests.conformance.onnx_models import Array, Fed, OneNode, assert_same, floats, i64, oracle

MS = "com.microsoft."
LOWEST = float(np.finfo(np.float32).min)
TOKENS = Fed(floats(2, 5, 12))
PROJECTION = floats(12, 36), floats(36)
GAMMA = floats(12) + 2


def i32(*values: object) -> Fed:
    return Fed(np.array(values, np.int32))


def spoiled(x: Array, row: int, number: float) -> Fed:
    """With the number in one row of the first head."""
    x = x.copy()
    x[0, 0, row, 0] = number
    return Fed(x)


def non_finite_attentions() -> Iterator[OneNode]:
    q, k, v = floats(2, 2, 3, 4), floats(2, 2, 5, 4), floats(2, 2, 5, 3)
    # The first query sees no key, and none sees the last key.
    visible = np.tri(3, 5, -1, dtype=bool)
    for mask in [visible, np.where(visible, floats(3, 5), -np.inf)]:
        yield OneNode("Attention", 23, spoiled(q, 0, np.nan), Fed(k), Fed(v), Fed(mask))
        yield OneNode("Attention", 23, spoiled(q, 1, np.nan), Fed(k), Fed(v), Fed(mask))
        yield OneNode("Attention", 23, Fed(q), spoiled(k, 4, np.nan), Fed(v), Fed(mask))
        yield OneNode("Attention", 23, Fed(q), Fed(k), spoiled(v, 4, np.inf), Fed(mask))
    yield OneNode("Attention", 23, Fed(q), Fed(k), spoiled(v, 4, np.nan), is_causal=1)
    bias = spoiled(floats(1, 1, 3, 5), 1, np.nan)
    yield OneNode("Attention", 23, Fed(q), Fed(k), Fed(v), bias)
    written = None, None, None, Fed(i64(4, 0))
    yield OneNode("Attention", 24, Fed(q), spoiled(k, 4, np.nan), Fed(v), *written)


def masked_fusions() -> Iterator[OneNode]:
    mild = {"num_heads": 3, "mask_filter_value": -2.0}
    lists = i32(4, 9), i32(4, 5, 1, 3), i32(2, 5, 3, -1), i32(4, 2, 0, 5, 10, 0, 5, 10)
    for mask in [*lists, i32([0], [1])]:
        yield OneNode(MS + "Attention", 13, TOKENS, *PROJECTION, mask, **mild)
    yield OneNode(MS + "MultiHeadAttention", 13, *[TOKENS] * 3, None, lists[-1], **mild)
    left_padded = i32([0, 0, 1, 1, 1], [1, 1, 1, 1, 1])
    for value in [-2.0, LOWEST]:
        causal = {"num_heads": 3, "unidirectional": 1, "mask_filter_value": value}
        yield OneNode(MS + "Attention", 13, TOKENS, *PROJECTION, left_padded, **causal)
    past = None, None, None, Fed(floats(2, 3, 2, 4)), Fed(floats(2, 3, 2, 4) * 2)
    for queries in [1, 3, 7]:
        qkv = Fed(floats(2, queries, 12)), TOKENS, TOKENS
        causal = {"num_heads": 3, "unidirectional": 1}
        yield OneNode(MS + "MultiHeadAttention", 13, *qkv, **causal)
        yield OneNode(MS + "MultiHeadAttention", 13, *qkv, *past, outputs=3, **causal)


def neutral_attributes() -> Iterator[OneNode]:
    off = {"rotary_embedding_dim": 0, "do_rotary": 0, "past_present_share_buffer": 0, "scale": 0.0}
    yield OneNode(MS + "Attention", 13, TOKENS, *PROJECTION, num_heads=3, **off)
    packed = np.arange(32, dtype=np.uint8).reshape(2, 1, 16) * 7, floats(2, 1)
    sizes = {"K": 32, "N": 2, "block_size": 32}
    yield OneNode(MS + "MatMulNBits", 13, Fed(floats(3, 32)), *packed, **sizes, weight_prepacked=0)
    resize = OneNode("Resize", 18, TOKENS, None, None, i64(2, 10, 6))
    resize.node.attribute.append(helper.make_attribute("axes", [], attr_type=AttributeProto.INTS))
    yield resize
    lstm = OneNode("LSTM", 14, TOKENS, floats(1, 8, 12), floats(1, 8, 2), hidden_size=2)
    lstm.node.attribute.append(
        helper.make_attribute("activations", [], attr_type=AttributeProto.STRINGS)
    )
    yield lstm


def norms_with_statistics() -> Iterator[OneNode]:
    for op in ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"]:
        yield OneNode(MS + op, 13, TOKENS, Fed(floats(5, 12)), GAMMA, floats(12), outputs=4)
    yield OneNode("SimplifiedLayerNormalization", 13, TOKENS, GAMMA, outputs=2)
    yield OneNode("SimplifiedLayerNormalization", 13, TOKENS, floats(5, 12), outputs=2, axis=1)
    tables = floats(4, 12), floats(3, 12), None
    operands = i32([3, 1, 2]), None, *tables, GAMMA, floats(12), i32([2, 1, 0])
    yield OneNode(MS + "EmbedLayerNormalization", 13, *operands, outputs=2)


CASES = [
    *non_finite_attentions(),
    *masked_fusions(),
    *neutral_attributes(),
    *norms_with_statistics(),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_matches_onnxruntime(strop: Any, tmp_path: Path, case: OneNode) -> None:
    for known in ["shapes", "ranks"]:
        assert_same(case.run(strop, tmp_path, known), case.oracle())


@pytest.mark.parametrize("case", [*non_finite_attentions(), *masked_fusions()][::4], ids=str)
def test_attention_is_fused(strop: Any, tmp_path: Path, case: OneNode) -> None:
    onnx.save(case.model(), tmp_path / "model.onnx")
    ops = [node["op"] for node in strop.json("inspect", tmp_path / "model.onnx")["nodes"]]
    assert "Attention" in ops
    assert "Softmax" not in ops


def test_a_stacked_past_is_read_where_it_lies(strop: Any, tmp_path: Path) -> None:
    past, mask = Fed(floats(2, 2, 3, 2, 4)), i32([0] + [1] * 6, [1] * 7)
    causal = {"num_heads": 3, "unidirectional": 1}
    case = OneNode(MS + "Attention", 13, TOKENS, *PROJECTION, mask, past, outputs=2, **causal)
    assert_same(case.run(strop, tmp_path, "ranks"), case.oracle())
    onnx.save(case.model(), tmp_path / "model.onnx")
    ops = [node["op"] for node in strop.json("inspect", tmp_path / "model.onnx")["nodes"]]
    assert (ops.count("Concat"), ops.count("Gather")) == (2, 0)


def test_a_mask_value_beyond_float16_hides_a_row_evenly(strop: Any, tmp_path: Path) -> None:
    x = Fed(np.array([[[1], [3]]], np.float16))
    attributes = {"num_heads": 1, "mask_filter_value": LOWEST}
    case = OneNode(MS + "MultiHeadAttention", 13, x, x, x, None, i32([0, 0]), **attributes)
    assert_same(case.run(strop, tmp_path), [np.full((1, 2, 1), 2, np.float16)])


def test_a_scale_of_zero_weighs_all_keys_alike(strop: Any, tmp_path: Path) -> None:
    x = floats(1, 2, 3, 4)
    case = OneNode("Attention", 23, Fed(x), Fed(x), Fed(x), scale=0.0)
    assert_same(case.run(strop, tmp_path), [x.mean(2, keepdims=True).repeat(3, 2)])


def test_packed_operands_equal_separate_ones(strop: Any, tmp_path: Path) -> None:
    packed = floats(2, 5, 3, 3, 4)
    q, k, v = (Fed(packed[:, :, :, i].reshape(2, 5, 12)) for i in range(3))
    op, bias = MS + "MultiHeadAttention", floats(36)
    expected = OneNode(op, 13, q, k, v, bias, num_heads=3).oracle()
    for operands in [(Fed(packed), None), (q, Fed(packed[:, :, :, 1:].copy()))]:
        case = OneNode(op, 13, *operands, None, bias, num_heads=3)
        assert_same(case.run(strop, tmp_path, "ranks"), expected)


def test_multi_head_attention_gives_its_scores(strop: Any, tmp_path: Path) -> None:
    mask = i32([1, 1, 1, 0, 1], [0, 1, 1, 1, 1])
    case = OneNode(MS + "MultiHeadAttention", 13, *[TOKENS] * 3, None, mask, outputs=4, num_heads=3)
    model = case.model()
    model.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    assert_same(case.run(strop, tmp_path), oracle(model, case.feeds))


@pytest.mark.parametrize("mode", [1, 2])
def test_an_unread_output_is_not_refused(strop: Any, tmp_path: Path, mode: int) -> None:
    operands = *[Fed(floats(1, 2, 3, 4))] * 3, Fed(floats(3, 3))
    case = OneNode("Attention", 23, *operands, outputs=4, softcap=1.0, qk_matmul_output_mode=mode)
    model = case.model()
    del model.graph.output[1:]
    onnx.save(model, tmp_path / "model.onnx")
    actual = strop.run_model(tmp_path / "model.onnx", case.feeds.values())
    assert_same(actual, oracle(model, case.feeds))


def test_a_mask_of_another_length_fails(strop: Any, tmp_path: Path) -> None:
    case = OneNode(MS + "Attention", 13, TOKENS, *PROJECTION, i32(5, 5, 0), num_heads=3)
    for known, cause in [("shapes", r"2 \* batch"), ("ranks", "Attention")]:
        with pytest.raises(AssertionError, match=f"exit status 1.*{cause}"):
            case.run(strop, tmp_path, known)


@pytest.mark.parametrize(("batch", "queries", "keys"), [(0, 2, 3), (2, 0, 3), (2, 2, 0)])
def test_empty_inputs(strop: Any, tmp_path: Path, batch: int, queries: int, keys: int) -> None:
    q, kv = Fed(floats(batch, queries, 4)), Fed(floats(batch, keys, 4))
    mask, counts = Fed(np.ones((queries, keys), bool)), Fed(np.full(batch, keys, np.int32))
    fused = {"num_heads": 2, "unidirectional": 1}
    for case in [
        OneNode("Attention", 23, q, kv, kv, mask, q_num_heads=2, kv_num_heads=2),
        OneNode(MS + "MultiHeadAttention", 13, q, kv, kv, None, counts, **fused),
    ]:
        for known in ["shapes", "ranks"]:
            assert_same(case.run(strop, tmp_path, known), [np.zeros_like(q.array)])

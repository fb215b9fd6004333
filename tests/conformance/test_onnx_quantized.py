"""Quantized operators beside ONNX Runtime, as they are imported and once they are optimized."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.conformance.onnx_models import Fed, OneNode, assert_same, floats, oracle

INT4, UINT4 = map(helper.tensor_dtype_to_np_dtype, [TensorProto.INT4, TensorProto.UINT4])
MS = "com.microsoft."


def u8(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def i8(*shape):
    return u8(*shape).view(np.int8)


def scales(*shape):
    return np.abs(floats(*shape)) / 50 + 0.01


def pair(scale, zero_point, dtype=np.uint8):
    return np.array(scale, np.float32), np.array(zero_point, dtype)


IMAGE = (Fed(u8(2, 4, 5, 6)), *pair(0.0213, 117))
SIGNED = (Fed(i8(2, 4, 5, 6)), *pair(0.0213, -7, np.int8))
ROWS = (Fed(u8(3, 20)), *pair(0.0213, 117))
COLUMNS = (i8(20, 5), scales(5), np.zeros(5, np.int8))
RESULT = pair(0.1371, 101)
BIAS = i8(5).astype(np.int32) * 20


def scaling():
    x = Fed(floats(3, 8, 5) * 3)
    for dtype in [np.uint8, np.int8, np.uint16, np.int16]:
        yield OneNode("QuantizeLinear", 21, x, *pair(0.01, 3, dtype))
        yield OneNode("QuantizeLinear", 21, x, scales(8), u8(8).astype(dtype))
        stored = Fed(u8(3, 8, 5).astype(dtype))
        yield OneNode("DequantizeLinear", 21, stored, scales(3), u8(3).astype(dtype), axis=-3)
    yield OneNode("QuantizeLinear", 10, x, scales(1))
    yield OneNode(
        "QuantizeLinear", 21, x, np.array(0.01, np.float32), output_dtype=TensorProto.INT8
    )
    yield OneNode(MS + "QuantizeLinear", 13, x, *pair(0.01, 3, np.int16))
    for block, blocks in [(4, 2), (3, 3)]:
        numbers = scales(3, blocks, 5), u8(3, blocks, 5)
        yield OneNode("QuantizeLinear", 21, x, *numbers, block_size=block)
        yield OneNode("DequantizeLinear", 21, Fed(u8(3, 8, 5)), *numbers, block_size=block)
    for narrow, weights in [(INT4, i8(3, 7) // 16), (UINT4, u8(3, 7) // 16)]:
        stored = weights.astype(narrow)
        yield OneNode("DequantizeLinear", 21, stored, Fed(scales(3)), stored[:, 1], axis=0)
        yield OneNode("DequantizeLinear", 21, stored, Fed(scales(3, 2)), block_size=4)
    for values in [x.array, np.abs(x.array), -np.abs(x.array), np.zeros(3, np.float32)]:
        yield OneNode("DynamicQuantizeLinear", 11, Fed(values), outputs=3)


def integer_products():
    zero = np.array(117, np.uint8)
    yield OneNode("MatMulInteger", 10, Fed(u8(2, 3, 20)), i8(20, 5))
    yield OneNode("MatMulInteger", 10, Fed(u8(3, 20)), u8(20, 5), Fed(zero), u8(5))
    yield OneNode("MatMulInteger", 10, Fed(u8(2, 3, 20)), u8(2, 20, 5), zero, u8(2, 1, 5))
    yield OneNode("ConvInteger", 10, IMAGE[0], u8(6, 2, 3, 3), zero, zero, group=2, pads=[1] * 4)
    weights = u8(20, 5), scales(5), u8(5)
    yield OneNode(MS + "DynamicQuantizeMatMul", 13, Fed(floats(2, 3, 20)), *weights, floats(5))
    operands = ROWS[0], weights[0], ROWS[1], weights[1], zero, weights[2], floats(5)
    yield OneNode(MS + "MatMulIntegerToFloat", 13, *operands)
    yield OneNode(MS + "QGemm", 13, *ROWS, *COLUMNS, BIAS, alpha=0.5)
    for bits, k in [(4, 48), (4, 40), (8, 48)]:
        operands = Fed(floats(2, k)), u8(5, 3, 2 * bits), scales(15)
        for zero_points in [None, u8(5 * -(-3 * bits // 8))]:
            sizes = {"K": k, "N": 5, "bits": bits, "block_size": 16}
            yield OneNode(MS + "MatMulNBits", 13, *operands, zero_points, None, floats(5), **sizes)
    operands = Fed(floats(2, 48)), u8(5, 3, 8), scales(15), floats(15) + 8
    yield OneNode(MS + "MatMulNBits", 13, *operands, K=48, N=5, bits=4, block_size=16)


def requantizing():
    filters = i8(5, 4, 3, 3), scales(5), np.zeros(5, np.int8)
    yield OneNode("QLinearConv", 10, *IMAGE, *filters, *RESULT, BIAS, pads=[1, 0, 1, 2])
    yield OneNode("QLinearConv", 10, *IMAGE, u8(4, 1, 3, 3), *pair(0.01, 99), *RESULT, group=4)
    last = Fed(u8(2, 5, 6, 4)), *IMAGE[1:]
    yield OneNode(MS + "QLinearConv", 13, *last, *filters, *RESULT, BIAS, channels_last=1)
    yield OneNode("QLinearMatMul", 10, *ROWS, *COLUMNS, *RESULT)
    yield OneNode(MS + "QGemm", 13, *ROWS, *COLUMNS, BIAS, *RESULT, alpha=0.5)
    yield OneNode(MS + "QGemm", 13, *ROWS, i8(5, 20), *COLUMNS[1:], BIAS[:1], *RESULT, transB=1)
    other = u8(4, 1, 6), *pair(0.0171, 140)
    for op in ["QLinearAdd", "QLinearMul"]:
        yield OneNode(MS + op, 13, *IMAGE, *other, *RESULT)
    yield OneNode(MS + "QLinearSigmoid", 13, *IMAGE, *pair(1 / 256, 0))
    yield OneNode(
        MS + "QLinearLeakyRelu", 13, *SIGNED[:2], None, *pair(0.017, -50, np.int8), alpha=0.2
    )
    fine = pair(0.0171, 120)
    for channels_last in [0, 1]:
        layout = {"channels_last": channels_last}
        yield OneNode(MS + "QLinearGlobalAveragePool", 13, *IMAGE, *fine, **layout)
        window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
        yield OneNode(MS + "QLinearAveragePool", 13, *IMAGE, *fine, **window, **layout)
    for opset in [11, 13]:
        yield OneNode(MS + "QLinearSoftmax", 13, *IMAGE, *pair(1 / 256, 0), axis=2, opset=opset)
    yield OneNode(MS + "QLinearConcat", 13, *fine, *IMAGE, u8(2, 1, 5, 6), *RESULT, axis=1)
    yield OneNode(MS + "QLinearWhere", 13, Fed(u8(6) > 99), *IMAGE, *other, *fine)


MODES = [("shapes",), ("shapes", "--no-optimize"), ("ranks",)]
# Which operands are the weights and their zero point.
WEIGHTS = {"MatMulInteger": (1, 3), "QGemm": (3, 5), "QLinearConv": (3, 5), "QLinearMatMul": (3, 5)}


def exact_oracle(case):
    """ONNX Runtime's outputs for the same weights, stored as unsigned bytes.

    On x86 without VNNI its sums of u8 x s8 products saturate. Its option against that,
    session.x64quantprecision, is a graph rewrite, and the oracle runs without those.
    """
    model = case.model()
    (node,) = model.graph.node
    positions = WEIGHTS.get(node.op_type, ())
    if positions and case.constants[node.input[positions[0]]].dtype == np.int8:
        node.input.extend([""] * (positions[1] + 1 - len(node.input)))
        for position in positions:
            signed = case.constants.get(node.input[position], np.int8(0))
            node.input[position] = f"unsigned{position}"
            unsigned = np.asarray(signed.astype(int) + 128, np.uint8)
            model.graph.initializer.append(numpy_helper.from_array(unsigned, node.input[position]))
    return oracle(model, case.feeds)


@pytest.mark.parametrize("case", [*scaling(), *integer_products()], ids=str)
def test_matches_onnxruntime(strop, tmp_path, case):
    expected = exact_oracle(case)
    for mode in MODES:
        assert_same(case.run(strop, tmp_path, *mode), expected)


def test_an_axis_needs_no_rank_before_the_run(strop, tmp_path):
    for axis in [1, -2]:
        case = OneNode("DequantizeLinear", 21, Fed(u8(5, 5, 5)), scales(5), u8(5), axis=axis)
        assert_same(case.run(strop, tmp_path, "nothing"), case.oracle())


@pytest.mark.parametrize("case", list(requantizing()), ids=str)
def test_requantizes_as_onnxruntime_but_for_rare_ties(strop, tmp_path, case):
    (expected,) = exact_oracle(case)
    for mode in MODES:
        (actual,) = case.run(strop, tmp_path, *mode)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        steps = np.abs(actual.astype(int) - expected)
        assert steps.max() <= 1
        assert steps.mean() < 0.01


@pytest.mark.parametrize("narrow", [INT4, UINT4])
def test_four_bits_saturate_and_never_leave_the_model(strop, tmp_path, narrow):
    case = OneNode("QuantizeLinear", 21, Fed(floats(40)), *pair(0.05, 3, narrow))
    model, path = case.model(), tmp_path / "model.onnx"
    onnx.save(model, path)
    assert f"the element type {narrow.name}" in strop.fails("inspect", path)

    model.graph.node.append(helper.make_node("DequantizeLinear", ["out0", "in1", "in2"], ["y"]))
    model.graph.output[0].name = "y"
    onnx.save(model, path)
    assert_same(strop.run_model(path, case.feeds.values()), oracle(model, case.feeds))

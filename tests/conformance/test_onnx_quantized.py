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


def precisions():
    """Where a scale, or a quotient, would not survive float16."""
    half = {"output_dtype": TensorProto.FLOAT16}
    sums = Fed(i8(2, 4).astype(np.int32) * 10**6)
    yield OneNode("DequantizeLinear", 23, sums, np.array(1e-8, np.float32), **half)
    yield OneNode("DequantizeLinear", 23, sums, scales(4) / 10**6, **half)
    yield OneNode("DequantizeLinear", 23, sums, scales(2, 2) / 10**6, block_size=2, **half)
    yield OneNode("DequantizeLinear", 23, Fed(np.zeros(3, np.int8)), pair(1e6, 0)[0], **half)
    x, zero = floats(200) * 3000, np.array(0, np.int16)
    for opset in [21, 23]:
        halves = Fed(x.astype(np.float16)), np.array(0.1, np.float16)
        yield OneNode("QuantizeLinear", opset, *halves, zero)
    yield OneNode("QuantizeLinear", 23, *halves, zero, precision=TensorProto.FLOAT)
    yield OneNode(
        "QuantizeLinear", 23, Fed(x), *pair(0.1, 0, np.int16), precision=TensorProto.FLOAT16
    )


def scales_in_either_order():
    """The matrices are square, so that a scale along the wrong axis would still fit."""
    one, zero = pair(0.0213, 117)
    columns, rows = scales(4), scales(4, 1)
    pairs = [(one, columns), (one, rows), (one[None], scales(1, 4)), (rows, columns)]
    for a, b in [*pairs, (columns, columns[::-1].copy())]:
        for first, second in [(a, b), (b, a)]:
            operands = Fed(u8(2, 4, 4)), u8(4, 4), Fed(first), Fed(second), zero, u8(4)
            yield OneNode(MS + "MatMulIntegerToFloat", 13, *operands)


def integer_convs_and_matmuls():
    yield from scales_in_either_order()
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


@pytest.mark.parametrize("case", [*scaling(), *precisions(), *integer_convs_and_matmuls()], ids=str)
def test_matches_onnxruntime(strop, tmp_path, case):
    expected = exact_oracle(case)
    for mode in [*MODES, ("nothing",)]:
        assert_same(case.run(strop, tmp_path, *mode), expected)


def test_an_axis_needs_no_rank_before_the_run(strop, tmp_path):
    for axis in [1, -2]:
        case = OneNode("DequantizeLinear", 21, Fed(u8(5, 5, 5)), scales(5), u8(5), axis=axis)
        assert_same(case.run(strop, tmp_path, "nothing"), case.oracle())


@pytest.mark.parametrize("known", ["shapes", "ranks", "nothing"])
def test_a_vector_for_the_left_matrix_has_one_number_per_row(strop, tmp_path, known):
    """ONNX Runtime refuses these, so the values are the specification's."""
    a, b, a_zero, b_zero = u8(4, 4), i8(4, 4), u8(4), i8(4)[::-1].copy()
    sums = (a.astype(np.int32) - a_zero[:, None]) @ (b.astype(np.int32) - b_zero)
    case = OneNode("MatMulInteger", 10, Fed(a), b, Fed(a_zero), Fed(b_zero))
    assert_same(case.run(strop, tmp_path, known), [sums])

    # Powers of two keep the float arithmetic exact.
    steps = np.exp2(np.arange(-4, 0, dtype=np.float32))
    operands = Fed(a), Fed(steps), Fed(a_zero), b, Fed(steps / 8), Fed(b_zero)
    case = OneNode("QLinearMatMul", 10, *operands, *pair(1, 0, np.int8))
    expected = np.rint(sums * np.outer(steps, steps / 8)).clip(-128, 127).astype(np.int8)
    assert_same(case.run(strop, tmp_path, known), [expected])


def test_a_parameter_is_not_rounded_to_the_float16_of_the_data(strop, tmp_path):
    x = np.array([[[300, -400, 60000]]], np.float16)
    real = x.astype(float)
    (norm,) = OneNode("GlobalLpPool", 22, Fed(x), p=3).run(strop, tmp_path)
    assert norm == np.cbrt(np.sum(np.abs(real) ** 3)).astype(np.float16)
    (scaled,) = OneNode(MS + "FusedMatMul", 13, Fed(x), x[0].T, alpha=1e-8).run(strop, tmp_path)
    assert_same([scaled], [(real @ real[0].T * 1e-8).astype(np.float16)])
    (gated,) = OneNode(MS + "QuickGelu", 13, Fed(x), alpha=2e-8).run(strop, tmp_path)
    assert_same([gated], [(real / (1 + np.exp(-2e-8 * real))).astype(np.float16)])


@pytest.mark.parametrize("case", list(requantizing()), ids=str)
def test_requantizes_as_onnxruntime_but_for_rare_ties(strop, tmp_path, case):
    (expected,) = exact_oracle(case)
    for mode in [*MODES, ("nothing",)]:
        (actual,) = case.run(strop, tmp_path, *mode)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        steps = np.abs(actual.astype(int) - expected)
        assert steps.max() <= 1
        assert steps.mean() < 0.01


def test_a_quantized_pool_counts_padding_as_the_float_one_does(strop, tmp_path):
    """ONNX Runtime's quantized form also counts the places that ceil_mode adds."""
    window = {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1, "count_include_pad": 1}
    x, grid = u8(1, 2, 5, 5) // 4 * 4, pair(1, 0)
    (real,) = OneNode("AveragePool", 19, Fed(x.astype(np.float32)), **window).oracle()
    case = OneNode(MS + "QLinearAveragePool", 13, Fed(x), *grid, *grid, **window)
    assert_same(case.run(strop, tmp_path), [real.astype(np.uint8)])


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

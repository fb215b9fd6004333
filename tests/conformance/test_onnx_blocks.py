"""Block-quantized weights beside ONNX Runtime, and that they stay packed."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from tests.conformance.onnx_models import Fed, OneNode, assert_same, floats, i64, oracle

INT4, UINT4 = map(helper.tensor_dtype_to_np_dtype, [TensorProto.INT4, TensorProto.UINT4])
MS = "com.microsoft."


def numbers(dtype, *shape):
    low, high = {INT4: (-8, 8), UINT4: (0, 16), np.int8: (-128, 128), np.uint8: (0, 256)}[dtype]
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def u8(*shape):
    return numbers(np.uint8, *shape)


def matmul_n_bits(x, bits=4, block=32, n=37, zero_points=False, **attributes):
    k = x.shape[-1]
    blocks = -(-k // block)
    operands = [u8(n, blocks, block * bits // 8), (floats(n * blocks) / 2**bits).astype(x.dtype)]
    operands.append(u8(n, -(-blocks * bits // 8)) if zero_points else None)
    sizes = {"K": k, "N": n, "bits": bits, "block_size": block}
    bias = floats(n).astype(x.dtype)
    return OneNode(MS + "MatMulNBits", 21, Fed(x), *operands, None, bias, **sizes, **attributes)


def kernels_of(strop, path):
    return [node["kernel"].split()[0] for node in strop.json("inspect", path)["nodes"]]


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("zero_points", [False, True])
@pytest.mark.parametrize(
    ("bits", "block", "k"), [(2, 32, 96), (4, 16, 40), (4, 128, 64), (8, 32, 70)]
)
def test_matmul_n_bits(strop, tmp_path, bits, block, k, zero_points, rows):
    case = matmul_n_bits(floats(1, rows, k), bits, block, zero_points=zero_points)
    assert_same(case.run(strop, tmp_path), case.oracle())
    assert kernels_of(strop, tmp_path / "model.onnx") == ["simd.BlockMatMul"]


@pytest.mark.parametrize("level", range(5))
def test_only_accuracy_level_four_rounds_the_input(strop, tmp_path, level):
    x = floats(5, 64)
    # Far from a tie, so that every way of scaling rounds alike.
    steps = np.round(x * 120) + 0.25
    steps[:, ::32] = 127
    x = steps / 128
    rounded = np.round(steps) / 128 if level == 4 else x
    ours = matmul_n_bits(x, accuracy_level=level).run(strop, tmp_path)
    assert_same(ours, matmul_n_bits(rounded).oracle())


def test_halves_are_multiplied_in_floats(strop, tmp_path):
    case = matmul_n_bits(floats(3, 64).astype(np.float16))
    (ours,) = case.run(strop, tmp_path)
    case.feeds = {name: x.astype(np.float32) for name, x in case.feeds.items()}
    for name in ["in2", "in5"]:
        case.constants[name] = case.constants[name].astype(np.float32)
    assert ours.dtype == np.float16
    np.testing.assert_allclose(ours, case.oracle()[0], rtol=2**-10, atol=2**-14)


def tables():
    ids = Fed(np.array([[0, 6, -7], [-1, 7, -8]], np.int64))
    op = MS + "GatherBlockQuantized"
    for bits in [2, 4, 8]:
        for zero_points in [None, u8(7, -(-3 * bits // 8))]:
            operands = u8(7, 6 * bits), ids, floats(7, 3), zero_points
            yield OneNode(op, 21, *operands, bits=bits, block_size=16)
    operands = u8(7, 2, 16), ids, floats(7, 2, 2), u8(7, 2, 1)
    yield OneNode(op, 21, *operands, block_size=16, quantize_axis=2)
    for dtype in [INT4, UINT4]:
        for zero_points in [None, numbers(dtype, 7, 3)]:
            yield OneNode(
                op, 21, numbers(dtype, 7, 41), ids, floats(7, 3), zero_points, block_size=16
            )
        axes = {"gather_axis": 1, "quantize_axis": 0, "block_size": 16}
        yield OneNode(op, 21, numbers(dtype, 32, 7, 3), ids, floats(2, 7, 3), **axes)


@pytest.mark.parametrize("case", [*tables()], ids=str)
def test_gather_block_quantized(strop, tmp_path, case):
    assert_same(case.run(strop, tmp_path, "ranks"), case.oracle())


def with_node(case, op, inputs, feeds, **attributes):
    """The case's model, in which a second node gives the only output."""
    case.feeds = feeds
    model = case.model()
    model.graph.node.append(helper.make_node(op, inputs, ["y"], **attributes))
    model.graph.output[0].name = "y"
    return model


@pytest.mark.parametrize("dtype", [INT4, UINT4, np.int8, np.uint8])
@pytest.mark.parametrize("zero_points", [False, True])
@pytest.mark.parametrize(("op", "axis"), [("MatMul", 0), ("Gemm", 1), ("MatMul", 1)])
def test_blocked_dequantize_before_a_product(strop, tmp_path, op, axis, zero_points, dtype):
    k, n = 70, 33
    shape = [n, k] if op == "Gemm" else [k, n]
    blocks = [-(-size // 32) if i == axis else size for i, size in enumerate(shape)]
    operands = numbers(dtype, *shape), floats(*blocks) / 128
    zeros = numbers(dtype, *blocks) if zero_points else None
    case = OneNode("DequantizeLinear", 21, *operands, zeros, axis=axis, block_size=32)
    attributes = {"transB": 1, "alpha": 0.5} if op == "Gemm" else {}
    model = with_node(case, op, ["x", "out0"], {"x": floats(3, k)}, **attributes)
    onnx.save(model, path := tmp_path / "model.onnx")
    assert_same(strop.run_model(path, case.feeds.values()), oracle(model, case.feeds))
    assert ("simd.BlockMatMul" in kernels_of(strop, path)) == (shape[axis] == k)


def test_a_table_that_is_the_head_too_is_held_once(strop, tmp_path):
    """As ONNX Runtime's model builder ties them. A stored plan shows what is packed."""
    rows, depth = 4096, 256
    case = matmul_n_bits(floats(1, depth), n=rows)
    case.constants |= {"in2": floats(rows, depth // 32), "shape": i64(rows, depth // 2)}
    case.feeds = {"ids": i64(5, 77)}
    model = case.model()
    look_up = helper.make_node(
        "GatherBlockQuantized", ["table", "ids", "in2"], ["in0"], domain=MS[:-1], block_size=32
    )
    model.graph.node.insert(0, look_up)
    model.graph.node.insert(0, helper.make_node("Reshape", ["in1", "shape"], ["table"]))
    onnx.save(model, path := tmp_path / "model.onnx")
    stored = tmp_path / "model.strop"
    plain = strop.json("convert", path, "-o", stored)["bytes"]
    assert plain < 1.05 * path.stat().st_size
    assert strop.json("convert", path, "-o", stored, "--target", "aarch64")["bytes"] < 2.05 * plain
    (ours,) = strop.run_model(stored, case.feeds.values())
    (theirs,) = oracle(model, case.feeds)
    np.testing.assert_allclose(ours, theirs, atol=2e-6 * np.abs(theirs).max())


@pytest.mark.parametrize(
    ("name", "wrong", "words"),
    [
        ("in1", u8(37, 2, 15), "input 1 is uint8"),
        ("in2", floats(37, 3), "Reshape"),
        ("in3", u8(36), "input 3 is uint8"),
        ("in5", floats(36), "the bias"),
    ],
)
def test_operands_that_do_not_fit_are_refused(strop, tmp_path, name, wrong, words):
    case = matmul_n_bits(floats(2, 64), zero_points=True)
    case.constants[name] = wrong
    onnx.save(case.model(), path := tmp_path / "model.onnx")
    assert words in strop.fails("inspect", path)

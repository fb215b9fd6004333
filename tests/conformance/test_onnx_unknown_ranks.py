"""Operators that the importer decomposes, where a rank or a size is known only at run time."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.conformance.onnx_models import Fed, OneNode, assert_same, floats, i64, oracle
from tests.support.program import Strop

ELLIPSES = [
    ("...t,tk->...k", [(2, 4, 9), (9, 3)]),
    ("...t,tk->k...", [(9,), (9, 3)]),
    ("...ij,...jk->...ik", [(2, 1, 3, 4), (5, 4, 2)]),
    ("...ij,...jk", [(3, 4), (2, 5, 4, 2)]),
    ("i...j,j...->...i", [(2, 3, 1, 4), (4, 5)]),
    ("...ii->...i", [(2, 3, 4, 4)]),
    ("...,...", [(2, 1), (3,)]),
    ("...i,...i,i->...", [(2, 0, 3), (1, 3), (3,)]),
]
BROADCASTS = [
    ("ij,jk->ik", [(2, 1), (3, 4)]),
    ("ij,jk->ik", [(2, 3), (1, 4)]),
    ("ij,ij->ij", [(1, 3), (2, 1)]),
    ("bij,bij->b", [(2, 1, 3), (1, 3, 1)]),
    ("abc,bcd->ad", [(2, 1, 4), (3, 1, 5)]),
    ("ij,j,jk->ik", [(2, 1), (1,), (3, 4)]),
    ("...i,...i->...", [(2, 3, 1), (3, 4)]),
]


@pytest.mark.parametrize(("equation", "shapes"), ELLIPSES + BROADCASTS, ids=str)
def test_einsum_matches_numpy(
    strop: Strop, tmp_path: Path, equation: str, shapes: list[tuple[int, ...]]
) -> None:
    first, *others = (floats(*shape) for shape in shapes)
    expected = [np.asarray(np.einsum(equation, first, *others))]
    for operands in [others, map(Fed, others)]:
        case = OneNode("Einsum", 12, Fed(first), *operands, equation=equation)
        for known in ["shapes", "ranks", "nothing"]:
            assert_same(case.run(strop, tmp_path, known), expected)


@pytest.mark.parametrize("known", ["shapes", "ranks", "nothing"])
def test_einsum_refuses_summed_sizes_whose_products_alone_agree(
    strop: Strop, tmp_path: Path, known: str
) -> None:
    case = OneNode("Einsum", 12, Fed(floats(2, 3)), Fed(floats(3, 2)), equation="ij,ij->")
    with pytest.raises(AssertionError, match="exit status 1"):
        case.run(strop, tmp_path, known)


def behind_a_squeeze(case: OneNode) -> onnx.ModelProto:
    """The first input passes through PyTorch's squeeze(0), which is an If on a dynamic size."""
    model = case.model("ranks")

    def branch(op: str, *inputs: str) -> onnx.GraphProto:
        result = helper.make_tensor_value_info(op, TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node(op, inputs, [op])], op, [], [result])

    model.graph.input[0].name = "x"
    model.graph.initializer.extend(numpy_helper.from_array(i64(n), f"just{n}") for n in [0, 1])
    branches = {
        "then_branch": branch("Squeeze", "x", "just0"),
        "else_branch": branch("Identity", "x"),
    }
    model.graph.node.insert(0, helper.make_node("Shape", ["x"], ["batch"], end=1))
    model.graph.node.insert(1, helper.make_node("Equal", ["batch", "just1"], ["is_one"]))
    model.graph.node.insert(2, helper.make_node("If", ["is_one"], ["in0"], **branches))
    return model


@pytest.mark.parametrize("batch", [1, 2])
def test_einsum_after_a_squeeze_serves_both_ranks(strop: Strop, tmp_path: Path, batch: int) -> None:
    x = floats(batch, 4, 6)
    model = behind_a_squeeze(OneNode("Einsum", 21, Fed(x), floats(6, 3), equation="...t,tk->...k"))
    onnx.save(model, tmp_path / "model.onnx")
    strop.succeeds("convert", tmp_path / "model.onnx", "-o", tmp_path / "model.strop")
    for name in ["model.onnx", "model.strop"]:
        assert_same(strop.run_model(tmp_path / name, [x]), oracle(model, {"x": x}))


def running_sum(axis: int) -> OneNode:
    def port(name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)

    nodes = [
        helper.make_node("Add", ["sum", "x"], ["next"]),
        helper.make_node("Neg", ["next"], ["y"]),
    ]
    body = helper.make_graph(nodes, "body", [port("sum"), port("x")], [port("next"), port("y")])
    operands = Fed(floats(3, 4)), Fed(floats(2, 3, 4))
    return OneNode(
        "Scan", 16, *operands, outputs=2, body=body, num_scan_inputs=1, scan_output_axes=[axis]
    )


FUSED = "com.microsoft.FusedMatMul"
OTHERS = [
    OneNode(
        FUSED, 13, Fed(floats(4, 2, 3)), Fed(floats(2, 5, 4)), transA=1, transBatchA=1, transB=1
    ),
    OneNode(FUSED, 13, Fed(floats(4)), Fed(floats(5, 4)), transA=1, transB=1),
    *map(running_sum, [1, 2, -1, -2, -3]),
    OneNode("AffineGrid", 20, Fed(floats(2, 2, 3)), Fed(i64(2, 1, 3, 4))),
    OneNode("AffineGrid", 20, Fed(floats(2, 3, 4)), Fed(i64(2, 1, 2, 3, 4)), align_corners=1),
]


@pytest.mark.parametrize("case", OTHERS, ids=str)
def test_needs_no_rank_before_the_run(strop: Strop, tmp_path: Path, case: OneNode) -> None:
    for known in ["shapes", "ranks", "nothing"]:
        assert_same(case.run(strop, tmp_path, known), case.oracle())


@pytest.mark.parametrize("shape", [(4,), (4, 3), (2, 5, 4, 3)], ids=str)
def test_gemm_transposes_any_rank(strop: Strop, tmp_path: Path, shape: tuple[int, ...]) -> None:
    a, b = floats(*shape), floats(4, 2)
    expected = (a.swapaxes(-1, -2) if a.ndim > 1 else a) @ b
    assert_same(
        OneNode("Gemm", 29, Fed(a), b, transA=1).run(strop, tmp_path, "nothing"), [expected]
    )

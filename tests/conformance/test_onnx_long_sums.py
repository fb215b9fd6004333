"""Sums of quantized numbers that pass 32 bits. A QDQ graph is float arithmetic, so none wraps."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.conformance.onnx_models import IR_VERSION, Array, Fed, OneNode
from tests.support.program import Strop

Shape = tuple[int, ...]
DEPTH = 90001
# The largest result lies this many steps from 0, in an int8.
STEPS = 100
MODES = [(), ("--backend", "eigen"), ("--max-isa", "baseline")]


def extreme(shape: Shape, dtype: type[np.integer[Any]], end: str) -> Array:
    """Numbers near the "min" or the "max" of their type."""
    noise = np.random.default_rng(shape).integers(0, 8, shape)
    limits = np.iinfo(dtype)
    return (limits.min + noise if end == "min" else limits.max - noise).astype(dtype)


class QdqModel:
    """One float operator on dequantized operands, whose scales are 1."""

    def __init__(self, op: str, *operands: tuple[Fed | Array, int], **attributes: Any) -> None:
        """Each operand comes with its zero point."""
        self.feeds: dict[str, Array] = {}
        self.constants = {"one": np.array(1, np.float32)}
        self.nodes = []
        for i, (operand, zero_point) in enumerate(operands):
            stored = operand.array if isinstance(operand, Fed) else operand
            (self.feeds if isinstance(operand, Fed) else self.constants)[f"q{i}"] = stored
            self.constants[f"z{i}"] = np.array(zero_point, stored.dtype)
            self.nodes.append(
                helper.make_node("DequantizeLinear", [f"q{i}", "one", f"z{i}"], [f"x{i}"])
            )
        self.nodes.append(
            helper.make_node(op, [f"x{i}" for i in range(len(operands))], ["y"], **attributes)
        )

    def save(self, path: Path, step: float | None, dynamic: bool) -> Path:
        """The result is quantized if there is a `step`."""
        nodes, constants = list(self.nodes), dict(self.constants)
        if step is not None:
            constants |= {"step": np.array(step, np.float32), "zero": np.array(0, np.int8)}
            nodes.append(helper.make_node("QuantizeLinear", ["y", "step", "zero"], ["stored"]))
        graph = helper.make_graph(
            nodes,
            "test",
            [
                helper.make_tensor_value_info(
                    name,
                    helper.np_dtype_to_tensor_dtype(x.dtype),
                    [None] * x.ndim if dynamic else x.shape,
                )
                for name, x in self.feeds.items()
            ],
            [helper.make_empty_tensor_value_info(nodes[-1].output[0])],
            [numpy_helper.from_array(x, name) for name, x in constants.items()],
        )
        opsets = [helper.make_opsetid("", 21)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION), path)
        return path


def centred(stored: Array, zero_point: int) -> Array:
    return stored.astype(np.float64) - zero_point


def long_sums() -> dict[str, tuple[QdqModel, Array]]:
    """Models, and their exact results."""
    x, w = extreme((2, DEPTH), np.uint8, "max"), extreme((DEPTH, 3), np.int8, "min")
    sums = centred(x, 0) @ centred(w, 0)
    cases = {
        "MatMul": (QdqModel("MatMul", (Fed(x), 0), (w, 0)), sums),
        "vector": (QdqModel("MatMul", (Fed(x[0]), 0), (w, 0)), sums[0]),
        "Gemm": (
            QdqModel("Gemm", (Fed(x.T.copy()), 0), (w.T.copy(), 0), transA=1, transB=1, alpha=0.5),
            sums / 2,
        ),
    }
    # The zero points make each term twice as large.
    a, b = extreme((2, 1, 2, 40000), np.int8, "min"), extreme((3, 40000, 2), np.uint8, "max")
    model = QdqModel("MatMul", (Fed(a), 127), (Fed(b), 1))
    cases["two inputs"] = model, centred(a, 127) @ centred(b, 1)
    # The sum fits, and so does the bias, but not both.
    bias = np.full(3, -(2**30), np.int32)
    model = QdqModel("Gemm", (Fed(x[:, :20000].copy()), 0), (w[:20000], 127), (bias, 0))
    cases["bias"] = model, centred(x[:, :20000], 0) @ centred(w[:20000], 127) + bias
    wide = extreme((2, DEPTH), np.uint16, "max")
    cases["16 bits"] = QdqModel("MatMul", (Fed(wide), 0), (w, 0)), centred(wide, 0) @ centred(w, 0)

    image, filters = (
        extreme((1, 9000, 3, 3), np.uint8, "max"),
        extreme((2, 9000, 3, 3), np.int8, "max"),
    )
    terms = centred(image, 0) * centred(filters, -128)
    model = QdqModel("Conv", (Fed(image), 0), (Fed(filters), -128))
    cases["Conv"] = model, terms.sum((1, 2, 3)).reshape(1, 2, 1, 1)
    model = QdqModel("ConvTranspose", (Fed(x[:, :, None]), 0), (w[:, :, None], 0))
    cases["ConvTranspose"] = model, sums[:, :, None]
    planes, window = (
        extreme((1, 2, 200, 200), np.uint8, "max"),
        extreme((2, 1, 200, 200), np.uint8, "max"),
    )
    terms = centred(planes, 0) * centred(window, 0).swapaxes(0, 1)
    model = QdqModel("Conv", (Fed(planes), 0), (window, 0), group=2)
    cases["depthwise"] = model, terms.sum((2, 3), keepdims=True)
    return cases


CASES = long_sums()


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_a_long_matmul_does_not_wrap(
    strop: Strop, tmp_path: Path, name: str, dynamic: bool
) -> None:
    model, exact = CASES[name]
    step = float(np.abs(exact).max() / STEPS)
    assert step * STEPS > 2**30
    for result_step in [step, None]:
        path = model.save(tmp_path / "model.onnx", result_step, dynamic)
        for mode in MODES:
            (y,) = strop.run_model(path, model.feeds.values(), *mode)
            # Rounding, to a step or in float32, stays within this.
            np.testing.assert_allclose(y * (result_step or 1), exact, atol=0.6 * step)


@pytest.mark.parametrize(("dtype", "side"), [(np.uint8, 3000), (np.uint16, 200)])
@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMean", "GlobalAveragePool", "AveragePool"])
def test_a_long_average_does_not_wrap(
    strop: Strop, tmp_path: Path, op: str, dtype: type[np.integer[Any]], side: int
) -> None:
    x = extreme((1, 1, side, side), dtype, "max")
    total = centred(x, 0).sum()
    assert total > 2**31
    window = {"kernel_shape": [side, side]} if op == "AveragePool" else {}
    step = (total if op == "ReduceSum" else total / x.size) / STEPS
    path = QdqModel(op, (Fed(x), 0), **window).save(tmp_path / "model.onnx", step, dynamic=False)
    assert strop.run_model(path, [x])[0].item() == STEPS


@pytest.mark.parametrize("depth", [0, 1, 7, 33025, 33026])
def test_a_dynamic_depth_is_summed_in_integers(strop: Strop, tmp_path: Path, depth: int) -> None:
    a, b = extreme((2, depth), np.uint8, "max"), extreme((depth, 3), np.uint8, "min")
    model = QdqModel("MatMul", (Fed(a), 1), (Fed(b), 255))
    path = model.save(tmp_path / "model.onnx", None, dynamic=True)
    (y,) = strop.run_model(path, [a, b])
    np.testing.assert_allclose(y, centred(a, 1) @ centred(b, 255), rtol=2**-22)
    if depth > 0:
        nodes = strop.json("inspect", path, "--shape", f"q0=2x{depth}", "--shape", f"q1={depth}x3")[
            "nodes"
        ]
        assert [node["type"] for node in nodes if node["op"] == "MatMul"] == ["int32"]


@pytest.mark.parametrize("known", ["shapes", "ranks", "nothing"])
def test_an_integer_matmul_with_a_float_result_does_not_wrap(
    strop: Strop, tmp_path: Path, known: str
) -> None:
    x, w = extreme((2, DEPTH), np.uint8, "max"), extreme((DEPTH, 3), np.int8, "min")
    one = np.array(1, np.float32)
    case = OneNode("com.microsoft.MatMulIntegerToFloat", 13, Fed(x), Fed(w), one, one)
    (y,) = case.run(strop, tmp_path, known)
    np.testing.assert_allclose(y, centred(x, 0) @ centred(w, 0), rtol=2**-22)

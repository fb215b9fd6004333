"""Builds small ONNX models, and compares Strop's outputs with ONNX Runtime's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
IR_VERSION = 10
# Rounding in float32 over sums of up to a few hundred products of numbers near 1.
TOLERANCE = 2e-5


class Runner(Protocol):
    def run_model(self, path: Path, inputs: Sequence[Array], *flags: str) -> list[Array]: ...


@dataclass
class Fed:
    """An operand that is an input of the model. A bare array is an initializer."""

    array: Array


def floats(*shape: int) -> Array:
    """The same numbers for the same shape, whatever tests ran before."""
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def f32(*values: float) -> Array:
    return np.array(values, np.float32)


def i64(*values: int) -> Array:
    return np.array(values, np.int64)


class OneNode:
    """A model of one node. An operand of None is omitted. `op` may start with a domain."""

    def __init__(
        self,
        op: str,
        opset: int,
        /,
        *operands: Fed | Array | None,
        outputs: int = 1,
        omitted: Sequence[int] = (),
        **attributes: object,
    ) -> None:
        self.opset = opset
        named = {f"in{i}": operand for i, operand in enumerate(operands)}
        self.feeds = {name: x.array for name, x in named.items() if isinstance(x, Fed)}
        self.constants = {name: x for name, x in named.items() if isinstance(x, np.ndarray)}
        domain, _, op_type = op.rpartition(".")
        self.node = helper.make_node(
            op_type,
            ["" if operand is None else name for name, operand in named.items()],
            [f"out{i}" if i not in omitted else "" for i in range(outputs)],
            domain=domain,
        )
        self.node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())

    def __str__(self) -> str:
        return "-".join(
            [self.node.op_type, str(self.opset), *(a.name for a in self.node.attribute)]
        )

    def model(self, known: str = "shapes") -> onnx.ModelProto:
        """`known` is what the inputs declare: "shapes", "ranks" or "nothing"."""
        inputs = [
            helper.make_tensor_value_info(
                name,
                helper.np_dtype_to_tensor_dtype(x.dtype),
                {"shapes": x.shape, "ranks": [None] * x.ndim, "nothing": None}[known],
            )
            for name, x in self.feeds.items()
        ]
        graph = helper.make_graph(
            [self.node],
            "test",
            inputs,
            [helper.make_empty_tensor_value_info(name) for name in self.node.output if name],
            [numpy_helper.from_array(x, name) for name, x in self.constants.items()],
        )
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        if self.node.domain == "ai.onnx.ml":
            opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def oracle(self) -> list[Array]:
        return oracle(self.model(), self.feeds)

    def run(self, strop: Runner, folder: Path, known: str = "shapes", *flags: str) -> list[Array]:
        onnx.save(self.model(known), folder / "model.onnx")
        return strop.run_model(folder / "model.onnx", list(self.feeds.values()), *flags)


def open_oracle(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3  # Errors only.
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def oracle(model: onnx.ModelProto, feeds: dict[str, Array]) -> list[Array]:
    return list(open_oracle(model).run(None, feeds))


def assert_same(actual: Sequence[Array], expected: Sequence[Array]) -> None:
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, rtol=TOLERANCE, atol=TOLERANCE)

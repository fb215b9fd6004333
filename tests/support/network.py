"""Writes ONNX models of several nodes as nested calls."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper


class Network:
    """Values are names. An array among a node's operands becomes a constant."""

    def __init__(self, opset: int = 17) -> None:
        self.random = np.random.default_rng(0)
        self.opset = opset
        self.graph = helper.make_graph([], "test", [], [])

    def input(self, name: str, shape: Sequence[int | str], dtype: DTypeLike = np.float32) -> str:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.graph.input.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def op(
        self, op: str, *operands: str | NDArray[Any], name: str = "", **attributes: object
    ) -> str:
        """The node and its output have the same name."""
        name = name or f"{op}{len(self.graph.node)}"
        inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
        node = helper.make_node(op, inputs, [name], name)
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self.graph.node.append(node)
        return name

    def normal(self, *shape: int, deviation: float = 1) -> NDArray[np.float32]:
        return self.random.normal(0, deviation, shape).astype(np.float32)

    def conv(self, x: str, inputs: int, outputs: int, side: int = 3, name: str = "") -> str:
        """Keeps the picture's size, and about the size of its numbers."""
        weights = self.normal(outputs, inputs, side, side, deviation=inputs**-0.5 / side)
        bias = self.normal(outputs, deviation=0.1)
        return self.op("Conv", x, weights, bias, pads=[side // 2] * 4, name=name)

    def save(self, path: Path, *outputs: str) -> Path:
        model = helper.make_model_gen_version(
            self.graph, opset_imports=[helper.make_opsetid("", self.opset)]
        )
        model.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
        onnx.save(model, path)
        return path

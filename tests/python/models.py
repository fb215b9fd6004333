"""Small models for the tests of the Python package."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import TensorProto, helper, numpy_helper

from tests.conformance import tflite_models
from tests.conformance.tflite_models import filled

Shape = Sequence[int | str | None] | None
CHANNELS = 32


def onnx_model(
    nodes: Sequence[onnx.NodeProto],
    inputs: dict[str, Shape],
    outputs: dict[str, Shape],
    constants: Sequence[TensorProto] = (),
    dtype: DTypeLike = np.float32,
) -> bytes:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ins, outs = (
        [helper.make_tensor_value_info(name, element, shape) for name, shape in ports.items()]
        for ports in (inputs, outputs)
    )
    model = helper.make_model_gen_version(
        helper.make_graph(nodes, "test", ins, outs, constants),
        opset_imports=[helper.make_opsetid("", 17)],
        producer_name="tests",
        producer_version="1.2 15c810",
    )
    helper.set_model_props(model, {"author": "somebody"})
    content: bytes = model.SerializeToString()
    return content


def mirror(dtype: DTypeLike = np.float32, shape: Shape = ("n",)) -> bytes:
    """y is x."""
    node = helper.make_node("Identity", ["x"], ["y"])
    return onnx_model([node], {"x": shape}, {"y": shape}, dtype=dtype)


def difference_and_sum() -> bytes:
    nodes = [
        helper.make_node("Sub", ["a", "b"], ["difference"]),
        helper.make_node("Add", ["a", "b"], ["sum"]),
    ]
    shape: Shape = ["batch", 3]
    return onnx_model(nodes, {"a": shape, "b": shape}, {"difference": shape, "sum": shape})


def convolutions(layers: int = 2) -> bytes:
    """Large enough for oneDNN and a team of threads. It takes `picture()`."""
    weights = np.random.default_rng(1).normal(0, 0.06, (CHANNELS, CHANNELS, 3, 3))
    nodes = [
        helper.make_node("Conv", [f"x{i}", "w"], [f"x{i + 1}"], pads=[1] * 4) for i in range(layers)
    ]
    shape = picture().shape
    constant = numpy_helper.from_array(weights.astype(np.float32), "w")
    return onnx_model(nodes, {"x0": shape}, {f"x{layers}": shape}, [constant])


def picture(seed: int = 0) -> NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal((1, CHANNELS, 64, 64), np.float32)


def two_signatures(path: Path) -> Path:
    """A .tflite file. "subtract" takes left and right of any batch, and "negate" one fixed x."""
    like = np.zeros((1, 3), np.float32)
    first = tflite_models.Model()
    second = tflite_models.Model(beside=first)
    left, right, x = first.input(like), first.input(like), second.input(like)
    (difference,) = first.add("SUB", [left, right])
    (total,) = first.add("ADD", [left, right])
    (negative,) = second.add("NEG", [x])
    second.graph.outputs = [negative]
    for tensor in first.graph.tensors:
        tensor.shape, tensor.shapeSignature = [1, 3], [tflite_models.DYNAMIC, 3]
    for tensor in second.graph.tensors:
        tensor.shape, tensor.name = [1, 3], f"negate_{tensor.name}"

    def names(**indices: int) -> list[object]:
        return [filled("TensorMap", name=name, tensorIndex=i) for name, i in indices.items()]

    first.root.signatureDefs = [
        filled(
            "SignatureDef",
            signatureKey="subtract",
            inputs=names(right=right, left=left),
            outputs=names(total=total, difference=difference),
        ),
        filled(
            "SignatureDef",
            signatureKey="negate",
            subgraphIndex=1,
            inputs=names(x=x),
            outputs=names(y=negative),
        ),
    ]
    return first.save(path, [difference, total])

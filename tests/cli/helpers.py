"""Tiny models that show what the command line fed them, and the check for a clean refusal."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.support.program import Strop

Shape = Sequence[int | str] | None

# It means something in HTML, in JSON, in DOT and to a terminal.
AWKWARD_NAME = '</script><b>"\\N&lt;\x1b[1m'


def save_model(
    path: Path,
    nodes: Sequence[onnx.NodeProto],
    inputs: dict[str, Shape],
    outputs: Sequence[str],
    constants: Sequence[TensorProto] = (),
    element: int = TensorProto.FLOAT,
) -> Path:
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, element, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(name, element, None) for name in outputs],
        constants,
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def mirror(folder: Path, shape: Shape, element: int = TensorProto.FLOAT) -> Path:
    """A model whose output y is its input x."""
    nodes = [helper.make_node("Identity", ["x"], ["y"])]
    return save_model(folder / "mirror.onnx", nodes, {"x": shape}, ["y"], element=element)


def assert_refused(strop: Strop, args: Sequence[object], *words: object, status: int = 1) -> None:
    """Nothing on standard output, and one line that holds all the words on standard error."""
    done = strop(*args)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    assert done.stderr.startswith("strop: error: ")
    assert done.stderr.count("\n") == 1, done.stderr
    for word in words:
        assert str(word) in done.stderr


def normalized_layer(folder: Path, name: str = "norm") -> Path:
    """A convolution of 1x3x8x8 to 1x4x6x6, then a batch norm and its output, so named."""
    random = np.random.default_rng(1)
    constants = [
        numpy_helper.from_array(random.normal(size=(4, 3, 3, 3)).astype(np.float32), "w"),
        numpy_helper.from_array(np.full(4, 2, np.float32), "two"),
    ]
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["c"], "conv"),
        helper.make_node("BatchNormalization", ["c", *["two"] * 4], [name], name),
    ]
    return save_model(folder / "layer.onnx", nodes, {"x": [1, 3, 8, 8]}, [name], constants)

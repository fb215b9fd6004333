"""Tiny models that show what the command line fed them, and the check for a clean refusal."""

from collections.abc import Sequence
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from tests.support.program import Strop

Shape = Sequence[int | str] | None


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

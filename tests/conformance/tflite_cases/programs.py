"""Models with several subgraphs. Each function writes one, and returns inputs for some runs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, DTypeLike

from tests.conformance.tflite_cases.case import floats
from tests.conformance.tflite_models import HANDLE, Array, Model, filled, options

Runs = list[list[Array]]
ROW = np.zeros(3, np.float32)
COUNT = np.array(0, np.int32)


def number(model: Model, value: ArrayLike, dtype: DTypeLike = np.int32) -> int:
    return model.constant(np.array(value, dtype))


def apply(model: Model, op: str, *inputs: int, dtype: DTypeLike = np.float32) -> int:
    return model.add(op, inputs, types=[dtype])[0]


def handle(model: Model, name: str, container: str = "") -> int:
    settings = options("VarHandle", sharedName=name, container=container)
    return model.add("VAR_HANDLE", [], settings, [HANDLE])[0]


def read(model: Model, name: str, container: str = "") -> int:
    value = apply(model, "READ_VARIABLE", handle(model, name, container))
    model.graph.tensors[value].shape = ROW.shape
    return value


def assign(model: Model, name: str, value: int, container: str = "") -> None:
    model.add("ASSIGN_VARIABLE", [handle(model, name, container), value], types=[])


def call_once(model: Model) -> Model:
    """Returns the subgraph, to be filled."""
    start = Model(beside=model)
    model.add("CALL_ONCE", [], options("CallOnce", initSubgraphIndex=start.number), [])
    return start


def branch(model: Model, condition: int, x: int) -> tuple[Model, Model, int]:
    """Returns the two subgraphs, whose tensor 0 stands for `x`, and the result."""
    yes, no = Model(beside=model), Model(beside=model)
    yes.input(ROW)
    no.input(ROW)
    settings = options("If", thenSubgraphIndex=yes.number, elseSubgraphIndex=no.number)
    return yes, no, model.add("IF", [condition, x], settings)[0]


def repeat(model: Model, times: int, rows: Sequence[int]) -> tuple[Model, list[int], list[int]]:
    """A loop that counts down. Returns its body, the rows in the body, and the rows after it."""
    test, body = Model(beside=model), Model(beside=model)
    for each in (test, body):
        left, *inner = each.input(COUNT), *(each.input(ROW) for _ in rows)
    test.graph.outputs = [apply(test, "GREATER", left, number(test, 0), dtype=bool)]
    body.graph.outputs = [apply(body, "SUB", left, number(body, 1), dtype=np.int32)]
    settings = options("While", condSubgraphIndex=test.number, bodySubgraphIndex=body.number)
    results = model.add("WHILE", [times, *rows], settings, [np.int32] + [np.float32] * len(rows))
    return body, inner, results[1:]


def counted_runs() -> Runs:
    return [[np.array(count, np.int32), floats(3, low=-1, high=1)] for count in (3, 0, 1)]


def branches_of_two_shapes(path: Path) -> Runs:
    model = Model()
    yes, no, y = branch(model, model.input(np.array([True])), model.input(ROW))
    yes.graph.outputs = [apply(yes, "EXP", 0)]
    no.graph.outputs = no.add("CONCATENATION", [0, 0], options("Concatenation"))
    model.save(path, [apply(model, "NEG", y)])
    return [[np.array([condition]), floats(3)] for condition in (True, False)]


def loop_that_swaps(path: Path) -> Runs:
    model = Model()
    times, x = model.input(COUNT), model.input(ROW)
    body, (a, b, factor), results = repeat(
        model, times, [x, model.constant(floats(3)), model.constant(floats(3))]
    )
    body.graph.outputs += [b, apply(body, "MUL", a, factor), factor]
    model.save(path, results)
    return counted_runs()


def loop_that_grows(path: Path) -> Runs:
    model = Model()
    body, (x,), results = repeat(model, model.input(COUNT), [model.input(ROW)])
    body.graph.outputs += body.add(
        "CONCATENATION", [x, apply(body, "SIN", x)], options("Concatenation")
    )
    model.save(path, results)
    return counted_runs()


def nested_loops(path: Path) -> Runs:
    model = Model()
    outer, rows, results = repeat(model, model.input(COUNT), [model.input(ROW)])
    inner, (x,), rows = repeat(outer, outer.graph.inputs[0], rows)
    inner.graph.outputs.append(apply(inner, "COS", x))
    outer.graph.outputs.append(apply(outer, "NEG", *rows))
    model.save(path, results)
    return counted_runs()


def variables_in_file_order(path: Path) -> Runs:
    """Two variables share a name, and a read must not see a later write."""
    model = Model()
    start, x = call_once(model), model.input(ROW)
    for container in ("a", "b"):
        assign(start, "v", start.constant(floats(3)), container)
    before = read(model, "v", "a")
    assign(model, "v", apply(model, "ADD", read(model, "v", "b"), x), "a")
    assign(model, "v", before, "b")
    model.save(path, [before, read(model, "v", "a")])
    return [[floats(3)]]


def variables_in_subgraphs(path: Path) -> Runs:
    """One is added to in a loop, and set by only one side of a branch."""
    model = Model()
    start, times, x = call_once(model), model.input(COUNT), model.input(ROW)
    assign(start, "total", apply(start, "SIN", start.constant(floats(3))))
    body, (row,), _ = repeat(model, times, [x])
    assign(body, "total", apply(body, "ADD", read(body, "total"), row))
    body.graph.outputs.append(row)
    yes, no, y = branch(model, apply(model, "EQUAL", times, number(model, 1), dtype=bool), x)
    yes.graph.outputs = [read(yes, "total")]
    assign(yes, "total", 0)
    no.graph.outputs = [apply(no, "NEG", 0)]
    model.save(path, [y, read(model, "total")])
    return counted_runs()


def signatures_with_one_variable(path: Path) -> Runs:
    """The signature "add" adds x to a total, and "scale" multiplies that by x."""
    first = Model()
    second, start = Model(beside=first), call_once(first)
    assign(start, "total", start.constant(floats(3)))
    second.add("CALL_ONCE", [], options("CallOnce", initSubgraphIndex=start.number), [])
    first.root.signatureDefs = []
    for model, name, op in ((first, "add", "ADD"), (second, "scale", "MUL")):
        x = model.input(ROW)
        y = apply(model, op, read(model, "total"), x)
        assign(model, "total", y)
        model.graph.outputs = [y]
        inputs, outputs = (
            [filled("TensorMap", name=alias, tensorIndex=index)]
            for alias, index in (("x", x), ("y", y))
        )
        first.root.signatureDefs.append(
            filled(
                "SignatureDef",
                signatureKey=name,
                subgraphIndex=model.number,
                inputs=inputs,
                outputs=outputs,
            )
        )
    first.save(path, first.graph.outputs)
    return [[floats(3)]]


def composite_called_twice(path: Path) -> Runs:
    model = Model()
    inner = Model(beside=model)
    a, b = inner.input(ROW), inner.input(ROW)
    inner.graph.outputs = [apply(inner, "SUB", a, b), apply(inner, "EXP", a)]
    rows = [model.input(ROW), model.constant(floats(3))]
    for _ in range(2):
        rows = model.add("STABLEHLO_COMPOSITE", rows, types=[np.float32] * 2)
        call = model.graph.operators[-1]
        call.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
        call.builtinOptions2 = filled(
            "StableHLOCompositeOptions",
            name="test.pair",
            decompositionSubgraphIndex=inner.number,
            compositeAttributes=[],
        )
    model.save(path, rows)
    return [[floats(3, low=-1, high=1)]]


PROGRAMS = (
    composite_called_twice,
    *(branches_of_two_shapes, loop_that_swaps, loop_that_grows, nested_loops),
    *(variables_in_file_order, variables_in_subgraphs, signatures_with_one_variable),
)

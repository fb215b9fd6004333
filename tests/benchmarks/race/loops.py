"""Recurrent models that run in a WHILE, as Keras's converter writes them."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tests.benchmarks.race.field import Entry
from tests.conformance.tflite_models import DYNAMIC, OMITTED, Array, Model, options, run_litert

SHARED_RNN, LSTM = "tflite_while_rnn_100", "while_lstm_128x64"
UNITS, STEPS = 128, 64
# The outputs lie between -1 and 1.
TOLERANCE = 1e-4


def integers(model: Model, value: int | list[int]) -> int:
    return model.constant(np.array(value, np.int32))


def shaped(model: Model, tensor: int, shape: tuple[int, ...]) -> int:
    """The converter declares each tensor's shape, and LiteRT's delegate relies on that."""
    declared = model.graph.tensors[tensor]
    declared.shape = [1 if size == DYNAMIC else size for size in shape]
    if DYNAMIC in shape:
        declared.shapeSignature = list(shape)
    return tensor


def lstm_cell(
    body: Model, x: int, state: tuple[int, int], weights: list[int], units: int
) -> tuple[int, int]:
    """Returns the new state: the output, and the cell's memory."""
    (h, c), (kernel, recurrent, bias) = state, weights

    def apply(op: str, *inputs: int, width: int = units) -> int:
        settings = options("FullyConnected") if op == "FULLY_CONNECTED" else None
        return shaped(body, body.add(op, inputs, settings)[0], (1, width))

    from_x = apply("FULLY_CONNECTED", x, kernel, OMITTED, width=4 * units)
    from_h = apply("FULLY_CONNECTED", h, recurrent, OMITTED, width=4 * units)
    total = apply("ADD", apply("ADD", from_x, from_h, width=4 * units), bias, width=4 * units)
    split = options("Split", numSplits=4)
    gates = body.add("SPLIT", [integers(body, 1), total], split, [np.float32] * 4)
    enter, forget, candidate, leave = (shaped(body, gate, (1, units)) for gate in gates)
    kept = apply("MUL", apply("LOGISTIC", forget), c)
    c = apply("ADD", kept, apply("MUL", apply("LOGISTIC", enter), apply("TANH", candidate)))
    return apply("MUL", apply("LOGISTIC", leave), apply("TANH", c)), c


def set_item(body: Model, items: int, step: int, following: int, row: int, units: int) -> int:
    """The list with `row` in place of item `step`: it goes between the slices on either side."""
    join = options("Concatenation")

    def position(first: int, rest: int) -> int:
        (head,) = body.add("RESHAPE", [first, integers(body, [1])], types=[np.int32])
        parts = [shaped(body, head, (1,)), integers(body, [rest, rest])]
        return shaped(body, body.add("CONCATENATION", parts, join, [np.int32])[0], (3,))

    def apply(op: str, *inputs: int, length: int = DYNAMIC) -> int:
        settings = join if op == "CONCATENATION" else None
        return shaped(body, body.add(op, inputs, settings)[0], (length, 1, units))

    before = apply("SLICE", items, integers(body, [0, 0, 0]), position(step, -1))
    item = apply("EXPAND_DIMS", row, integers(body, 0), length=1)
    after = apply("SLICE", items, position(following, 0), integers(body, [-1, -1, -1]))
    return apply("CONCATENATION", before, item, after)


def write_lstm(path: Path, units: int, steps: int) -> Array:
    """Returns an input. The sequence and the weights are loop variables that never change."""
    random = np.random.default_rng(0)
    sequence = random.standard_normal((steps, 1, units), np.float32)
    weights = [
        random.standard_normal(shape, np.float32) * units**-0.5
        for shape in ((4 * units, units), (4 * units, units), (4 * units,))
    ]
    zeros = np.zeros((1, units), np.float32)
    constants: list[Array] = [np.array(0, np.int32), np.zeros_like(sequence), zeros, zeros]
    constants += weights
    variables = [*constants, sequence]

    model = Model()
    test, body = Model(beside=model), Model(beside=model)
    step, *_ = (test.input(each) for each in variables)
    test.graph.outputs = test.add("LESS", [step, integers(test, steps)], types=[bool])

    step, items, h, c, *inner_weights, rows = (body.input(each) for each in variables)
    (following,) = body.add("ADD", [step, integers(body, 1)], types=[np.int32])
    x = shaped(body, body.add("GATHER", [rows, step], options("Gather"))[0], (1, units))
    h, c = lstm_cell(body, x, (h, c), inner_weights, units)
    items = set_item(body, items, step, following, h, units)
    body.graph.outputs = [following, items, h, c, *inner_weights, rows]

    settings = options("While", condSubgraphIndex=test.number, bodySubgraphIndex=body.number)
    starts = [*map(model.constant, constants), model.input(sequence)]
    results = model.add("WHILE", starts, settings, [each.dtype for each in variables])
    for result, like in zip(results, variables, strict=True):
        shaped(model, result, like.shape)
    model.save(path, [results[1]])
    return sequence


def write_lstm_case(folder: Path, units: int = UNITS, steps: int = STEPS) -> None:
    """In the form of a shared case, with the output of LiteRT's reference kernels."""
    folder.mkdir(parents=True, exist_ok=True)
    sequence = write_lstm(folder / "model.tflite", units, steps)
    (output,) = run_litert(folder / "model.tflite", [sequence])
    np.save(folder / "input_0.npy", sequence)
    np.save(folder / "output_0.npy", output)
    (folder / "case.json").write_text(json.dumps({"outputs": [{"atol": TOLERANCE, "outliers": 0}]}))


def loop_models(shared: Path, scratch: Path, wanted: Callable[[str], bool]) -> list[Entry]:
    cases = [case for case in shared.glob(f"faults/{SHARED_RNN}") if wanted(case.name)]
    if wanted(LSTM):
        write_lstm_case(scratch / LSTM)
        cases.append(scratch / LSTM)
    return [Entry(case.name, case, (case / "model.tflite",)) for case in cases]

"""Models on which an interpreter's bookkeeping shows.

Each function builds one. Every input of rank 2 or more takes any size on its first axis.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from tests.conformance.tflite_cases.programs import (
    apply,
    assign,
    branch,
    call_once,
    number,
    read,
    repeat,
)
from tests.conformance.tflite_models import DYNAMIC, Model, Scale, filled, options

ROWS = np.zeros((2, 3), np.float32)
STEPS = np.zeros((2, 1, 3), np.float32)


def sign(model: Model, key: str, inputs: Mapping[str, int], outputs: Mapping[str, int]) -> None:
    ins, outs = (
        [filled("TensorMap", name=name, tensorIndex=index) for name, index in names.items()]
        for names in (inputs, outputs)
    )
    signature = filled(
        "SignatureDef", signatureKey=key, subgraphIndex=model.number, inputs=ins, outputs=outs
    )
    model.root.signatureDefs = [*(model.root.signatureDefs or ()), signature]


def declare(model: Model, index: int, shape: Sequence[int], signature: Sequence[int] = ()) -> None:
    tensor = model.graph.tensors[index]
    tensor.shape, tensor.shapeSignature = list(shape), list(signature) or None


def running_sum(model: Model, x: int) -> tuple[int, int]:
    """Returns the sums along the first axis, and the variable tensor that carries them on."""
    identity = number(model, np.eye(3), np.float32)
    state = model.tensor(np.float32, [1, 3], isVariable=True)
    inputs = [x, identity, identity, number(model, np.zeros(3), np.float32), state]
    settings = options("SequenceRNN", timeMajor=True)
    return model.add("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, settings)[0], state


def inputs_out_of_order() -> Model:
    """The first input is tensor 1, and the second tensor 0."""
    model = Model()
    b, a = model.input(ROWS), model.input(ROWS)
    model.graph.inputs.reverse()
    y = apply(model, "NEG", apply(model, "SUB", a, b))
    for index in a, b, y:
        declare(model, index, [5, 3], [DYNAMIC, 3])
    model.graph.tensors[a].name = None
    model.graph.outputs = [y]
    sign(model, "serve", {"b": b, "a": a}, {"y": y})
    return model


def shared_tensors() -> Model:
    """An output has two names and is listed twice, an input is an output, and two keys do alike."""
    model = Model()
    other = Model(beside=model)
    other.graph.outputs = [apply(other, "ABS", other.input(ROWS))]
    sign(other, "z", {"x": 0}, {"y": 1})
    x = model.input(ROWS)
    y, z = apply(model, "NEG", x), apply(model, "SQUARE", x)
    model.graph.outputs = [z, y, x, z]
    sign(model, "m", {"x": x}, {"second": y, "first": y, "echo": x})
    sign(model, "a", {"in": x}, {"out": z})
    return model


def both_kinds_of_state() -> Model:
    """Each of two signatures has a variable tensor, and both add to one resource variable."""
    first = Model()
    second, start = Model(beside=first), call_once(first)
    assign(start, "total", number(start, [1, 2, 3], np.float32))
    second.add("CALL_ONCE", [], options("CallOnce", initSubgraphIndex=start.number), [])
    for model, key in (first, "first"), (second, "second"):
        x = model.input(STEPS)
        model.graph.tensors[x].name = key
        sums, state = running_sum(model, x)
        (row,) = model.add("SUM", [x, number(model, [0, 1])], options("Reducer"))
        total = apply(model, "ADD", read(model, "total"), row)
        declare(model, total, [3])
        assign(model, "total", total)
        model.graph.outputs = [sums, total, state]
        sign(model, key, {"x": x}, {"sums": sums, "total": total})
    declare(second, second.graph.inputs[0], STEPS.shape, [DYNAMIC, 1, 3])
    return first


def state_in_called_subgraphs() -> Model:
    """A loop and a branch each have a variable tensor, and hide the outputs' sizes from a plan."""
    model = Model()
    x = model.input(STEPS)
    body, (row,), (looped,) = repeat(model, number(model, 2), [x])
    body.graph.outputs.append(running_sum(body, row)[0])
    yes, no, chosen = branch(model, number(model, [True], bool), looped)
    yes.graph.outputs = [running_sum(yes, 0)[0]]
    no.graph.outputs = [apply(no, "NEG", 0)]
    for index in x, looped, chosen:
        declare(model, index, STEPS.shape, [DYNAMIC, 1, 3])
    model.graph.outputs = [looped, chosen]
    return model


def complex_numbers() -> Model:
    model = Model()
    x, z = model.input(np.zeros((2, 4, 4), np.float32)), model.input(ROWS.astype(np.complex64))
    declare(model, z, [2, 3], [DYNAMIC, 3])
    spectrum = apply(model, "RFFT2D", x, number(model, [4, 4]), dtype=np.complex64)
    parts = apply(model, "IMAG", z)
    model.graph.outputs = [spectrum, parts]
    sign(model, "serve", {"x": x, "z": z}, {"spectrum": spectrum, "parts": parts})
    return model


def scales_on_every_type() -> Model:
    model = Model()
    x = model.input(ROWS, scale=Scale(0.25, 7))
    bytes_ = model.add("QUANTIZE", [x], types=[np.int8], scales=[Scale(0.5, -3)])
    shorts = model.add("QUANTIZE", [x], types=[np.int16], scales=[Scale(0.125)])
    wide = model.add("QUANTIZE", shorts, types=[np.int32], scales=[Scale(0.0625)])
    columns = model.add("QUANTIZE", [x], types=[np.int8], scales=[Scale([1, 0.5, 0.25], axis=1)])
    declare(model, columns[0], [2, 3])
    model.graph.outputs = [*bytes_, *shorts, *wide, *columns]
    return model


def sizes_that_depend_on_data() -> Model:
    model = Model()
    x = model.input(ROWS)
    positive = apply(model, "GREATER", x, number(model, 0, np.float32), dtype=bool)
    places = apply(model, "WHERE", positive, dtype=np.int64)
    declare(model, places, [7, 2], [DYNAMIC, 2])
    model.graph.outputs = [places]
    sign(model, "serve", {"x": x}, {"places": places})
    return model


def scalars() -> Model:
    model = Model()
    x, factor = model.input(ROWS), model.input(np.zeros((), np.float32))
    (total,) = model.add("SUM", [x, number(model, [0, 1])], options("Reducer"))
    y = apply(model, "MUL", total, factor)
    model.graph.outputs = [y]
    sign(model, "serve", {"x": x, "factor": factor}, {"y": y})
    return model


MODELS = (
    inputs_out_of_order,
    shared_tensors,
    both_kinds_of_state,
    state_in_called_subgraphs,
    complex_numbers,
    scales_on_every_type,
    sizes_that_depend_on_data,
    scalars,
)

"""Quantizing a .tflite model changes nothing that the stand-in for LiteRT says of its tensors."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

from strop import compat
from tests.conformance.tflite_cases.programs import apply
from tests.conformance.tflite_models import DYNAMIC, OMITTED, Model, Scale, invoke, options
from tests.python.likeness import assert_alike
from tests.python.litert_models import declare, sign

WIDTH = 64
# A few steps of int8, for results of up to about 2.
DRIFT = 0.1


def dense_difference(path, random):
    """The first input is tensor 1. The second is tensor 0, and is quantized already."""
    model = Model()
    b = model.input(np.zeros((1, WIDTH), np.int8), scale=Scale(1 / 128, 3))
    a = model.input(np.zeros((1, WIDTH), np.float32))
    model.graph.inputs.reverse()
    difference = apply(model, "SUB", a, apply(model, "DEQUANTIZE", b))
    weights = model.constant(random.uniform(-0.1, 0.1, (WIDTH, WIDTH)).astype(np.float32))
    (y,) = model.add("FULLY_CONNECTED", [difference, weights, OMITTED], options("FullyConnected"))
    for index in a, b, y:
        declare(model, index, [8, WIDTH], [DYNAMIC, WIDTH])
    sign(model, "serve", {"b": b, "a": a}, {"y": y, "same": y})
    return model.save(path, [y])


def descriptions(interpreter):
    runner = interpreter.get_signature_runner("serve")
    return [
        interpreter.get_signature_list(),
        *(each.get_input_details() for each in (interpreter, runner)),
        *(each.get_output_details() for each in (interpreter, runner)),
    ]


@pytest.mark.parametrize("flags", [("--quantize", "int8"), ("--weights", "f16")])
def test_a_compressed_model_looks_like_its_source(strop, tmp_path, flags):
    random = np.random.default_rng(0)
    path, compressed = dense_difference(tmp_path / "model.tflite", random), tmp_path / "small.strop"
    feeds = [
        random.uniform(-1, 1, (8, WIDTH)).astype(np.float32),
        random.integers(-128, 128, (8, WIDTH), np.int8),
    ]
    if "--quantize" in flags:
        sample = tmp_path / "samples/first"
        sample.mkdir(parents=True)
        for i, value in enumerate(feeds):
            np.save(sample / f"{i}.npy", value)
        flags = (*flags, "--calibrate", sample.parent)
    strop.succeeds("convert", path, "-o", compressed, *flags)

    ours, theirs = compat.Interpreter(compressed), litert.Interpreter(str(path))
    ours.allocate_tensors()
    theirs.allocate_tensors()
    assert_alike(descriptions(ours), descriptions(theirs))
    assert_alike(invoke(ours, feeds), invoke(theirs, feeds), DRIFT)

"""Made the files in this folder. Its one argument is the `strop` program.

It only adds what is missing: a file that exists stands for those that users have, and is never made
again. Expected outputs come from ONNX Runtime or LiteRT, on the source model.
"""

import json
import sys
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx

from tests.conformance import onnx_models
from tests.conformance.tflite_cases import programs
from tests.conformance.tflite_cases.programs import Runs
from tests.conformance.tflite_models import (
    Array,
    Model,
    Scale,
    filled,
    invoke,
    options,
    start_litert,
)
from tests.formats.v1.recordings import FOLDER, Call, save_calls
from tests.support.build_folder import output_of
from tests.support.network import Network
from tests.support.program import Strop

METADATA_SCHEMA = FOLDER.parents[2] / "schema/formats/tflite/metadata.fbs"
TARGETS = "aarch64 aarch64-dot armhf x86-64 x86-64-avx2 x86-64-avx512 x86-64-avx512-vnni"

# Writes a source model, and returns the inputs of some calls.
Source = Callable[[Path], Runs]


def number(value: float) -> Array:
    return np.array(value, np.float32)


def sizes(*values: int) -> Array:
    return np.array(values, np.int64)


def convolutions(path: Path) -> Runs:
    """Padding, a batch norm, a residual and activations to fuse, and an elementwise chain."""
    net = Network()
    x = net.op("Pad", net.input("x", [1, 3, 10, 10]), sizes(0, 0, 1, 1, 0, 0, 1, 1))
    x = net.op("Conv", x, net.normal(8, 3, 3, 3, deviation=0.2))
    statistics = [net.normal(8) for _ in range(3)]
    x = net.op("Relu", net.op("BatchNormalization", x, *statistics, 1 + net.normal(8) ** 2))
    y = net.op("Conv", x, net.normal(8, 1, 3, 3, deviation=0.3), group=8, pads=[1] * 4)
    y = net.op("Add", net.conv(net.op("HardSwish", y), 8, 8, side=1), x)
    y = net.op("MaxPool", net.op("Clip", y, number(0), number(6)), kernel_shape=[2, 2])
    z = net.op("Mul", net.op("Tanh", net.op("Sub", y, number(1))), net.op("Sqrt", y), name="map")
    scores = net.op("Flatten", net.op("GlobalAveragePool", z))
    scores = net.op("Gemm", scores, net.normal(5, 8), net.normal(5), transB=1)
    net.save(path, net.op("Softmax", scores, name="classes"), z)
    return [[net.normal(1, 3, 10, 10)]]


def transformer(path: Path) -> Runs:
    """Attention, a layer norm and GELU, all spelled out, over a free batch and length."""
    net = Network()
    x = net.op("Gather", net.normal(20, 8), net.input("tokens", ["batch", "length"], np.int64))

    def heads(order: list[int]) -> str:
        y = net.op("Add", net.op("MatMul", x, net.normal(8, 8, deviation=0.4)), net.normal(8))
        return net.op("Transpose", net.op("Reshape", y, sizes(0, 0, 2, 4)), perm=order)

    scores = net.op("Div", net.op("MatMul", heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), number(2))
    y = net.op("MatMul", net.op("Softmax", scores), heads([0, 2, 1, 3]))
    y = net.op("Reshape", net.op("Transpose", y, perm=[0, 2, 1, 3]), net.op("Shape", x))
    y = net.op("Add", y, x)
    y = net.op("Sub", y, net.op("ReduceMean", y, axes=[-1]))
    variance = net.op("ReduceMean", net.op("Pow", y, number(2)), axes=[-1])
    y = net.op("Div", y, net.op("Sqrt", net.op("Add", variance, number(1e-5))))
    y = net.op("Add", net.op("Mul", y, net.normal(8)), net.normal(8))
    y = net.op("MatMul", y, net.normal(8, 12, deviation=0.4))
    gate = net.op("Add", net.op("Erf", net.op("Div", y, number(2**0.5))), number(1))
    net.save(path, net.op("Mul", net.op("Mul", y, gate), number(0.5), name="states"))
    return [[net.random.integers(0, 20, shape)] for shape in ((1, 7), (3, 2))]


def quantized(path: Path) -> Runs:
    """A graph of QuantizeLinear and DequantizeLinear pairs, with three outputs of bytes."""
    net, outputs = Network(), []

    def rounded(x: str, step: float, zero: int, output: str = "") -> str:
        scaling = (number(step), np.array(zero, np.uint8))
        stored = net.op("QuantizeLinear", x, *scaling, name=output)
        if output:
            outputs.append(stored)
        return net.op("DequantizeLinear", stored, *scaling)

    def weights(*shape: int, axis: int = 0) -> tuple[str, Array]:
        steps = net.random.uniform(0.002, 0.004, shape[axis]).astype(np.float32)
        stored = net.random.integers(-127, 128, shape, np.int8)
        return net.op("DequantizeLinear", stored, steps, axis=axis), steps

    x = rounded(net.input("x", [1, 4, 6, 6]), 0.027, 120)
    filters, steps = weights(4, 4, 3, 3)
    bias = net.random.integers(-3000, 3000, 4, np.int32)
    shift = net.op("DequantizeLinear", bias, steps * number(0.027), axis=0)
    y = rounded(net.op("Relu", net.op("Conv", x, filters, shift, pads=[1] * 4)), 0.0171, 0)
    gate = rounded(net.op("Sigmoid", y), 1 / 256, 0)
    y = rounded(net.op("Mul", gate, x), 0.0231, 131)
    y = rounded(net.op("Add", y, x), 0.0473, 125, "sum")
    y = rounded(net.op("AveragePool", y, kernel_shape=[3, 3], strides=[3, 3]), 0.0113, 128)
    y = net.op("MatMul", net.op("Flatten", y), weights(16, 6, axis=1)[0])
    rounded(net.op("Softmax", rounded(y, 0.0191, 127, "logits")), 1 / 256, 0, "classes")
    net.save(path, *outputs)
    return [[net.normal(1, 4, 6, 6)] for _ in range(2)]


def shrinkable(path: Path) -> Runs:
    """Its weights lose nothing as float16, nor as int8 with a scale per channel."""
    net = Network()
    steps = net.random.integers(-127, 128, (32, 40))
    steps[0] = 127
    weights = (steps * 2.0 ** net.random.integers(-10, -7, 40)).astype(np.float32)
    net.save(path, net.op("MatMul", net.input("x", ["batch", 32]), weights, name="y"))
    return [[net.normal(3, 32)]]


def flatbuffer_of(notes: object, scratch: Path) -> Array:
    (scratch / "notes.json").write_text(json.dumps(notes))
    output_of("flatc", "--binary", METADATA_SCHEMA, "notes.json", cwd=scratch)
    return np.fromfile(scratch / "notes.bin", np.uint8)


def labelled(path: Path) -> Runs:
    """A .tflite classifier with a quantized input, a rule for pixels, labels and an author."""
    random, model = np.random.default_rng(0), Model()
    picture = random.integers(-128, 128, (1, 2, 2, 3), np.int8)
    [x] = model.add("DEQUANTIZE", [model.input(picture, scale=Scale(1 / 64, -3))])
    weights = model.constant(random.normal(0, 0.3, (3, 12)).astype(np.float32))
    [y] = model.add("FULLY_CONNECTED", [x, weights], options("FullyConnected"))
    rule = {"mean": [120, 110, 100], "deviation": [64, 65, 66]}
    ports = {
        "inputs": [{"steps": [{"processing_type": "Normalization", "processing": rule}]}],
        "outputs": [{"files": [{"name": "labels.txt", "role": "AxisLabels"}]}],
    }
    notes = {"name": "Three drinks", "author": "Strop", "subgraphs": [ports]}
    model.root.metadata = [
        filled("Metadata", name="TFLITE_METADATA", buffer=len(model.root.buffers))
    ]
    model.root.buffers.append(filled("Buffer", data=flatbuffer_of(notes, path.parent)))
    model.save(path, model.add("SOFTMAX", [y], options("Softmax", beta=1)))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", "tea\ncafé au lait\n水\n")
    return [[picture]]


def onnxruntime_calls(source: Path, runs: Runs) -> list[Call]:
    session = onnx_models.open_oracle(onnx.load(source))
    names = [port.name for port in session.get_inputs()]
    return [Call(run, session.run(None, dict(zip(names, run, strict=True)))) for run in runs]


def litert_calls(source: Path, runs: Runs) -> list[Call]:
    interpreter = start_litert(source, runs[0])
    return [Call(run, invoke(interpreter, run)) for run in runs]


def make_model(strop: Strop, name: str, write: Source, flags: Sequence[object] = ()) -> None:
    model = FOLDER / f"{name}.strop"
    if model.exists():
        return
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        runs = write(source)
        oracle = litert_calls if source.read_bytes()[4:8] == b"TFL3" else onnxruntime_calls
        save_calls(model, oracle(source, runs))
        strop.succeeds("convert", source, "-o", model, *flags)


def make_files(strop: Strop) -> None:
    make_model(strop, "fused", convolutions)
    make_model(strop, "transformer", transformer)
    make_model(strop, "quantized", quantized)
    make_model(strop, "weights_f16", shrinkable, ["--weights=f16"])
    make_model(strop, "weights_int8", shrinkable, ["--weights=int8"])
    make_model(strop, "labelled", labelled)
    make_model(strop, "growing_loop", programs.loop_that_grows)
    make_model(strop, "state", programs.variables_in_subgraphs)
    make_model(strop, "signatures", programs.signatures_with_one_variable)
    plans = ["--tune", "--threads=1", *(f"--target={cpu}" for cpu in TARGETS.split())]
    make_model(strop, "plans", convolutions, plans)
    make_model(strop, "quantized_plans", quantized, plans)
    cache = FOLDER / "tuning.txt"
    if not cache.exists():
        strop.succeeds("tune", FOLDER / "fused.strop", "--threads=1", "--tuning-cache", cache)
        (FOLDER / "tuning.txt.lock").unlink()


if __name__ == "__main__":
    make_files(Strop(Path(sys.argv[1])))

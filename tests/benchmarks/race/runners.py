"""Each runtime behind one interface, through its own Python API."""

import importlib
import importlib.util
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]
Run = Callable[[], Arrays]


def open_strop(
    strop: ModuleType, path: Path, inputs: Arrays, threads: int, **options: object
) -> Run:
    model = strop.load(path, threads=threads, **options)
    return lambda: model(*inputs)


def open_litert(litert: ModuleType, path: Path, inputs: Arrays, threads: int) -> Run:
    interpreter = litert.Interpreter(str(path), num_threads=threads)
    feeds = list(zip(interpreter.get_input_details(), inputs, strict=True))
    for port, array in feeds:
        if tuple(port["shape"]) != array.shape:
            interpreter.resize_tensor_input(port["index"], array.shape)
    interpreter.allocate_tensors()
    outputs = [port["index"] for port in interpreter.get_output_details()]

    def run() -> Arrays:
        for port, array in feeds:
            interpreter.set_tensor(port["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def onnxruntime_session(onnxruntime: ModuleType, path: Path, threads: int) -> Any:  # noqa: ANN401
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def open_onnxruntime(onnxruntime: ModuleType, path: Path, inputs: Arrays, threads: int) -> Run:
    session = onnxruntime_session(onnxruntime, path, threads)
    feeds = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feeds)


def open_openvino(
    openvino: ModuleType, path: Path, inputs: Arrays, threads: int, precision: str = "f32"
) -> Run:
    core = openvino.Core()
    model = core.read_model(path)
    if model.is_dynamic():
        model.reshape({i: openvino.PartialShape(array.shape) for i, array in enumerate(inputs)})
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        # Its default is bf16 where the CPU has that.
        "INFERENCE_PRECISION_HINT": precision,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    feeds = list(inputs)
    return lambda: request.infer(feeds, share_inputs=True).to_tuple()


def open_ncnn(ncnn: ModuleType, path: Path, inputs: Arrays, threads: int) -> Run:
    """For one picture in and one tensor out."""
    net = ncnn.Net()
    net.opt.num_threads = threads
    for narrowing in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{narrowing}", False)
    net.load_param(str(path))
    net.load_model(str(path.with_suffix(".bin")))
    picture = inputs[0][0]

    def run() -> Arrays:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(picture))
            return [np.array(extractor.extract("out0")[1])[None]]

    return run


@dataclass(frozen=True)
class Runner:
    package: str
    module: str
    suffixes: tuple[str, ...]
    open: Callable[[ModuleType, Path, Arrays, int], Run]
    # The further error that a narrow type is allowed, as a share of the largest output.
    rounding: float = 0

    @property
    def is_ours(self) -> bool:
        return self.package == "strop"

    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.module.partition(".")[0]) is not None

    def load_module(self) -> ModuleType:
        return importlib.import_module(self.module)


STROP, TUNED, ON_ONEDNN = "Strop", "Strop, tuned", "Strop, oneDNN"
MAPPED, TUNED_MAPPED = "Strop, mapped", "Strop, tuned, mapped"
IN_F16, IN_BF16 = "Strop, f16", "Strop, bf16"
LITERT, ONNX_RUNTIME, OPENVINO_BF16 = "LiteRT", "ONNX Runtime", "OpenVINO, bf16"
# They compute float models in float32.
PEERS = {
    LITERT: Runner("ai-edge-litert", "ai_edge_litert.interpreter", (".tflite",), open_litert),
    ONNX_RUNTIME: Runner("onnxruntime", "onnxruntime", (".onnx",), open_onnxruntime),
    "OpenVINO": Runner("openvino", "openvino", (".tflite", ".onnx"), open_openvino),
    "ncnn": Runner("ncnn", "ncnn", (".param",), open_ncnn),
}
RUNNERS = {
    STROP: Runner("strop", "strop", (".tflite", ".onnx"), open_strop),
    TUNED: Runner("strop", "strop", (".strop",), open_strop),
    MAPPED: Runner("strop", "strop", (".tflite", ".onnx"), partial(open_strop, copy_file=False)),
    TUNED_MAPPED: Runner("strop", "strop", (".strop",), partial(open_strop, copy_file=False)),
    ON_ONEDNN: Runner(
        "strop", "strop", (".tflite", ".onnx"), partial(open_strop, backend="onednn")
    ),
    IN_F16: Runner(
        "strop", "strop", (".tflite", ".onnx"), partial(open_strop, precision="f16"), rounding=0.05
    ),
    IN_BF16: Runner(
        "strop", "strop", (".tflite", ".onnx"), partial(open_strop, precision="bf16"), rounding=0.1
    ),
    **PEERS,
    OPENVINO_BF16: Runner(
        "openvino",
        "openvino",
        (".tflite", ".onnx"),
        partial(open_openvino, precision="bf16"),
        rounding=0.1,
    ),
}

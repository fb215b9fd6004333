"""Timers for one frame of a wake-word model: set the input, run, and read the output."""

import ctypes
import os
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from ai_edge_litert import interpreter as litert
from numpy.typing import NDArray

import strop
from tests.drop_in.tflite_c.clients import LIBRARY, wake_word_package

ROOT = Path(__file__).resolve().parents[2]
# Short enough for some rounds to pass undisturbed.
FRAMES_PER_ROUND = 100

Timer = Callable[[], float]


def timer_of(frame: Callable[[], object]) -> Timer:
    """It gives the microseconds per frame of one round."""
    timer = timeit.Timer(frame, timer=time.thread_time)
    return lambda: timer.timeit(FRAMES_PER_ROUND) / FRAMES_PER_ROUND * 1e6


def features_for(model: Path) -> NDArray[Any]:
    (port,) = strop.load(model).inputs
    shape = [size if isinstance(size, int) else 1 for size in port.shape or ()]
    return np.random.default_rng(0).integers(-128, 128, shape).astype(port.dtype)


def python_timer(module: ModuleType, model: Path, features: NDArray[Any]) -> Timer:
    interpreter = module.Interpreter(str(model))
    interpreter.allocate_tensors()
    source = interpreter.get_input_details()[0]["index"]
    score = interpreter.get_output_details()[0]["index"]

    def frame() -> None:
        interpreter.set_tensor(source, features)
        interpreter.invoke()
        interpreter.get_tensor(score)

    return timer_of(frame)


def c_timer(path: Path, model: Path, features: NDArray[Any]) -> Timer:
    """Through ctypes, as pymicro-wakeword calls it. That adds the same time to both libraries."""
    library = ctypes.CDLL(str(path))

    def handle(function: str, *args: object) -> ctypes.c_void_p:
        getattr(library, function).restype = ctypes.c_void_p
        return ctypes.c_void_p(getattr(library, function)(*args))

    loaded = handle("TfLiteModelCreateFromFile", os.fsencode(model))
    interpreter = handle("TfLiteInterpreterCreate", loaded, None)
    library.TfLiteInterpreterAllocateTensors(interpreter)
    source = handle("TfLiteInterpreterGetInputTensor", interpreter, 0)
    score = handle("TfLiteInterpreterGetOutputTensor", interpreter, 0)
    data, size = features.tobytes(), ctypes.c_size_t(features.nbytes)
    result = ctypes.create_string_buffer(library.TfLiteTensorByteSize(score))
    result_size = ctypes.c_size_t(len(result))

    def frame() -> int:
        status = library.TfLiteTensorCopyFromBuffer(source, data, size)
        status |= library.TfLiteInterpreterInvoke(interpreter)
        status |= library.TfLiteTensorCopyToBuffer(score, result, result_size)
        return int(status)

    if frame() != 0:
        sys.exit(f"{path} cannot run {model}")
    return timer_of(frame)


def comparisons() -> Iterator[tuple[str, str, list[Timer]]]:
    """Yields a model's name, an API's name, and LiteRT's timer and Strop's."""
    package = wake_word_package()
    if package is None:
        sys.exit("pymicro-wakeword, which has the models and LiteRT's C library, is not installed.")
    models = {path.stem: path for path in sorted(package.glob("models/*.tflite"))}
    case = Path(
        os.environ.get("STROP_SHARED", ROOT.parent / "shared"), "cases/okay_nabu_int8_tflite"
    )
    if case.is_dir():
        models[case.name] = case / "model.tflite"
    libraries = package / "lib" / LIBRARY, ROOT / "build/release/lib/strop" / LIBRARY
    for name, model in models.items():
        features = features_for(model)
        yield (
            name,
            "Python",
            [python_timer(each, model, features) for each in (litert, strop.compat)],
        )
        yield name, "C", [c_timer(each, model, features) for each in libraries]

"""Runs in a wheel's Python: `strop|peers FOLDER CASE...` saves the cases' outputs in a folder."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = list[NDArray[Any]]


def run_on_strop(model: Path, inputs: Arrays) -> Arrays:
    import strop

    return list(strop.load(model)(*inputs))


def run_on_peers(model: Path, inputs: Arrays) -> Arrays:
    import onnxruntime
    from ai_edge_litert.interpreter import Interpreter

    if model.suffix == ".onnx":
        session = onnxruntime.InferenceSession(model)
        names = [port.name for port in session.get_inputs()]
        return list(session.run(None, dict(zip(names, inputs, strict=True))))
    interpreter = Interpreter(str(model))
    interpreter.allocate_tensors()
    for port, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


def main() -> None:
    run = {"strop": run_on_strop, "peers": run_on_peers}[sys.argv[1]]
    for case in map(Path, sys.argv[3:]):
        inputs = [np.load(file) for file in sorted(case.glob("input_*.npy"))]
        np.savez(Path(sys.argv[2], case.name), *run(next(case.glob("model.*")), inputs))


if __name__ == "__main__":
    main()

"""Fills FOLDER/TARGET with the small files that the fuzzers start from, all made by Strop's tests.

python -m tests.fuzz.seeds FOLDER
"""

import hashlib
import io
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.conformance.tflite_cases import CASES
from tests.conformance.tflite_cases.programs import PROGRAMS
from tests.support.program import Strop

ROOT = Path(__file__).resolve().parents[2]
PROGRAM_FOLDER = ROOT / "build/release/bin"
LARGEST_SEED = 16 << 10


def keep(content: bytes, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if len(content) <= LARGEST_SEED:
        (folder / hashlib.sha256(content).hexdigest()[:40]).write_bytes(content)


def arrays() -> Iterator[bytes]:
    shapes = [(), (0,), (5,), (2, 3), (2, 1, 3)]
    types = ["<f4", ">f4", "<f8", "<f2", "?", "u1", ">i2", "<i8"]
    for shape, dtype, order, version in itertools.product(shapes, types, "CF", (1, 2, 3)):
        file = io.BytesIO()
        array = np.ones(shape, dtype)
        np.lib.format.write_array(file, array.T if order == "F" else array, (version, 0))
        yield file.getvalue()


def write_models(scratch: Path) -> None:
    """The tests of single TFLite operators are many and slow, so their models are written here."""
    tests = ROOT / "tests/conformance"
    left_out = [f"--ignore={tests}/test_onnx_node_suite.py", "-k", "not test_one_operator"]
    pytest.main(["-q", f"--basetemp={scratch}", *left_out, str(tests)])
    for i, case in enumerate(CASES):
        case.write(scratch / f"case{i}.tflite", dynamic=i % 3 == 0)
    for i, build in enumerate(PROGRAMS):
        build(scratch / f"program{i}.tflite")


def main(folder: Path) -> None:
    subprocess.run([PROGRAM_FOLDER / "write_seeds", folder], check=True)
    for content in arrays():
        keep(content, folder / "npy")

    def keep_with_conversion(model: Path) -> None:
        keep(model.read_bytes(), folder / model.suffix[1:])
        converted = model.with_name(model.name + ".strop")
        if Strop(PROGRAM_FOLDER / "strop")("convert", model, "-o", converted).returncode == 0:
            keep(converted.read_bytes(), folder / "strop")

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        write_models(Path(scratch))
        models = [*Path(scratch).rglob("*.onnx"), *Path(scratch).rglob("*.tflite")]
        small = [model for model in models if model.stat().st_size <= LARGEST_SEED]
        list(pool.map(keep_with_conversion, small))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

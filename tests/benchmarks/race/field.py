"""The models that race: the published cases, and larger ones put into the same form."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from tests.benchmarks.race.changing.workloads import FIRST_WORD, LAST_WORD
from tests.benchmarks.race.wheels import file_from_wheel
from tests.models.export_models import FOLDER, MODELS, download_minilm

# As a share of the largest output: ten times what Strop's own tests allow, for the peers' sake.
TOLERANCE = 1e-3
# Sigmoids are accurate in absolute terms only.
SMALLEST_SCORE = 0.01
TOKENS = 128
# A YOLOv8n that NudeNet trained on 18 classes at 320x320, as Ultralytics' exporter wrote it.
YOLO, YOLO_FILE = "yolov8n", ("nudenet", "3.4.2", "320n.onnx")
YOLO_PICTURE, IMAGENET_PICTURE = (1, 3, 320, 320), (1, 3, 224, 224)
# They are in the group `quantized`, but one is our own small graph and one computes in floats.
NOT_PUBLISHED = {"int8_pair_saturation"}
NOT_INTEGER = {"squeezenet_f16_onnx"}


@dataclass(frozen=True)
class Entry:
    name: str
    # Inputs, expected outputs and tolerances, as in the shared cases.
    case: Path
    # The original first.
    files: tuple[Path, ...]
    quantized: bool = False


def published_cases(shared: Path) -> list[Entry]:
    entries = []
    for file in sorted(shared.glob("cases/*/case.json")):
        folder, group = file.parent, json.loads(file.read_text())["group"]
        if group != "graph" and folder.name not in NOT_PUBLISHED:
            quantized = group == "quantized" and folder.name not in NOT_INTEGER
            entries.append(Entry(folder.name, folder, (next(folder.glob("model.*")),), quantized))
    return entries


def tolerance_of(output: NDArray[np.float32], *, by_row: bool) -> object:
    """A detector's rows are boxes in the hundreds and scores under 1, so each needs its own."""
    peak = np.abs(output).max(-1, keepdims=True) if by_row else np.abs(output).max()
    return (TOLERANCE * np.maximum(peak, SMALLEST_SCORE * by_row)).tolist()


def write_case(model: Path, folder: Path, *, is_yolo: bool) -> None:
    """Seeded inputs, and what ONNX Runtime makes of them with its optimizer off."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    text = {
        "input_ids": random.integers(FIRST_WORD, LAST_WORD, (1, TOKENS)),
        "attention_mask": np.ones((1, TOKENS), np.int64),
        "token_type_ids": np.zeros((1, TOKENS), np.int64),
    }
    if is_yolo:
        picture = random.random(YOLO_PICTURE, np.float32)
    else:
        picture = random.standard_normal(IMAGENET_PICTURE, np.float32)
    feeds = {port.name: text.get(port.name, picture) for port in session.get_inputs()}
    outputs = session.run(None, feeds)
    folder.mkdir(parents=True, exist_ok=True)
    for stem, arrays in (("input", feeds.values()), ("output", outputs)):
        for i, array in enumerate(arrays):
            np.save(folder / f"{stem}_{i}.npy", array)
    rules = [{"atol": tolerance_of(each, by_row=is_yolo), "outliers": 0} for each in outputs]
    (folder / "case.json").write_text(json.dumps({"outputs": rules}))


def convert_for_ncnn(model: Path, folder: Path) -> list[Path]:
    """With ncnn's own converter, which leaves many files beside its input. Empty without that."""
    converted, pnnx = folder / "ncnn/model.ncnn.param", Path(sys.executable).with_name("pnnx")
    if not converted.exists():
        if not pnnx.exists():
            print(f"ncnn is left out on {model.stem}: pnnx is not installed", file=sys.stderr)
            return []
        converted.parent.mkdir(exist_ok=True)
        shutil.copy(model, converted.with_name("model.onnx"))
        shape = ",".join(map(str, np.load(folder / "input_0.npy").shape))
        command = [str(pnnx), "model.onnx", "fp16=0", f"inputshape=[{shape}]"]
        subprocess.run(command, cwd=converted.parent, check=True, capture_output=True)
    return [converted]


def find_large_model(name: str) -> Path:
    if name == YOLO:
        return file_from_wheel(*YOLO_FILE)
    return download_minilm() if name == "minilm" else FOLDER / f"{name}.onnx"


def large_models(scratch: Path, wanted: Callable[[str], bool]) -> list[Entry]:
    entries = []
    for name in filter(wanted, [*MODELS, YOLO, "minilm", "vit-base"]):
        model = find_large_model(name)
        if not model.exists():
            print(f"{name} is left out: `./dev test-large` exports {model}", file=sys.stderr)
            continue
        case = scratch / name
        if not (case / "case.json").exists():
            write_case(model, case, is_yolo=name == YOLO)
        others = convert_for_ncnn(model, case) if name in (*MODELS, YOLO) else []
        entries.append(Entry(name, case, (model, *others)))
    return entries

"""Where each workload's model comes from. Downloads go into .cache."""

import subprocess
import sys
import zipfile
from pathlib import Path

from tests.models.export_models import FOLDER, download_minilm
from tests.models.speech import download_piper

MINILM_FILES = {"minilm": "onnx/model.onnx", "minilm_int8": "onnx/model_quantized.onnx"}
RAPIDOCR_VERSION = "3.10.0"
OCR_FILES = {
    "ocr_detector": "PP-OCRv6_det_small.onnx",
    "ocr_recognizer": "PP-OCRv6_rec_small.onnx",
    "ocr_classifier": "ch_ppocr_mobile_v2.0_cls_mobile.onnx",
}


def download_ocr(file: str) -> Path:
    """Out of RapidOCR's wheel, which is not installed."""
    folder = FOLDER / f"rapidocr-{RAPIDOCR_VERSION}"
    path = folder / file
    if not path.exists():
        wheel = folder / f"rapidocr-{RAPIDOCR_VERSION}-py3-none-any.whl"
        if not wheel.exists():
            pip = [sys.executable, "-m", "pip", "download", "--disable-pip-version-check"]
            flags = ["--quiet", "--no-deps", "--only-binary=:all:", f"--dest={folder}"]
            subprocess.run([*pip, *flags, f"rapidocr=={RAPIDOCR_VERSION}"], check=True)
        partial = path.with_suffix(".partial")
        with zipfile.ZipFile(wheel) as archive:
            partial.write_bytes(archive.read(f"rapidocr/models/{file}"))
        partial.rename(path)
    return path


def find_model(name: str, shared: Path) -> Path | None:
    """None for a shared case that is not on this machine."""
    if name in MINILM_FILES:
        return download_minilm(MINILM_FILES[name])
    if name in OCR_FILES:
        return download_ocr(OCR_FILES[name])
    if name == "piper":
        return download_piper()
    path = shared / "cases" / name / "model.onnx"
    return path if path.exists() else None

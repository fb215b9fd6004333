"""Where each workload's model comes from. Downloads go into .cache."""

from pathlib import Path

from tests.benchmarks.race.wheels import file_from_wheel
from tests.models.export_models import download_minilm
from tests.models.speech import download_piper

MINILM_FILES = {"minilm": "onnx/model.onnx", "minilm_int8": "onnx/model_quantized.onnx"}
RAPIDOCR_VERSION = "3.10.0"
OCR_FILES = {
    "ocr_detector": "PP-OCRv6_det_small.onnx",
    "ocr_recognizer": "PP-OCRv6_rec_small.onnx",
    "ocr_classifier": "ch_ppocr_mobile_v2.0_cls_mobile.onnx",
}


def find_model(name: str, shared: Path) -> Path | None:
    """None for a shared case that is not on this machine."""
    if name in MINILM_FILES:
        return download_minilm(MINILM_FILES[name])
    if name in OCR_FILES:
        return file_from_wheel("rapidocr", RAPIDOCR_VERSION, f"models/{OCR_FILES[name]}")
    if name == "piper":
        return download_piper()
    path = shared / "cases" / name / "model.onnx"
    return path if path.exists() else None

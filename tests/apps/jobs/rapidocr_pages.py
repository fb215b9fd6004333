"""Reads pages of printed text."""

from pathlib import Path

import rapidocr

from tests.apps.job import Results, run_job


def job(inputs: Path) -> Results:
    # Naming the package's own models keeps it from looking for downloads.
    models = Path(rapidocr.__file__).with_name("models")
    engine = rapidocr.RapidOCR(
        params={
            "Global.log_level": "error",
            "Det.model_path": str(models / "PP-OCRv6_det_small.onnx"),
            "Cls.model_path": str(models / "ch_ppocr_mobile_v2.0_cls_mobile.onnx"),
            "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
        }
    )
    pages = [engine(str(path)) for path in sorted(inputs.glob("page_*.png"))]
    return {
        "texts": [text for page in pages for text in page.txts],
        "boxes": [box for page in pages for box in page.boxes],
        "scores": [score for page in pages for score in page.scores],
    }


if __name__ == "__main__":
    run_job(job)

"""Reads short codes from small pictures, and finds the characters in some."""

from pathlib import Path

from ddddocr import DdddOcr

from tests.apps.job import Results, run_job


def job(inputs: Path) -> Results:
    pictures = [path.read_bytes() for path in sorted(inputs.glob("code_*.png"))]
    reader, detector = DdddOcr(show_ad=False), DdddOcr(det=True, show_ad=False)
    beta_reader = DdddOcr(beta=True, show_ad=False)
    return {
        "texts": [reader.classification(picture) for picture in pictures],
        "beta_texts": [beta_reader.classification(picture) for picture in pictures],
        "boxes": [box for picture in pictures[:10] for box in detector.detection(picture)],
    }


if __name__ == "__main__":
    run_job(job)

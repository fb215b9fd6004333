"""The apps that are tried: packages from PyPI, each with a whole job in jobs/."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tests.apps import inputs

ROOT = Path(__file__).resolve().parents[2]
# Telemetry is off in everything under tests/.
OFFLINE = {"HF_HUB_OFFLINE": "1"}


@dataclass(frozen=True)
class App:
    job: str
    make_inputs: Callable[[Path, Path], None]
    # The model files that each process loads, in all.
    model_count: int
    # How far each result in floats may be from the peer's. Any other must be equal.
    tolerances: Mapping[str, float] = field(default_factory=dict)
    # Results of which one in ten may differ. They come from a model that quantizes as it runs,
    # where the last bit of a pixel moves the peer's own scores enough to turn a near tie.
    unsteady: tuple[str, ...] = ()
    # Its package is in requirements/test.txt, and ./dev test runs it.
    is_quick: bool = False

    def command(self, folder: Path, results: Path) -> list[str]:
        """To be run in ROOT."""
        return [sys.executable, "-m", f"tests.apps.jobs.{self.job}", str(folder), str(results)]


APPS = [
    App("rapidocr_pages", inputs.pages, 3, {"scores": 1e-3}),
    App("magika_files", inputs.mixed_files, 1, {"scores": 1e-4}, is_quick=True),
    App("fastembed_texts", inputs.passages, 1, {"embeddings": 1e-5}),
    App("fastembed_workers", inputs.passages, 3, {"embeddings": 1e-5}),
    App("piper_speech", inputs.piper_voice, 1, {"samples": 1e-3}),
    App("ddddocr_codes", inputs.codes, 3, unsteady=("texts",)),
    # Twice the spread among LiteRT's own three sets of int8 kernels on this recording. Strop rounds
    # as XNNPACK's do, and this package's library runs the built-in ones.
    App("wakeword_stream", inputs.recording, 4, {"probabilities": 0.056}, is_quick=True),
    App("sherpa_speech", inputs.sherpa_voice, 1, {"samples": 1e-3}),
    App("sherpa_voice_detection", inputs.recording_and_silero, 1, is_quick=True),
]

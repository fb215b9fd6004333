"""What a race measured, and the ratios that follow from it."""

import json
import statistics
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from tests.benchmarks.race.heat import Heat
from tests.benchmarks.race.runners import PEERS


@dataclass(frozen=True)
class Figures:
    """Of one runtime on one model: medians over its heats, and a percentile over all its runs."""

    median_ms: float
    p99_ms: float
    import_ms: float
    first_result_ms: float
    resident_mb: float
    private_mb: float

    @staticmethod
    def of(heats: list[Heat]) -> "Figures":
        return Figures(
            statistics.median(statistics.median(heat.runs_ms) for heat in heats),
            float(np.percentile([run for heat in heats for run in heat.runs_ms], 99)),
            statistics.median(heat.import_ms for heat in heats),
            statistics.median(heat.first_result_ms for heat in heats),
            statistics.median(heat.resident_mb for heat in heats),
            statistics.median(heat.private_mb for heat in heats),
        )


Measure = Callable[[Figures], float]


@dataclass
class Row:
    model: str
    threads: int
    quantized: bool
    # By runtime.
    figures: dict[str, Figures] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def best_peer(self, measure: Measure) -> str | None:
        peers = [name for name in self.figures if name in PEERS]
        return min(peers, key=lambda name: measure(self.figures[name]), default=None)

    def lead(self, runtime: str, measure: Measure) -> float | None:
        """The best peer's figure over this runtime's, so that more is better."""
        peer = self.best_peer(measure)
        if peer is None or runtime not in self.figures:
            return None
        return measure(self.figures[peer]) / measure(self.figures[runtime])


@dataclass
class Results:
    machine: str
    method: str
    rows: list[Row] = field(default_factory=list)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1))

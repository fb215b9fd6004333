"""What a race measured, and the ratios that follow from it."""

import statistics
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from tests.benchmarks.race.heat import Heat
from tests.benchmarks.race.runners import ONNX_RUNTIME, PEERS, STROP
from tests.benchmarks.race.tables import LEAST_MB, LEAST_MS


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


def latency(figures: Figures) -> float:
    return figures.median_ms


def start_up(figures: Figures) -> float:
    return max(figures.first_result_ms - figures.median_ms, LEAST_MS)


@dataclass
class Row:
    model: str
    threads: int
    quantized: bool
    # By runtime.
    figures: dict[str, Figures] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def lead(self, runtime: str, measure: Measure, rivals: Collection[str] = PEERS) -> float | None:
        """The best rival's figure over this runtime's, so that more is better."""
        theirs = [measure(figures) for name, figures in self.figures.items() if name in rivals]
        if not theirs or runtime not in self.figures:
            return None
        return min(theirs) / measure(self.figures[runtime])


def start_up_lead(our_ms: float, their_ms: float) -> float:
    return max(their_ms, LEAST_MS) / max(our_ms, LEAST_MS)


@dataclass(frozen=True)
class ChangingFigures:
    """Of one runtime on one model with changing sizes. All but memory are medians over rounds."""

    # The mean time of a call whose size is new.
    new_ms: float
    # The total time of such calls, over that of the same calls made again at once.
    new_over_repeated: float
    private_mb: float
    # Calls per second on two threads, over those on one.
    two_over_one: float
    # Loading and the first call, less the same call made again.
    start_up_ms: float


@dataclass(frozen=True)
class ChangingRow:
    model: str
    # How many different sizes were timed, and how many had run when memory was measured.
    timed_sizes: int
    memory_sizes: int
    # By runtime.
    figures: dict[str, ChangingFigures]

    def speed(self) -> float:
        return self.figures[ONNX_RUNTIME].new_ms / self.figures[STROP].new_ms

    def start_up_lead(self) -> float:
        return start_up_lead(*(self.figures[name].start_up_ms for name in (STROP, ONNX_RUNTIME)))

    def memory_lead(self) -> float:
        ours, theirs = (self.figures[name].private_mb for name in (STROP, ONNX_RUNTIME))
        return max(theirs, LEAST_MB) / max(ours, LEAST_MB)


@dataclass(frozen=True)
class DecoderFigures:
    """Of one runtime on one speech or language model."""

    # By part of the job.
    ms: dict[str, float]
    private_mb: float
    # What many more tokens add to that, less what they add to the cache. None if not measured.
    growth_mb: float | None
    # Loading and the first job, less the same job done again.
    start_up_ms: float


@dataclass(frozen=True)
class DecoderRow:
    model: str
    threads: int
    # By runtime.
    figures: dict[str, DecoderFigures]

    def speeds(self) -> dict[str, float]:
        theirs = self.figures[ONNX_RUNTIME].ms
        return {part: theirs[part] / ms for part, ms in self.figures[STROP].ms.items()}

    def start_up_lead(self) -> float:
        return start_up_lead(*(self.figures[name].start_up_ms for name in (STROP, ONNX_RUNTIME)))


Worst = Callable[[list[float]], float]


@dataclass(frozen=True)
class Ratio:
    value: Callable[[ChangingRow], float]
    # Picks the worst of several models' values.
    worst: Worst


CHANGING_RATIOS = {
    "changing_speed": Ratio(ChangingRow.speed, min),
    "new_over_repeated": Ratio(lambda row: row.figures[STROP].new_over_repeated, max),
    "peer_new_over_repeated": Ratio(lambda row: row.figures[ONNX_RUNTIME].new_over_repeated, max),
    "peer_memory_over_ours": Ratio(ChangingRow.memory_lead, min),
    "two_clones_over_one": Ratio(lambda row: row.figures[STROP].two_over_one, min),
    "peer_two_over_one": Ratio(lambda row: row.figures[ONNX_RUNTIME].two_over_one, min),
}


@dataclass
class Results:
    machine: str
    method: str
    # The class of fixed sizes.
    rows: list[Row] = field(default_factory=list)
    changing: list[ChangingRow] = field(default_factory=list)
    loops: list[Row] = field(default_factory=list)
    decoders: list[DecoderRow] = field(default_factory=list)

    def summary(self) -> dict[str, dict[str, object]]:
        """The ratios of the classes but fixed sizes: for each model, their mean, and the worst."""

        def sum_up(values: dict[str, float], worst: Worst) -> dict[str, object]:
            return {
                "models": values,
                "geometric_mean": statistics.geometric_mean(values.values()),
                "worst": worst(list(values.values())),
            }

        ratios = {
            name: ({row.model: each.value(row) for row in self.changing}, each.worst)
            for name, each in CHANGING_RATIOS.items()
        }
        leads = {row.model: row.lead(STROP, latency) for row in self.loops}
        ratios["loops_speed"] = {model: lead for model, lead in leads.items() if lead}, min
        speeds = {
            f"{row.model}, {part}, threads {row.threads}": speed
            for row in self.decoders
            for part, speed in row.speeds().items()
        }
        ratios["decoders_speed"] = speeds, min
        return {name: sum_up(*each) for name, each in ratios.items() if each[0]}

"""The classes of model that the race sums up apart, since a mean over all hides where it leads."""

import statistics
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from tests.benchmarks.race.results import Measure, Results, Row, latency, start_up
from tests.benchmarks.race.runners import PEERS, STROP

OVER_1_MS, UNDER_1_MS = "over 1 ms", "under 1 ms"
CHANGING_SIZES, DECODERS, LOOPS = "changing sizes", "decoders", "loops"

# By model: the best peer's figure over Strop's.
Leads = dict[str, float]


@dataclass(frozen=True)
class Standing:
    """How one way of running Strop does on one class of models, at one thread count."""

    name: str
    threads: int
    speed: Leads
    start_up: Leads


def leads(
    rows: Iterable[Row], runtime: str, measure: Measure, rivals: Collection[str] = PEERS
) -> Leads:
    found = {row.model: row.lead(runtime, measure, rivals) for row in rows}
    return {model: lead for model, lead in found.items() if lead is not None}


def fixed_classes(rows: list[Row]) -> dict[tuple[str, int], list[Row]]:
    """By class and threads. A model's class is that of Strop's time on the fewest threads."""
    names: dict[str, str] = {}
    for row in sorted(rows, key=lambda row: row.threads):
        if figures := row.figures.get(STROP) or min(
            row.figures.values(), key=latency, default=None
        ):
            names.setdefault(row.model, OVER_1_MS if latency(figures) > 1 else UNDER_1_MS)
    classes: dict[tuple[str, int], list[Row]] = {}
    for row in rows:
        if row.model in names:
            classes.setdefault((names[row.model], row.threads), []).append(row)
    return dict(sorted(classes.items()))


def fixed_standings(
    classes: dict[tuple[str, int], list[Row]], runtime: str, rivals: Collection[str] = PEERS
) -> list[Standing]:
    every = (
        Standing(
            *key, leads(rows, runtime, latency, rivals), leads(rows, runtime, start_up, rivals)
        )
        for key, rows in classes.items()
    )
    return [standing for standing in every if standing.speed]


def default_standings(results: Results) -> list[Standing]:
    """Of the original files, loaded with default options."""
    standings = fixed_standings(fixed_classes(results.rows), STROP)
    if results.changing:
        speed = {row.model: row.speed() for row in results.changing}
        start = {row.model: row.start_up_lead() for row in results.changing}
        standings.append(Standing(CHANGING_SIZES, 1, speed, start))
    for threads in sorted({row.threads for row in results.decoders}):
        rows = [row for row in results.decoders if row.threads == threads]
        speed = {f"{r.model}, {part}": lead for r in rows for part, lead in r.speeds().items()}
        start = {row.model: row.start_up_lead() for row in rows}
        standings.append(Standing(DECODERS, threads, speed, start))
    return standings + fixed_standings({(LOOPS, 1): results.loops}, STROP)


def standing_as_json(standing: Standing) -> dict[str, object]:
    def sum_up(values: Leads) -> dict[str, object]:
        return {
            "models": values,
            "geometric_mean": statistics.geometric_mean(values.values()),
            "worst": min(values.values()),
        }

    return {
        "class": standing.name,
        "threads": standing.threads,
        "speed": sum_up(standing.speed),
        "start_up": sum_up(standing.start_up),
    }

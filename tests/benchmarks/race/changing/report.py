"""The results for changing sizes, as Markdown tables."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

from tests.benchmarks.race.results import CHANGING_RATIOS, ChangingRow, Worst
from tests.benchmarks.race.runners import ONNX_RUNTIME, STROP
from tests.benchmarks.race.tables import number, ratio, table


@dataclass(frozen=True)
class Column:
    title: str
    value: Callable[[ChangingRow], float]
    # Picks the worst of the values. Without it the column is a plain figure, and is not summed up.
    worst: Worst | None = None


def ratios(title: str, name: str) -> Column:
    return Column(title, CHANGING_RATIOS[name].value, CHANGING_RATIOS[name].worst)


def section(title: str, rows: list[ChangingRow], *columns: Column) -> str:
    def cells(column: Column) -> list[str]:
        values = [column.value(row) for row in rows]
        if column.worst is None:
            return [*map(number, values), "", ""]
        worst = column.worst(values)
        return [
            *map(ratio, values),
            ratio(statistics.geometric_mean(values)),
            f"{ratio(worst)} ({rows[values.index(worst)].model})",
        ]

    names = [*(row.model for row in rows), "geometric mean", "worst"]
    lines = map(list, zip(names, *map(cells, columns), strict=True))
    header = ["model", *(column.title for column in columns)]
    return f"### Changing sizes: {title}\n\n{table(header, lines)}"


def changing_sections(rows: list[ChangingRow]) -> list[str]:
    return [
        section(
            "mean time of a call with a new size, on one thread",
            rows,
            Column("sizes", lambda row: row.timed_sizes),
            Column(f"{STROP}, ms", lambda row: row.figures[STROP].new_ms),
            Column(f"{ONNX_RUNTIME}, ms", lambda row: row.figures[ONNX_RUNTIME].new_ms),
            ratios("speed", "changing_speed"),
        ),
        section(
            "time with a new size over that of the same call repeated",
            rows,
            ratios(STROP, "new_over_repeated"),
            ratios(ONNX_RUNTIME, "peer_new_over_repeated"),
        ),
        section(
            "start-up overhead",
            rows,
            Column(f"{STROP}, ms", lambda row: row.figures[STROP].start_up_ms),
            Column(f"{ONNX_RUNTIME}, ms", lambda row: row.figures[ONNX_RUNTIME].start_up_ms),
            Column("peer's over Strop's", ChangingRow.start_up_lead, min),
        ),
        section(
            "private memory after many sizes",
            rows,
            Column("sizes", lambda row: row.memory_sizes),
            Column(f"{STROP}, MB", lambda row: row.figures[STROP].private_mb),
            Column(f"{ONNX_RUNTIME}, MB", lambda row: row.figures[ONNX_RUNTIME].private_mb),
            ratios("peer's over Strop's", "peer_memory_over_ours"),
        ),
        section(
            "calls per second on two Python threads, over those on one",
            rows,
            ratios(f"{STROP}, two clones", "two_clones_over_one"),
            ratios(f"{ONNX_RUNTIME}, one session", "peer_two_over_one"),
        ),
    ]

"""A race's results as Markdown tables and a chart."""

import statistics
from collections.abc import Iterable
from pathlib import Path

from tests.benchmarks.race.changing.report import changing_sections
from tests.benchmarks.race.decoders.report import decoder_sections
from tests.benchmarks.race.results import Figures, Measure, Results, Row
from tests.benchmarks.race.runners import LITERT, PEERS, RUNNERS, STROP, TUNED
from tests.benchmarks.race.tables import LEAST_MB, LEAST_MS, number, ratio, table


def latency(figures: Figures) -> float:
    return figures.median_ms


def start_up(figures: Figures) -> float:
    return max(figures.first_result_ms - figures.median_ms, LEAST_MS)


def private(figures: Figures) -> float:
    return max(figures.private_mb, LEAST_MB)


def resident(figures: Figures) -> float:
    return max(figures.resident_mb, LEAST_MB)


def leads(rows: Iterable[Row], runtime: str, measure: Measure) -> dict[str, float]:
    return {row.model: lead for row in rows if (lead := row.lead(runtime, measure)) is not None}


def mean_lead(rows: Iterable[Row], runtime: str, measure: Measure) -> str:
    values = leads(rows, runtime, measure).values()
    return ratio(statistics.geometric_mean(values) if values else None)


def worst_speed(rows: Iterable[Row], runtime: str) -> str:
    speeds = leads(rows, runtime, latency)
    worst = min(speeds, key=speeds.__getitem__, default=None)
    return f"{ratio(speeds[worst])} ({worst})" if worst else "-"


def takes_over_a_millisecond(row: Row) -> bool:
    return STROP in row.figures and row.figures[STROP].median_ms > 1


def summary(results: Results) -> str:
    def cells(rows: list[Row], runtime: str) -> list[str]:
        speeds = leads(rows, runtime, latency)
        return [
            mean_lead(rows, runtime, latency),
            mean_lead(filter(takes_over_a_millisecond, rows), runtime, latency),
            mean_lead((row for row in rows if row.quantized), runtime, latency),
            worst_speed(rows, runtime),
            ratio(speeds.get("resnet18")),
            ratio(speeds.get("resnet50")),
        ]

    titles = ["speed, geometric mean", "the same, models over 1 ms", "the same, quantized models"]
    titles += ["speed, worst model", "speed, ResNet-18", "speed, ResNet-50"]
    columns = {
        f"{runtime}, {threads} thread{'s' * (threads > 1)}": cells(
            [row for row in results.rows if row.threads == threads], runtime
        )
        for threads in sorted({row.threads for row in results.rows})
        for runtime in (STROP, TUNED)
    }
    lines = (list(line) for line in zip(titles, *columns.values(), strict=True))
    return table(["best peer's figure over Strop's", *columns], lines)


def narrow_types(rows: list[Row]) -> list[str]:
    """A table of what f16 and bf16 gain, if they raced."""
    lines = []
    for runtime in (name for name, runner in RUNNERS.items() if runner.rounding):
        gains = [
            latency(row.figures[STROP]) / latency(row.figures[runtime])
            for row in rows
            if {STROP, runtime} <= row.figures.keys()
        ]
        if gains:
            means = ratio(statistics.geometric_mean(gains)), mean_lead(rows, runtime, latency)
            lines.append([runtime, str(len(gains)), *means])
    header = ["speed, geometric mean", "models", "over Strop in f32", "over the best peer in f32"]
    return [table(header, lines)] if lines else []


def footprint(rows: list[Row]) -> str:
    """Start-up and memory, for each way of running Strop that raced."""
    ours = [name for name in RUNNERS if name not in PEERS and any(name in r.figures for r in rows)]
    measures = {
        "start-up overhead": start_up,
        "private memory": private,
        "resident memory": resident,
    }
    lines = (
        [f"{title}, geometric mean", *(mean_lead(rows, runtime, measure) for runtime in ours)]
        for title, measure in measures.items()
    )
    return table(["best peer's figure over Strop's", *ours], lines)


def per_runtime(rows: list[Row], first: Measure, second: Measure, with_speed: bool = False) -> str:
    runtimes = [name for name in RUNNERS if any(name in row.figures for row in rows)]

    def line(row: Row) -> list[str]:
        cells = [row.model]
        for runtime in runtimes:
            if figures := row.figures.get(runtime):
                cells.append(f"{number(first(figures))} / {number(second(figures))}")
            else:
                cells.append(row.failures.get(runtime, "-"))
        return cells + [ratio(row.lead(each, latency)) for each in (STROP, TUNED) if with_speed]

    return table(["model", *runtimes, *["speed", "speed, tuned"] * with_speed], map(line, rows))


def fixed_sections(results: Results) -> list[str]:
    parts = [summary(results)]
    for threads in sorted({row.threads for row in results.rows}):
        rows = [row for row in results.rows if row.threads == threads]
        parts += [
            f"### Latency at {threads} thread{'s' * (threads > 1)}: median / 99th percentile, ms\n",
            per_runtime(rows, latency, lambda figures: figures.p99_ms, with_speed=True),
            *narrow_types(rows),
        ]
    rows = [row for row in results.rows if row.threads == results.rows[0].threads]
    parts += [
        f"### Start-up and memory (threads: {rows[0].threads})\n",
        footprint(rows),
        f"### First result / import, ms (threads: {rows[0].threads})\n",
        per_runtime(rows, lambda each: each.first_result_ms, lambda each: each.import_ms),
        f"### Memory: resident / private, MB (threads: {rows[0].threads})\n",
        per_runtime(rows, resident, private),
    ]
    return parts


def loop_sections(rows: list[Row]) -> list[str]:
    def line(row: Row) -> list[str]:
        times = (
            row.failures.get(runtime) or number(latency(row.figures[runtime]))
            for runtime in (STROP, LITERT)
        )
        return [row.model, *times, ratio(row.lead(STROP, latency))]

    lines = [
        *map(line, rows),
        ["geometric mean", "", "", mean_lead(rows, STROP, latency)],
        ["worst", "", "", worst_speed(rows, STROP)],
    ]
    header = ["model", f"{STROP}, ms", f"{LITERT}, ms", "speed"]
    return ["### Loops: median latency on one thread\n", table(header, lines)]


def to_markdown(results: Results) -> str:
    parts = [results.machine + "\n", results.method + "\n"]
    if results.rows:
        parts += fixed_sections(results)
    if results.changing:
        parts += changing_sections(results.changing)
    if results.loops:
        parts += loop_sections(results.loops)
    if results.decoders:
        parts += decoder_sections(results.decoders)
    return "\n".join(parts)


def save_chart(results: Results, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    counts = sorted({row.threads for row in results.rows})
    first = leads((row for row in results.rows if row.threads == counts[0]), STROP, latency)
    models = sorted(first, key=first.__getitem__)
    figure = Figure(figsize=(3 + 3.5 * len(counts), 1.2 + 0.2 * len(models)), layout="constrained")
    panels = figure.subplots(1, len(counts), sharex=True, sharey=True, squeeze=False)[0]
    for panel, threads in zip(panels, counts, strict=True):
        rows = [row for row in results.rows if row.threads == threads]
        for runtime, marker in ((STROP, "o"), (TUNED, "x")):
            speeds = leads(rows, runtime, latency)
            places = [speeds.get(model, float("nan")) for model in models]
            panel.plot(places, models, marker, label=runtime, markersize=5)
        panel.axvline(1, color="black", linewidth=1)
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.set(title=f"Threads: {threads}", xlabel="fastest peer's median over Strop's")
        panel.grid(alpha=0.25)
    panels[0].legend(loc="lower right")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "strop"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})

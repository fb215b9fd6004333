"""A race's results as Markdown tables, JSON and a chart."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from tests.benchmarks.race.changing.report import changing_sections
from tests.benchmarks.race.classes import (
    Leads,
    Standing,
    default_standings,
    fixed_classes,
    fixed_standings,
    leads,
    standing_as_json,
)
from tests.benchmarks.race.decoders.report import decoder_sections
from tests.benchmarks.race.results import Figures, Measure, Results, Row, latency, start_up
from tests.benchmarks.race.runners import IN_BF16, LITERT, OPENVINO_BF16, RUNNERS, STROP, TUNED
from tests.benchmarks.race.tables import LEAST_MB, number, ratio, table


def private(figures: Figures) -> float:
    return max(figures.private_mb, LEAST_MB)


def resident(figures: Figures) -> float:
    return max(figures.resident_mb, LEAST_MB)


def mean(values: Leads) -> str:
    return ratio(statistics.geometric_mean(values.values()) if values else None)


def worst(values: Leads) -> str:
    model = min(values, key=values.__getitem__, default=None)
    return f"{ratio(values[model])} ({model})" if model else "-"


def ways_of_running(rows: list[Row]) -> list[str]:
    """Those of Strop's that raced, with default options first."""
    ours = (name for name, runner in RUNNERS.items() if runner.is_ours)
    return [name for name in ours if any(name in row.figures for row in rows)]


def class_table(title: str, standings: Iterable[Standing]) -> list[str]:
    """Nothing if there are no standings."""
    lines = [
        [
            each.name,
            str(each.threads),
            str(len(each.start_up)),
            *(cell(values) for values in (each.speed, each.start_up) for cell in (mean, worst)),
        ]
        for each in standings
    ]
    header = ["class", "threads", "models", "speed, geometric mean", "speed, worst"]
    header += ["start-up, geometric mean", "start-up, worst"]
    return [f"### {title}\n", table(header, lines)] if lines else []


def headlines(results: Results) -> list[str]:
    parts = class_table("Default options, against the best peer", default_standings(results))
    classes = fixed_classes(results.rows)
    quantized = fixed_classes([row for row in results.rows if row.quantized])
    parts += class_table("The quantized models among those", fixed_standings(quantized, STROP))
    parts += class_table(
        f"{IN_BF16}, against {OPENVINO_BF16}", fixed_standings(classes, IN_BF16, [OPENVINO_BF16])
    )
    for runtime in ways_of_running(results.rows):
        if runtime != STROP and not RUNNERS[runtime].rounding:
            title = f"{runtime}, against the best peer"
            parts += class_table(title, fixed_standings(classes, runtime))
    return parts


def narrow_types(rows: list[Row]) -> list[str]:
    """A table of what f16 and bf16 gain, if they raced."""
    lines = []
    for runtime in (name for name, runner in RUNNERS.items() if runner.rounding):
        if gains := leads(rows, runtime, latency, [STROP]):
            over_peers = leads(rows, runtime, latency)
            lines.append([runtime, str(len(gains)), mean(gains), mean(over_peers)])
    header = ["speed, geometric mean", "models", "over Strop in f32", "over the best peer in f32"]
    return [table(header, lines)] if lines else []


def footprint(rows: list[Row]) -> str:
    """Start-up and memory over all models, for each way of running Strop that raced."""
    ours = ways_of_running(rows)
    measures = {
        "start-up overhead": start_up,
        "private memory": private,
        "resident memory": resident,
    }
    lines = (
        [f"{title}, {kind}", *(cell(leads(rows, runtime, measure)) for runtime in ours)]
        for title, measure in measures.items()
        for kind, cell in (("geometric mean", mean), ("worst", worst))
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
    parts = []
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
        ["geometric mean", "", "", mean(leads(rows, STROP, latency))],
        ["worst", "", "", worst(leads(rows, STROP, latency))],
    ]
    header = ["model", f"{STROP}, ms", f"{LITERT}, ms", "speed"]
    return ["### Loops: median latency on one thread\n", table(header, lines)]


def to_markdown(results: Results) -> str:
    parts = [results.machine + "\n", results.method + "\n", *headlines(results)]
    if results.rows:
        parts += fixed_sections(results)
    if results.changing:
        parts += changing_sections(results.changing)
    if results.loops:
        parts += loop_sections(results.loops)
    if results.decoders:
        parts += decoder_sections(results.decoders)
    return "\n".join(parts)


def to_json(results: Results) -> str:
    classes = list(map(standing_as_json, default_standings(results)))
    return json.dumps(
        asdict(results) | {"classes": classes, "summary": results.summary()}, indent=1
    )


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
            if speeds:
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

"""Runs all the heats of one model with changing sizes."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from tests.benchmarks.race.changing.checks import save_expected
from tests.benchmarks.race.changing.heat import (
    MEMORY,
    NEW,
    ONE_CLONE,
    REPEATED,
    START_UP,
    TWO_CLONES,
    open_model,
)
from tests.benchmarks.race.changing.workloads import WORKLOADS, Workload
from tests.benchmarks.race.process import run_module
from tests.benchmarks.race.results import ChangingFigures, ChangingRow
from tests.benchmarks.race.runners import ONNX_RUNTIME, STROP

RUNTIMES = (STROP, ONNX_RUNTIME)
# A runtime and a measurement. Those that are compared run one after the other.
LANES = tuple(
    (runtime, measure)
    for measure in (NEW, REPEATED, ONE_CLONE, TWO_CLONES, START_UP)
    for runtime in RUNTIMES
)


def write_expected(workload: Workload, model: Path, folder: Path) -> None:
    call = open_model(ONNX_RUNTIME, model)
    for size in workload.checked_sizes():
        save_expected(folder, size, call(workload.inputs(size)))


def race_changing(
    name: str, model: Path, scratch: Path, rounds: int, memory_sizes: int
) -> ChangingRow:
    workload, expected = WORKLOADS[name], scratch / name
    write_expected(workload, model, expected)

    def run_heat(runtime: str, measure: str) -> float:
        arguments = runtime, measure, name, model, expected, memory_sizes
        done = run_module("tests.benchmarks.race.changing.heat", *arguments)
        if done.returncode != 0:
            raise SystemExit(f"{runtime} failed on {name} ({measure}): {done.stderr}")
        return float(json.loads(done.stdout.splitlines()[-1]))

    heats: dict[tuple[str, str], list[float]] = {lane: [] for lane in LANES}
    lanes = list(LANES)
    for _ in range(rounds):
        for lane in lanes:
            heats[lane].append(run_heat(*lane))
        lanes.reverse()
    # Memory does not depend on timing, so it is measured once, and side by side.
    with ThreadPoolExecutor() as pool:
        memory = list(pool.map(lambda runtime: run_heat(runtime, MEMORY), RUNTIMES))

    figures = {
        runtime: ChangingFigures(
            median(heats[runtime, NEW]),
            median(heats[runtime, REPEATED]),
            mb,
            median(heats[runtime, TWO_CLONES]) / median(heats[runtime, ONE_CLONE]),
            median(heats[runtime, START_UP]),
        )
        for runtime, mb in zip(RUNTIMES, memory, strict=True)
    }
    return ChangingRow(
        name,
        len(workload.timed_sizes()) - 1,
        len(workload.memory_sizes(memory_sizes)),
        figures,
    )

"""One runtime on one model, in a process of its own. Prints a Heat as JSON."""

import argparse
import ctypes
import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from tests.benchmarks.race.runners import RUNNERS, Arrays, Run

FEWEST_RUNS = 5
MOST_RUNS = 20_000


@dataclass(frozen=True)
class Heat:
    import_ms: float
    first_result_ms: float
    # Growth over this process when it had imported only NumPy and read the inputs.
    resident_mb: float
    private_mb: float
    runs_ms: list[float]


def load_arrays(folder: Path, stem: str) -> Arrays:
    count = len(list(folder.glob(f"{stem}_*.npy")))
    return [np.load(folder / f"{stem}_{i}.npy") for i in range(count)]


def check_outputs(folder: Path, outputs: Arrays, rounding: float = 0) -> None:
    """At the case's tolerance, in any order, since the runtimes disagree on that."""
    rules = json.loads((folder / "case.json").read_text())["outputs"]
    left = list(outputs)
    for i, (expected, rule) in enumerate(zip(load_arrays(folder, "output"), rules, strict=True)):
        tolerance = np.array(rule["atol"], np.float64)
        if rounding and expected.dtype.kind == "f":
            tolerance += rounding * float(np.abs(expected).max(initial=0))
        for place, actual in enumerate(left):
            if actual.shape != expected.shape:
                continue
            near = np.abs(actual.astype(np.float64) - expected) <= tolerance
            if np.count_nonzero(~near) <= rule["outliers"] * expected.size:
                del left[place]
                break
        else:
            raise SystemExit(f"output {i} is wrong")


def memory_mb() -> tuple[float, float]:
    """Resident, and the part of it that no file backs."""
    lines = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    resident, private = (int(lines[key].split()[0]) / 1024 for key in ("VmRSS", "RssAnon"))
    return resident, private


def time_runs(run: Run, seconds: float, fewest: int) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < MOST_RUNS:
        start = time.perf_counter()
        if start > end and len(times) >= fewest:
            break
        run()
        times.append((time.perf_counter() - start) * 1000)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=list(RUNNERS))
    parser.add_argument("model", type=Path)
    parser.add_argument("case", type=Path, help="the folder of inputs and expected outputs")
    parser.add_argument("threads", type=int)
    parser.add_argument("seconds", type=float)
    options = parser.parse_args()
    runner = RUNNERS[options.runtime]
    inputs = load_arrays(options.case, "input")
    # What importing left free would otherwise count for a runtime that hands it back.
    ctypes.CDLL(None).malloc_trim(0)
    before = memory_mb()

    start = time.perf_counter()
    module = runner.load_module()
    imported = time.perf_counter()
    run = runner.open(module, options.model, inputs, options.threads)
    outputs = run()
    first_run_done = time.perf_counter()
    after = memory_mb()

    check_outputs(options.case, outputs, runner.rounding)
    time_runs(run, options.seconds / 4, 1)
    heat = Heat(
        (imported - start) * 1000,
        (first_run_done - imported) * 1000,
        after[0] - before[0],
        after[1] - before[1],
        time_runs(run, options.seconds, FEWEST_RUNS),
    )
    print(json.dumps(asdict(heat)))


if __name__ == "__main__":
    main()

"""Times Strop beside ONNX Runtime on the exported models, after checking that they agree.

Every measurement is a fresh process, and the two take turns to go first, so that neither gains from
the other's threads or from a drift in the machine's speed.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from tests.models.export_models import FOLDER, MODELS
from tests.models.oracle import assert_matches_onnxruntime, open_session, random_feeds
from tests.support.program import Strop

WARM_UP_RUNS = 3
Result = TypeVar("Result")


def in_fresh_process(function: Callable[..., Result], *args: object) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def save_inputs(model: Path, folder: Path) -> list[Path]:
    files = []
    for i, array in enumerate(random_feeds(open_session(model, 1)).values()):
        files.append(folder / f"input_{i}.npy")
        np.save(files[-1], array)
    return files


def onnxruntime_median_ms(model: Path, threads: int, runs: int) -> float:
    session = open_session(model, threads)
    feeds = random_feeds(session)
    times = []
    for _ in range(WARM_UP_RUNS + runs):
        start = time.perf_counter()
        session.run(None, feeds)
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times[WARM_UP_RUNS:])


def strop_median_ms(strop: Strop, model: Path, threads: int, runs: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        inputs = save_inputs(model, Path(scratch))
        report = strop.json("bench", model, *inputs, "--threads", threads, "--runs", runs)
    return float(report["median_ms"])


def take_turns(timers: list[Callable[[], float]], rounds: int) -> list[list[float]]:
    """Returns each timer's results."""
    results: list[list[float]] = [[] for _ in timers]
    order = list(range(len(timers)))
    for _ in range(rounds):
        for i in order:
            results[i].append(timers[i]())
        order.reverse()
    return results


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("strop", type=Path, help="the program")
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=5, help="processes per runtime")
    parser.add_argument("--runs", type=positive, default=30, help="timed runs per process")
    options = parser.parse_args()
    strop = Strop(options.strop.resolve())

    print(
        f"Medians of {options.rounds} processes' medians. A speed above 1 means Strop is faster.\n"
    )
    print("| model | threads | Strop, ms | ONNX Runtime, ms | speed | range over rounds |")
    print("|---|---|---|---|---|---|")
    for name in options.models:
        model = FOLDER / f"{name}.onnx"
        for threads in options.threads:
            in_fresh_process(assert_matches_onnxruntime, strop, model, threads)
            job = (model, threads, options.runs)
            ours, theirs = take_turns(
                [
                    partial(strop_median_ms, strop, *job),
                    partial(in_fresh_process, onnxruntime_median_ms, *job),
                ],
                options.rounds,
            )
            speeds = [peer / own for own, peer in zip(ours, theirs, strict=True)]
            own, peer = statistics.median(ours), statistics.median(theirs)
            print(
                f"| {name} | {threads} | {own:.2f} | {peer:.2f} | {peer / own:.2f}"
                f" | {min(speeds):.2f} to {max(speeds):.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

"""One runtime on one speech or language model, in a process of its own. Prints JSON."""

import argparse
import ctypes
import json
import time
from dataclasses import asdict
from pathlib import Path
from statistics import median

import numpy as np

from tests.benchmarks.race.decoders.workloads import WORKLOADS, Job, Runtime
from tests.benchmarks.race.heat import memory_mb
from tests.benchmarks.race.results import DecoderFigures
from tests.benchmarks.race.runners import ONNX_RUNTIME, STROP
from tests.models.decoding import Array


def measure(
    job: Job, runtime: Runtime, seconds: float, more_tokens: int
) -> tuple[DecoderFigures, Array]:
    """The first run counts as start-up. Then it runs at least once, and until the time is up."""
    ctypes.CDLL(None).malloc_trim(0)
    _, empty = memory_mb()
    start = time.perf_counter()
    job.load(runtime, more_tokens)
    job.run()
    first_done = time.perf_counter()
    deadline = first_done + seconds
    times, result = job.run()
    start_up_ms = ((first_done - start) - (time.perf_counter() - first_done)) * 1000
    runs = [times]
    while time.perf_counter() < deadline:
        runs.append(job.run()[0])
    _, warm = memory_mb()
    cache_mb = job.go_on(more_tokens) / 2**20
    _, late = memory_mb()
    ms = {part: median(run[part] for run in runs) for part in times}
    growth_mb = late - warm - cache_mb if more_tokens else None
    return DecoderFigures(ms, warm - empty, growth_mb, start_up_ms), result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=[STROP, ONNX_RUNTIME])
    parser.add_argument("workload", choices=list(WORKLOADS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0)
    parser.add_argument("--more-tokens", type=int, default=0)
    parser.add_argument("--result", type=Path, help="where to save the numbers to check")
    options = parser.parse_args()

    workload, runtime = WORKLOADS[options.workload], Runtime(options.runtime, options.threads)
    job = workload.job(workload.find())
    figures, result = measure(job, runtime, options.seconds, options.more_tokens)
    if options.result:
        np.save(options.result, result)
    print(json.dumps(asdict(figures)))


if __name__ == "__main__":
    main()

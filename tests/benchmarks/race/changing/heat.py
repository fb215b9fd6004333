"""One measurement of one runtime on changing sizes, in a process of its own. Prints JSON."""

import argparse
import ctypes
import json
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from tests.benchmarks.race.changing.checks import check_outputs
from tests.benchmarks.race.changing.workloads import MEMORY_SIZES, WORKLOADS, Size, Workload
from tests.benchmarks.race.heat import memory_mb, time_runs
from tests.benchmarks.race.runners import ONNX_RUNTIME, RUNNERS, STROP, Arrays, onnxruntime_session

NEW, REPEATED, ONE_CLONE, TWO_CLONES, MEMORY = "new", "repeated", "1-clone", "2-clones", "memory"
START_UP = "start-up"
CLONES = {ONE_CLONE: 1, TWO_CLONES: 2}
REPEATS = 3

Call = Callable[[Arrays], Arrays]
# A measurement's figure, and the outputs at the checked sizes.
Measured = tuple[float, dict[Size, Arrays]]


def open_model(runtime: str, path: Path) -> Call:
    module = RUNNERS[runtime].load_module()
    if runtime == STROP:
        model = module.load(path, threads=1)
        return lambda inputs: model(*inputs)
    session = onnxruntime_session(module, path, 1)
    names = [port.name for port in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def open_clones(runtime: str, path: Path, count: int) -> list[Call]:
    """The peer's threads share a session. Its gain shows what the second core is worth."""
    if runtime != STROP:
        return [open_model(runtime, path)] * count
    model = RUNNERS[STROP].load_module().load(path, threads=1)

    def clone() -> Call:
        own = model.clone()
        return lambda inputs: own(*inputs)

    return [clone() for _ in range(count)]


def time_calls(
    call: Call, workload: Workload, times: int
) -> tuple[list[float], dict[Size, Arrays]]:
    """Calls each size so many times in a row. Returns the mean ms of the first calls, and so on."""
    first, *sizes = workload.timed_sizes()
    feeds = {size: workload.inputs(size) for size in sizes}
    checked = workload.checked_sizes()
    seconds, kept = [0.0] * times, {}
    call(workload.inputs(first))
    for size, inputs in feeds.items():
        for turn in range(times):
            start = time.perf_counter()
            outputs = call(inputs)
            seconds[turn] += time.perf_counter() - start
            if turn == 0 and size in checked:
                kept[size] = outputs
            del outputs  # Freed between calls, and not during the next one.
    return [total * 1000 / len(sizes) for total in seconds], kept


def time_new(call: Call, workload: Workload) -> Measured:
    """The mean ms of a call."""
    (new,), kept = time_calls(call, workload, 1)
    return new, kept


def time_repeated(call: Call, workload: Workload) -> Measured:
    """The time of calls with a new size, over that of the same calls made again at once."""
    (new, again), kept = time_calls(call, workload, 2)
    return new / again, kept


def time_start_up(runtime: str, path: Path, workload: Workload) -> Measured:
    """The ms from opening the file to the first result, less those of the same call made again."""
    inputs = workload.inputs(workload.timed_sizes()[0])
    RUNNERS[runtime].load_module()
    path.read_bytes()  # Warms the page cache.
    start = time.perf_counter()
    call = open_model(runtime, path)
    call(inputs)
    first_ms = (time.perf_counter() - start) * 1000
    again_ms = median(time_runs(lambda: call(inputs), 0, REPEATS))
    outputs = {size: call(workload.inputs(size)) for size in workload.checked_sizes()}
    return first_ms - again_ms, outputs


def split_evenly(sizes: list[Size], count: int) -> list[list[Size]]:
    """Into shares of about equal work, so that threads finish together. Each keeps the order."""
    shares: list[list[Size]] = [[] for _ in range(count)]
    for size in sorted(sizes, key=math.prod, reverse=True):
        min(shares, key=lambda share: sum(map(math.prod, share))).append(size)
    return [sorted(share, key=sizes.index) for share in shares]


def time_clones(calls: list[Call], workload: Workload) -> Measured:
    """Calls per second, on a thread for each clone. Clones share plans, so they share no size."""
    first, *sizes = workload.timed_sizes()
    feeds = {size: workload.inputs(size) for size in sizes}
    shares, checked = split_evenly(sizes, len(calls)), workload.checked_sizes()
    kept = {}

    def work(call: Call, share: list[Size]) -> None:
        for size in share:
            outputs = call(feeds[size])
            if size in checked:
                kept[size] = outputs

    for call in calls:
        call(workload.inputs(first))
    with ThreadPoolExecutor(len(calls)) as pool:
        start = time.perf_counter()
        list(pool.map(work, calls, shares))
        seconds = time.perf_counter() - start
    return len(sizes) / seconds, kept


def measure_memory(runtime: str, path: Path, workload: Workload, count: int) -> Measured:
    """The growth of private memory in MB, over this process when it had imported only NumPy."""
    sizes = workload.memory_sizes(count)
    ctypes.CDLL(None).malloc_trim(0)
    _, before = memory_mb()
    call = open_model(runtime, path)
    for size in sizes:
        call(workload.inputs(size))
    _, after = memory_mb()
    return after - before, {size: call(workload.inputs(size)) for size in workload.checked_sizes()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=[STROP, ONNX_RUNTIME])
    parser.add_argument("measure", choices=[NEW, REPEATED, *CLONES, MEMORY, START_UP])
    parser.add_argument("workload", choices=list(WORKLOADS))
    parser.add_argument("model", type=Path)
    parser.add_argument("expected", type=Path, help="the folder of expected outputs")
    parser.add_argument("memory_sizes", type=int, nargs="?", default=MEMORY_SIZES)
    options = parser.parse_args()
    runtime, model, workload = options.runtime, options.model, WORKLOADS[options.workload]

    if options.measure == MEMORY:
        figure, outputs = measure_memory(runtime, model, workload, options.memory_sizes)
    elif options.measure == START_UP:
        figure, outputs = time_start_up(runtime, model, workload)
    elif options.measure in CLONES:
        clones = open_clones(runtime, model, CLONES[options.measure])
        figure, outputs = time_clones(clones, workload)
    else:
        timer = time_new if options.measure == NEW else time_repeated
        figure, outputs = timer(open_model(runtime, model), workload)
    check_outputs(options.expected, workload, outputs)
    print(json.dumps(figure))


if __name__ == "__main__":
    main()

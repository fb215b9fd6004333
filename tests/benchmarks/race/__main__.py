"""Races Strop against its peers. docs/performance.md has the method."""

import argparse
import json
import os
import re
import sys
from collections.abc import Collection
from importlib.metadata import version
from itertools import product
from pathlib import Path

from tests.benchmarks.race.changing.models import find_model
from tests.benchmarks.race.changing.rounds import race_changing
from tests.benchmarks.race.changing.workloads import MEMORY_SIZES, WORKLOADS
from tests.benchmarks.race.decoders.rounds import find_decoders, race_decoder
from tests.benchmarks.race.field import Entry, large_models, published_cases
from tests.benchmarks.race.heat import Heat
from tests.benchmarks.race.loops import loop_models
from tests.benchmarks.race.process import ROOT, run_module
from tests.benchmarks.race.report import save_chart, to_json, to_markdown
from tests.benchmarks.race.results import Figures, Results, Row, latency
from tests.benchmarks.race.runners import (
    IN_BF16,
    IN_F16,
    LITERT,
    ONNX_RUNTIME,
    OPENVINO_BF16,
    PEERS,
    RUNNERS,
    STROP,
    TUNED,
    TUNED_MAPPED,
)
from tests.benchmarks.race.tables import ratio
from tests.support.program import Strop

SCRATCH = ROOT / ".cache/race"
FIXED, CHANGING, LOOPS, DECODERS = "fixed", "changing", "loops", "decoders"
PEERS_OF_CLASS = {
    FIXED: list(PEERS),
    CHANGING: [ONNX_RUNTIME],
    LOOPS: [LITERT],
    DECODERS: [ONNX_RUNTIME],
}


def default_runtimes(cpu_flags: Collection[str]) -> list[str]:
    """The narrow types race where the CPU computes in them."""
    narrow = [IN_F16] * ("asimdhp" in cpu_flags)
    narrow += [IN_BF16, OPENVINO_BF16] * ("avx512_bf16" in cpu_flags)
    return [STROP, TUNED, *PEERS, *narrow]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev race", description=__doc__)
    add = parser.add_argument
    add(
        "--classes",
        nargs="+",
        choices=list(PEERS_OF_CLASS),
        default=list(PEERS_OF_CLASS),
        help="fixed sizes, changing sizes, WHILE loops, and speech and language models",
    )
    add("--only", default="", metavar="REGEX", help="the models whose names match")
    add(
        "--runtimes",
        nargs="+",
        choices=list(RUNNERS),
        default=default_runtimes(Path("/proc/cpuinfo").read_text().split()),
        metavar="NAME",
        help="for fixed sizes",
    )
    add(
        "--threads",
        nargs="+",
        type=int,
        default=[1, 2],
        metavar="N",
        help="for fixed sizes and decoders",
    )
    add("--rounds", type=int, default=3, help="processes per runtime and model")
    add("--seconds", type=float, default=0.5, help="of timed runs per process")
    add(
        "--memory-sizes",
        type=int,
        default=MEMORY_SIZES,
        metavar="N",
        help="how many changing sizes run before memory is measured",
    )
    add(
        "--more-tokens",
        type=int,
        default=2000,
        metavar="N",
        help="over which a decoder's growth in memory is measured; 0 skips that",
    )
    add("--tuning-seconds", type=float, default=60, help="the tuner's budget per model")
    add("--output", type=Path, default=ROOT / "build/race", metavar="DIR")
    add("--program", type=Path, default=ROOT / "build/release/bin/strop", metavar="FILE")
    return parser.parse_args()


def installed(runtimes: list[str]) -> list[str]:
    theirs = (name for name in runtimes if not RUNNERS[name].is_ours)
    missing = [name for name in theirs if not RUNNERS[name].is_installed()]
    for name in missing:
        print(f"{name} is left out: {RUNNERS[name].package} is not installed", file=sys.stderr)
    return [name for name in runtimes if name not in missing]


def input_files(entry: Entry) -> list[Path]:
    return sorted(entry.case.glob("input_*.npy"), key=lambda path: int(path.stem.split("_")[1]))


def describe_machine(strop: Strop, classes: list[str]) -> str:
    demo = ROOT / "apps/examples/demo"
    profile = strop.json("profile", demo / "model.onnx", demo / "t_shirt.png", "--threads", 1)
    cpu, peak = profile["machine"]["cpu"], profile["machine"]["peak_gflops"]
    names = [name for name in PEERS if any(name in PEERS_OF_CLASS[each] for each in classes)]
    names = [name for name in names if PEERS[name].is_installed()]
    peers = ", ".join(f"{name} {version(PEERS[name].package)}" for name in names)
    cores = len(os.sched_getaffinity(0))
    return f"{cpu}, {cores} cores, measured FMA peak {peak:.0f} GFLOP/s per core. {peers}."


def describe_method(options: argparse.Namespace) -> str:
    timing = f" of {options.seconds:g} s" if {FIXED, LOOPS, DECODERS} & {*options.classes} else ""
    tuning = f"; tuning for at most {options.tuning_seconds:g} s per model"
    return f"{options.rounds} rounds{timing}{tuning * (FIXED in options.classes)}."


def tuned_file(entry: Entry, threads: int, options: argparse.Namespace) -> Path:
    path: Path = options.output / "tuned.strop"
    arguments = [entry.files[0], *input_files(entry), "-o", path, "--threads", threads]
    Strop(options.program).succeeds(
        "convert", *arguments, "--tune", "--budget", options.tuning_seconds
    )
    return path


def run_heat(runtime: str, model: Path, entry: Entry, threads: int, seconds: float) -> Heat | str:
    """Returns the reason if there is no result."""
    model.read_bytes()  # Warms the page cache.
    done = run_module("tests.benchmarks.race.heat", runtime, model, entry.case, threads, seconds)
    if done.returncode == 0:
        return Heat(**json.loads(done.stdout.splitlines()[-1]))
    is_wrong = done.stderr.rstrip().endswith(" is wrong")
    # Not every model can take a narrow type.
    if RUNNERS[runtime].is_ours and not (is_wrong and RUNNERS[runtime].rounding):
        raise SystemExit(f"{runtime} failed on {entry.name}: {done.stderr}")
    return "wrong" if is_wrong else "fails"


def race(entry: Entry, runtimes: list[str], threads: int, options: argparse.Namespace) -> Row:
    files = [*entry.files]
    if TUNED in runtimes or TUNED_MAPPED in runtimes:
        files.append(tuned_file(entry, threads, options))
    lanes = [
        (runtime, file)
        for runtime in runtimes
        for file in files
        if file.suffix in RUNNERS[runtime].suffixes
        and not (entry.quantized and RUNNERS[runtime].rounding)
    ]
    row = Row(entry.name, threads, entry.quantized)
    heats: dict[str, list[Heat]] = {runtime: [] for runtime, _ in lanes}
    for _ in range(options.rounds):
        for runtime, file in lanes:
            if runtime in row.failures:
                continue
            heat = run_heat(runtime, file, entry, threads, options.seconds)
            if isinstance(heat, str):
                row.failures[runtime] = heat
            else:
                heats[runtime].append(heat)
        lanes.reverse()
    row.figures = {name: Figures.of(own) for name, own in heats.items() if name not in row.failures}
    return row


def main() -> None:
    options = parse_options()
    options.output.mkdir(parents=True, exist_ok=True)

    def wanted(name: str) -> bool:
        return re.search(options.only, name) is not None

    shared = Path(os.environ.get("STROP_SHARED", ROOT.parent / "shared"))
    fixed, changing, loops = [], {}, []
    if FIXED in options.classes:
        options.runtimes = installed(options.runtimes)
        fixed = [entry for entry in published_cases(shared) if wanted(entry.name)]
        fixed += large_models(SCRATCH, wanted)
    if CHANGING in options.classes:
        names = filter(wanted, WORKLOADS)
        changing = {name: model for name in names if (model := find_model(name, shared))}
    if LOOPS in options.classes:
        loops = loop_models(shared, SCRATCH, wanted)
    decoders = find_decoders(wanted) if DECODERS in options.classes else []
    if not (fixed or changing or loops or decoders):
        raise SystemExit(f"no model's name matches {options.only!r}")
    machine = describe_machine(Strop(options.program), options.classes)
    results = Results(machine, describe_method(options))

    def record(what: str, *speeds: float | None) -> None:
        (options.output / "results.json").write_text(to_json(results))
        (options.output / "results.md").write_text(to_markdown(results))
        print(f"{what}: speed {' / '.join(map(ratio, speeds))}", file=sys.stderr)

    for threads in options.threads:
        for entry in fixed:
            row = race(entry, options.runtimes, threads, options)
            results.rows.append(row)
            speeds = (row.lead(each, latency) for each in (STROP, TUNED))
            record(f"{entry.name}, threads {threads}", *speeds)
    if fixed:
        save_chart(results, options.output / "race.svg")
    for name, model in changing.items():
        results.changing.append(
            race_changing(name, model, SCRATCH / CHANGING, options.rounds, options.memory_sizes)
        )
        record(f"{name}, changing sizes", results.changing[-1].speed())
    for entry in loops:
        results.loops.append(race(entry, [STROP, LITERT], 1, options))
        record(entry.name, results.loops[-1].lead(STROP, latency))
    for name, threads in product(decoders, options.threads):
        more_tokens = options.more_tokens if threads == options.threads[0] else 0
        results.decoders.append(
            race_decoder(name, threads, options.rounds, options.seconds, more_tokens)
        )
        record(f"{name}, threads {threads}", *results.decoders[-1].speeds().values())
    print(to_markdown(results))


if __name__ == "__main__":
    main()

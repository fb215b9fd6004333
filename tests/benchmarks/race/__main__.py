"""Races Strop against its peers. docs/performance.md has the method."""

import argparse
import json
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from tests.benchmarks.race.field import Entry, large_models, published_cases
from tests.benchmarks.race.heat import Heat
from tests.benchmarks.race.report import latency, ratio, save_chart, to_markdown
from tests.benchmarks.race.results import Figures, Results, Row
from tests.benchmarks.race.runners import PEERS, RUNNERS, STROP, TUNED, TUNED_MAPPED
from tests.support.program import TIMEOUT_SECONDS, Strop

ROOT = Path(__file__).resolve().parents[3]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev race", description=__doc__)
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help="the models whose names match")
    add(
        "--runtimes",
        nargs="+",
        choices=list(RUNNERS),
        default=[STROP, TUNED, *PEERS],
        metavar="NAME",
    )
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N")
    add("--rounds", type=int, default=3, help="processes per runtime and model")
    add("--seconds", type=float, default=0.5, help="of timed runs per process")
    add("--tuning-seconds", type=float, default=60, help="the tuner's budget per model")
    add("--output", type=Path, default=ROOT / "build/race", metavar="DIR")
    add("--program", type=Path, default=ROOT / "build/release/bin/strop", metavar="FILE")
    return parser.parse_args()


def input_files(entry: Entry) -> list[Path]:
    return sorted(entry.case.glob("input_*.npy"), key=lambda path: int(path.stem.split("_")[1]))


def describe_machine(strop: Strop, entry: Entry) -> str:
    profile = strop.json("profile", entry.files[0], *input_files(entry), "--threads", 1)
    cpu, peak = profile["machine"]["cpu"], profile["machine"]["peak_gflops"]
    peers = ", ".join(f"{name} {version(peer.package)}" for name, peer in PEERS.items())
    cores = len(os.sched_getaffinity(0))
    return f"{cpu}, {cores} cores, measured FMA peak {peak:.0f} GFLOP/s per core. {peers}."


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
    arguments = [runtime, str(model), str(entry.case), str(threads), str(seconds)]
    done = subprocess.run(
        [sys.executable, "-m", "tests.benchmarks.race.heat", *arguments],
        # NumPy's own threads would otherwise spin through the first result.
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    if done.returncode == 0:
        return Heat(**json.loads(done.stdout.splitlines()[-1]))
    if runtime not in PEERS:
        raise SystemExit(f"{runtime} failed on {entry.name}: {done.stderr}")
    return "wrong" if done.stderr.rstrip().endswith(" is wrong") else "fails"


def race(entry: Entry, threads: int, options: argparse.Namespace) -> Row:
    files = [*entry.files]
    if TUNED in options.runtimes or TUNED_MAPPED in options.runtimes:
        files.append(tuned_file(entry, threads, options))
    lanes = [
        (runtime, file)
        for runtime in options.runtimes
        for file in files
        if file.suffix in RUNNERS[runtime].suffixes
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
    entries = [entry for entry in published_cases(shared) if wanted(entry.name)]
    entries += large_models(ROOT / ".cache/race", wanted)
    if not entries:
        raise SystemExit(f"no model's name matches {options.only!r}")
    results = Results(
        describe_machine(Strop(options.program), entries[0]),
        f"{options.rounds} rounds of {options.seconds:g} s;"
        f" tuning for at most {options.tuning_seconds:g} s per model.",
    )
    for threads in options.threads:
        for entry in entries:
            row = race(entry, threads, options)
            results.rows.append(row)
            results.save(options.output / "results.json")
            speeds = " / ".join(ratio(row.lead(each, latency)) for each in (STROP, TUNED))
            print(f"{entry.name}, threads {threads}: speed {speeds}", file=sys.stderr)
    text = to_markdown(results)
    (options.output / "results.md").write_text(text)
    save_chart(results, options.output / "race.svg")
    print(text)


if __name__ == "__main__":
    main()

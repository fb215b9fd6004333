"""Times the apps' whole jobs, on their own runtimes and under `strop exec`."""

import argparse
import contextlib
import ctypes
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from tests.apps.catalog import APPS, OFFLINE, ROOT, App

PR_SET_CHILD_SUBREAPER = 36


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds_of(command: Sequence[str]) -> tuple[float, float]:
    """The processor time of the command and all that it starts, and the time that it took."""
    used, start = children_seconds(), time.perf_counter()
    subprocess.run(command, cwd=ROOT, env=os.environ | OFFLINE, check=True, capture_output=True)
    elapsed = time.perf_counter() - start
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    return children_seconds() - used, elapsed


def race(app: App, strop: Path, shared: Path, rounds: int) -> list[list[float]]:
    """The medians of `seconds_of`, for the peer and for Strop."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "inputs")
        folder.mkdir()
        app.make_inputs(folder, shared)
        own = app.command(folder, Path(scratch, "results.npz"))
        commands = [own, [str(strop), "exec", "--", *own]]
        # The first round fills the system's and Python's caches.
        _, *timed = ([seconds_of(command) for command in commands] for _ in range(rounds + 1))
    return [
        [statistics.median(kind) for kind in zip(*runs, strict=True)]
        for runs in zip(*timed, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="parts of jobs' names; by default all")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    strop = Path(os.environ.get("STROP_PROGRAM", ROOT / "build/release/bin/strop")).resolve()
    shared = Path(os.environ.get("STROP_SHARED", ROOT.parent / "shared")).resolve()
    # Workers that outlive their parent are then ours to wait for, so their time counts.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    print("| job | peer, processor s | Strop, processor s | times less | times less elapsed |")
    print("|---|---|---|---|---|")
    ratios = []
    for app in APPS:
        if arguments.jobs and not any(part in app.job for part in arguments.jobs):
            continue
        peer, own = race(app, strop, shared, arguments.rounds)
        ratios.append([theirs / ours for theirs, ours in zip(peer, own, strict=True)])
        cells = " | ".join(f"{number:.2f}" for number in (peer[0], own[0], *ratios[-1]))
        print(f"| {app.job} | {cells} |", flush=True)
    means = (f"{statistics.geometric_mean(kind):.2f}" for kind in zip(*ratios, strict=True))
    print(f"| geometric mean | | | {' | '.join(means)} |")


if __name__ == "__main__":
    main()

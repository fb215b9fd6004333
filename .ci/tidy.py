"""Runs clang-tidy for `./dev lint`, over one unity file per folder and set of compiler flags.

Most of the time for one source file goes into abseil's, Eigen's and GoogleTest's headers, which a
unity file parses once. In return, names in anonymous namespaces must be unique within a folder.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GCC_ONLY_FLAGS = (
    "-fno-keep-inline-dllexport",
    "-fno-schedule-insns",
    "-fvect-cost-model",
    "-Wno-maybe-uninit",
    "-Wno-restrict",
    "-Wno-stringop",
)


@dataclass
class Batch:
    folder: Path
    compiler: str
    flags: list[str]
    sources: set[Path] = field(default_factory=set)


def is_wanted(source: Path, paths: list[Path]) -> bool:
    """A header is linted through the sources of its folder."""
    return any(
        source.is_relative_to(path) or (path.suffix == ".h" and source.parent == path.parent)
        for path in paths
    )


def find_batches(builds: list[Path], paths: list[Path]) -> list[Batch]:
    """A file that several builds compile alike is in one batch only."""
    batches: dict[tuple[Path, tuple[str, ...]], Batch] = {}
    for build in builds:
        for entry in json.loads((build / "compile_commands.json").read_text()):
            source = Path(entry["file"]).resolve()
            if not is_wanted(source, paths):
                continue
            compiler, *words = shlex.split(entry["command"])
            flags = [
                word.replace(entry["directory"], str(builds[0]))
                for word in words[: words.index("-o")]
                if not word.startswith(GCC_ONLY_FLAGS)
            ]
            batch = Batch(source.parent, compiler, flags)
            batches.setdefault((source.parent, tuple(flags)), batch).sources.add(source)
    return sorted(batches.values(), key=lambda batch: -len(batch.sources))


def generate_headers(build: Path) -> None:
    # The web port's commands are written without CMake.
    if not (build / "build.ninja").exists():
        return
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "targets", "all"], text=True)
    targets = [line.partition(": ")[0] for line in listing.splitlines()]
    if headers := [target for target in targets if target.startswith("generated/")]:
        subprocess.run(["ninja", "-C", build, *headers], check=True, stdout=subprocess.DEVNULL)


def openmp_flags(batch: Batch) -> list[str]:
    """Clang has no omp.h here, and reads GCC's once one attribute has lost its argument."""
    if "-fopenmp" not in batch.flags:
        return []
    folder = subprocess.check_output([batch.compiler, "-print-file-name=include"], text=True)
    return ["-idirafter", folder.strip(), "-D__malloc__(deallocator)=__malloc__"]


def lint(program: str, batch: Batch, unity: Path) -> bool:
    sources = sorted(batch.sources)
    unity = unity.with_suffix(sources[0].suffix)
    unity.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in sources))
    options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
    flags = [*batch.flags, *openmp_flags(batch), "-Wno-error"]
    triple = subprocess.check_output([batch.compiler, "-dumpmachine"], text=True)
    flags.append(f"--target={triple.strip()}")
    start = time.monotonic()
    done = subprocess.run(
        [program, *options, unity, "--", *flags], capture_output=True, text=True, check=False
    )
    passed = done.returncode == 0
    report = "" if passed else done.stdout + done.stderr
    print(
        f"{report}{'ok  ' if passed else 'FAIL'} clang-tidy {batch.folder.relative_to(ROOT)}"
        f" ({len(sources)} files, {time.monotonic() - start:.0f} s)",
        flush=True,
    )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", required=True)
    parser.add_argument("--presets", nargs="+", required=True, help="set up in build/lint-PRESET")
    parser.add_argument("--rest-from", nargs="+", required=True, help="for the files they lack")
    parser.add_argument("paths", nargs="+", type=Path)
    options = parser.parse_args()
    builds = [ROOT / f"build/lint-{preset}" for preset in options.presets]
    paths = [path.resolve() for path in options.paths]
    batches = find_batches(builds, paths)

    compiled = {source for batch in batches for source in batch.sources}
    named = {file for path in paths for file in (path, *path.rglob("*")) if file.suffix == ".cc"}
    for preset in options.rest_from:
        build = ROOT / f"build/lint-{preset}"
        rest = find_batches([build], sorted(named - compiled))
        if rest:
            generate_headers(build)
        batches += rest
        compiled |= {source for batch in rest for source in batch.sources}
    left_out = sorted(named - compiled)
    for source in left_out:
        print(f"FAIL no preset compiles {source.relative_to(ROOT)}")

    generate_headers(builds[0])
    scratch = builds[0] / "tidy"
    scratch.mkdir(exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = [
            pool.submit(lint, options.program, batch, scratch / f"batch_{i}")
            for i, batch in enumerate(batches)
        ]
    return 0 if all(run.result() for run in runs) and not left_out else 1


if __name__ == "__main__":
    sys.exit(main())

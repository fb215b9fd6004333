"""Parses each C++ file by itself, for `./dev lint`.

In a unity build a file may lean on the includes of its neighbours. Nearly all the time for one file
goes into the same outside headers, so those are precompiled, and a file may lean on them.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tidy import ROOT, Batch, find_batches, generate_headers

ABSEIL = ["container/inlined_vector", "functional/function_ref", "status/statusor", "types/span"]
COMMON = ["cmath", "functional", "map", "memory", "mutex", *(f"absl/{x}.h" for x in ABSEIL)]
PRECOMPILED = {"sources": COMMON, "tests": [*COMMON, "random", "gmock/gmock.h"]}
# GCC takes a precompiled header only under the flags that it was made with. These come last.
SHARED_FLAGS = ["-std=c++20", "-O0", "-fPIC", "-w"]


def precompile(compiler: str, header: Path, includes: list[str]) -> None:
    header.write_text("".join(f"#include <{name}>\n" for name in includes))
    subprocess.run([compiler, *SHARED_FLAGS, header], check=True)


def parses(batch: Batch, source: Path, build: Path) -> bool:
    words = [batch.compiler, *(flag for flag in batch.flags if flag != "-DNDEBUG")]
    header = build / ("tests.h" if source.is_relative_to(ROOT / "tests") else "sources.h")
    arguments = [*words, *SHARED_FLAGS, "-fsyntax-only", "-include", str(header), str(source)]
    return subprocess.run(arguments, cwd=build, check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="configured without unity files")
    parser.add_argument("paths", nargs="+", type=Path)
    options = parser.parse_args()
    build, paths = options.build.resolve(), [path.resolve() for path in options.paths]
    batches = find_batches([build], paths)
    sources = [(batch, s) for batch in batches for s in sorted(batch.sources) if s.suffix == ".cc"]
    if not sources:
        return 0
    generate_headers(build)
    for name, includes in PRECOMPILED.items():
        precompile(sources[0][0].compiler, build / f"{name}.h", includes)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = [pool.submit(parses, batch, source, build) for batch, source in sources]
    return 0 if all(run.result() for run in runs) else 1


if __name__ == "__main__":
    sys.exit(main())

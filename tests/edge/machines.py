"""The CPUs that the run-only builds are tested on, and the cases that they run."""

import json
import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tests.support.build_folder import output_of
from tests.support.program import TIMEOUT_SECONDS

ROOT = Path(__file__).resolve().parents[2]
# Every case and more samples, which take too long for each change.
THOROUGH = os.environ.get("STROP_TEST_THOROUGHLY") == "1"
TRIPLES = {"aarch64": "aarch64-linux-gnu", "armhf": "arm-linux-gnueabihf"}

Arrays = list[NDArray[Any]]


@dataclass(frozen=True)
class Machine:
    # The folder under build/.
    build: str
    emulator: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        """Where bin/ and lib/ are."""
        build = ROOT / "build" / self.build
        return build / "dist" if (build / "dist").is_dir() else build

    def execute(self, *command: object, **environment: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.emulator, *map(str, command)],
            env=os.environ | {name: str(value) for name, value in environment.items()},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )

    def runner(self, *args: object, status: int = 0) -> str:
        """Calls strop-run. Returns standard output, or standard error if it is meant to fail."""
        done = self.execute(self.folder / "bin/strop-run", *args)
        assert done.returncode == status, f"exit status {done.returncode}: {done.stderr}"
        return done.stderr if status else done.stdout

    @property
    def library(self) -> Path:
        return self.folder / "lib/libstrop_run.so"

    def run_app(
        self, source: str, scratch: Path, *args: object
    ) -> subprocess.CompletedProcess[str]:
        """Compiles a C file of tests/edge/app against the library, and runs it."""
        triple = TRIPLES.get(self.build.partition("-")[0])
        headers = self.folder / "include" if triple else ROOT / "runtime/include"
        libraries, app = self.library.parent, scratch / "app"
        flags = [f"-I{headers}", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lstrop_run"]
        compiler = f"{triple}-gcc" if triple else "cc"
        output_of(compiler, ROOT / "tests/edge/app" / source, *flags, "-o", app)
        done = self.execute(app, *args, QEMU_LD_PREFIX=f"/usr/{triple}")
        assert done.returncode == 0, done.stderr
        return done

    def packed_while_loading(self, model: Path, inputs: Iterable[Path] = ()) -> int:
        once = ["--warm-up-runs=0", "--runs=1"]
        report = json.loads(self.runner(model, *inputs, "--bench", *once, "--json"))
        return int(report["packed_while_loading"])

    def run_model(
        self, model: Path, inputs: Iterable[Path], scratch: Path, *flags: object
    ) -> Arrays:
        self.runner(model, *inputs, "--output-dir", scratch, *flags)
        return [np.load(file) for file in numbered(scratch, "output")]


HOST = Machine("run-only")
ARM = {
    "cortex-a53": Machine("aarch64", ("qemu-aarch64", "-cpu", "cortex-a53")),
    # It has the dot product and f16.
    "cortex-a76": Machine("aarch64", ("qemu-aarch64", "-cpu", "cortex-a76")),
    # It also has i8mm and bf16. Strop uses neither SVE nor pointer authentication, which are slow.
    "max": Machine("aarch64", ("qemu-aarch64", "-cpu", "max,sve=off,sme=off,pauth=off")),
    "cortex-a7": Machine("armhf", ("qemu-arm", "-cpu", "cortex-a7")),
}
MACHINES = {"host": HOST, **ARM}


def declared_functions() -> set[str]:
    header = (ROOT / "runtime/include/strop/strop.h").read_text()
    return set(re.findall(r"^STROP_API [^(]*\b(strop_\w+)\(", header, re.MULTILINE))


def exported_symbols(library: Path) -> set[str]:
    return set(output_of("nm", "--dynamic", "--defined-only", "-j", library).split())


def numbered(folder: Path, stem: str) -> list[Path]:
    return [folder / f"{stem}_{i}.npy" for i in range(len(list(folder.glob(f"{stem}_*.npy"))))]


@dataclass(frozen=True)
class Case:
    folder: Path

    @property
    def model(self) -> Path:
        return next(self.folder.glob("model.*"))

    @property
    def inputs(self) -> list[Path]:
        return numbered(self.folder, "input")

    def check(self, outputs: Arrays) -> None:
        """Applies the case's own tolerances."""
        rules = json.loads((self.folder / "case.json").read_text())["outputs"]
        for actual, file, rule in zip(outputs, numbered(self.folder, "output"), rules, strict=True):
            expected = np.load(file)
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), file
            error = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
            wrong = np.count_nonzero(~(error <= rule["atol"]))
            assert wrong <= rule["outliers"] * expected.size, f"{file}: off by up to {error.max()}"


def cases_or_all(spread: list[str]) -> list[str]:
    shared = Path(os.environ.get("STROP_SHARED", ROOT.parent / "shared"))
    every = sorted(file.parent.name for file in shared.glob("cases/*/case.json"))
    return every if THOROUGH and every else spread

"""Builds C programs against TensorFlow Lite's own headers and library, and runs them on either."""

import subprocess
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tests.support.build_folder import output_of
from tests.support.program import TIMEOUT_SECONDS, Strop

HERE = Path(__file__).resolve().parent
# Where toolchains/fetch.sh puts them.
HEADERS = HERE.parents[2] / ".cache/tflite-headers/usr/include"
LIBRARY = "libtensorflowlite_c.so"


def wake_word_package() -> Path | None:
    """pymicro-wakeword carries a build of the real library, and models for it."""
    spec = find_spec("pymicro_wakeword")
    return Path(spec.origin).parent if spec and spec.origin else None


def real_library() -> Path | None:
    package = wake_word_package()
    return package and package / "lib" / LIBRARY


def own_library(strop: Strop) -> Path:
    return strop.path.parent.parent / "lib/strop" / LIBRARY


@dataclass(frozen=True)
class Transcript:
    lines: list[str]
    errors: str


@dataclass(frozen=True)
class Client:
    """A program that finds the real library through its RPATH, which comes before any search."""

    program: Path
    real: Path
    strop: Strop

    @classmethod
    def build(cls, source: str, folder: Path, real: Path, strop: Strop) -> "Client":
        program = folder / Path(source).stem
        output_of(
            *("cc", "-std=c11", "-Wall", "-Werror", "-pthread", "-isystem", HEADERS),
            *(HERE / source, real, "-o", program),
            f"-Wl,-z,now,--disable-new-dtags,-rpath,{real.parent}",
        )
        return cls(program, real, strop)

    def on_litert(self, *args: object) -> Transcript:
        return self._run([], args, self.real)

    def on_strop(self, *args: object, verbose: bool = False) -> Transcript:
        flags = ["--verbose"] if verbose else []
        return self._run([self.strop.path, "exec", *flags, "--"], args, own_library(self.strop))

    def _run(self, launcher: list[object], args: tuple[object, ...], library: Path) -> Transcript:
        command = [str(word) for word in (*launcher, self.program, *args)]
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
        )
        assert done.returncode == 0, f"exit status {done.returncode}: {done.stderr}"
        lines = done.stdout.splitlines()
        mapped = {line for line in lines if line.startswith("mapped ")}
        assert mapped == {f"mapped {library.resolve()}"}
        return Transcript([line for line in lines if line not in mapped], done.stderr)

"""Runs the Windows build under Wine, in a prefix of its own."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from tests.edge.machines import ROOT, Arrays, numbered
from tests.support.program import TIMEOUT_SECONDS

DIST = ROOT / "build/windows/dist"


def windows_path(path: Path) -> str:
    """Wine shows the host's files as drive Z."""
    return "Z:" + str(path).replace("/", "\\")


@dataclass(frozen=True)
class Program:
    """A Path among its arguments is passed with a drive letter and backslashes."""

    words: tuple[object, ...]
    environment: Mapping[str, str]

    def with_words(self, *words: object) -> Self:
        return replace(self, words=(*self.words, *words))

    def with_variables(self, **variables: str) -> Self:
        return replace(self, environment={**self.environment, **variables})

    def command(self, *args: object) -> list[str]:
        words = [*self.words, *args]
        return ["wine", *(windows_path(w) if isinstance(w, Path) else str(w) for w in words)]

    def __call__(self, *args: object, **options: object) -> subprocess.CompletedProcess[bytes]:
        """Returns the finished process, whatever its status. Options go to subprocess.run."""
        settings: dict[str, Any] = {"capture_output": True, "timeout": TIMEOUT_SECONDS, **options}
        return subprocess.run(self.command(*args), env=self.environment, check=False, **settings)

    def succeeds(self, *args: object, **options: object) -> str:
        """Returns standard output, with its line endings as they are."""
        done = self(*args, **options)
        assert done.returncode == 0, f"exit status {done.returncode}: {done.stderr.decode()}"
        return done.stdout.decode()

    def fails(self, *args: object, status: int = 1, **options: object) -> str:
        """Returns standard error."""
        done = self(*args, **options)
        assert done.returncode == status, f"exit status {done.returncode}: {done.stderr.decode()}"
        return done.stderr.decode()

    def run_model(
        self, model: Path, inputs: Iterable[Path], scratch: Path, *flags: object
    ) -> Arrays:
        self.succeeds(model, *inputs, "--output-dir", scratch, *flags)
        return [np.load(file) for file in numbered(scratch, "output")]


@contextmanager
def wine_in(prefix: Path) -> Iterator[Program]:
    """Sets up an empty folder as a prefix, and in the end stops its programs and deletes it."""
    environment = {name: value for name, value in os.environ.items() if name != "DISPLAY"} | {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        # No .NET, browser or menu entries. And no debugger, which would wait after a crash.
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
        # Wine reads the host's file names in this encoding. Windows programs get code page 1252.
        "LC_ALL": "C.UTF-8",
    }

    def control(*command: str) -> None:
        # Wine's services would keep a pipe open.
        subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=TIMEOUT_SECONDS,
            check=True,
        )

    control("wineserver", "--persistent")
    try:
        control("wine", "wineboot", "--init")
        yield Program((), environment)
    finally:
        control("wineserver", "--kill")
        shutil.rmtree(prefix)

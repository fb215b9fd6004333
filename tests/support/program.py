"""Runs the `strop` command line, for tests and benchmarks."""

import json
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Only there to end a hang.
TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Strop:
    """Arguments may be text, paths or numbers."""

    path: Path

    def __call__(self, *args: object, **options: object) -> subprocess.CompletedProcess[str]:
        """Returns the finished process, whatever its status. Options go to subprocess.run."""
        settings: dict[str, Any] = {
            "capture_output": True,
            "text": True,
            "timeout": TIMEOUT_SECONDS,
        }
        settings.update(options)
        return subprocess.run([self.path, *map(str, args)], check=False, **settings)

    def succeeds(self, *args: object) -> str:
        """Returns standard output."""
        done = self(*args)
        assert done.returncode == 0, f"exit status {done.returncode}: {done.stderr}"
        return done.stdout

    def fails(self, *args: object, status: int = 1) -> str:
        """Returns standard error."""
        done = self(*args)
        assert done.returncode == status, f"exit status {done.returncode}: {done.stderr}"
        return done.stderr

    def json(self, *args: object) -> dict[str, Any]:
        """Adds --json if it is missing, and parses standard output."""
        result: dict[str, Any] = json.loads(
            self.succeeds(*args, *([] if "--json" in args else ["--json"]))
        )
        return result

    def run_model(
        self, path: Path, inputs: Iterable[NDArray[Any] | Path | str], *flags: object
    ) -> list[NDArray[Any]]:
        """Takes arrays or files in the model's order, and returns its outputs."""
        with tempfile.TemporaryDirectory() as scratch:
            files = []
            for i, value in enumerate(inputs):
                if isinstance(value, str | Path):
                    files.append(Path(value))
                else:
                    files.append(Path(scratch, f"input_{i}.npy"))
                    np.save(files[-1], value)
            self.succeeds("run", path, *files, "--output-dir", scratch, *flags)
            count = len(list(Path(scratch).glob("output_*.npy")))
            return [np.load(Path(scratch, f"output_{i}.npy")) for i in range(count)]

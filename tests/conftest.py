"""Fixtures for every Python test: the `strop` program, and the folder of model cases."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
# Only there to end a hang.
TIMEOUT_SECONDS = 600


class Strop:
    """Runs the command line. Arguments may be paths or numbers."""

    def __init__(self, path):
        self.path = path

    def __call__(self, *args, **options):
        """Returns the finished process, whatever its status. Options go to subprocess.run."""
        defaults = {"capture_output": True, "text": True, "timeout": TIMEOUT_SECONDS}
        return subprocess.run([self.path, *map(str, args)], check=False, **defaults | options)

    def succeeds(self, *args):
        """Returns standard output."""
        done = self(*args)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def fails(self, *args, status=1):
        """Returns standard error."""
        done = self(*args)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stderr

    def json(self, *args):
        """Adds --json if it is missing, and parses standard output."""
        return json.loads(self.succeeds(*args, *([] if "--json" in args else ["--json"])))

    def run_model(self, path, inputs, *flags):
        """Takes arrays or files in the model's order, and returns its outputs as arrays."""
        with tempfile.TemporaryDirectory() as scratch:
            files = list(inputs)
            for i, value in enumerate(files):
                if not isinstance(value, str | Path):
                    files[i] = Path(scratch, f"input_{i}.npy")
                    np.save(files[i], value)
            self.succeeds("run", path, *files, "--output-dir", scratch, *flags)
            count = len(list(Path(scratch).glob("output_*.npy")))
            return [np.load(Path(scratch, f"output_{i}.npy")) for i in range(count)]


@pytest.fixture(scope="session")
def strop():
    path = Path(os.environ.get("STROP_PROGRAM", ROOT / "build/release/bin/strop")).resolve()
    if not path.is_file():
        pytest.fail(f"{path} is missing: run ./dev build, or set STROP_PROGRAM", pytrace=False)
    return Strop(path)


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("STROP_SHARED", ROOT.parent / "shared")).resolve()
    if not folder.is_dir():
        reason = f"the model cases are not at {folder}; STROP_SHARED names another folder"
        if os.environ.get("CI") == "true":
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)
    return folder

"""Starts a heat's process."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.program import TIMEOUT_SECONDS

ROOT = Path(__file__).resolve().parents[3]


def run_module(module: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    """Returns the finished process, whatever its status."""
    return subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        # NumPy's own threads would otherwise spin through the first result.
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )

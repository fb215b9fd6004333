"""Runs code in a Python process of its own, for what would spoil or hang the tests' process."""

import os
import subprocess
import sys
import textwrap

from tests.support.program import TIMEOUT_SECONDS


def run_python(*args: object, stdin: str | None = None) -> subprocess.CompletedProcess[str]:
    """The new process imports from where this one does."""
    return subprocess.run(
        [sys.executable, *map(str, args)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        input=stdin,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )


def run_code(code: str) -> str:
    """Returns standard output, after a clean exit with nothing on standard error."""
    done = run_python("-c", textwrap.dedent(code))
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout

"""The command line of each script in jobs/: a folder of inputs, and a file for the results."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# Anything that NumPy makes arrays of.
Results = dict[str, Any]


def run_job(job: Callable[[Path], Results]) -> None:
    inputs, results = map(Path, sys.argv[1:])
    np.savez(results, **job(inputs))

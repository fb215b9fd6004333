"""Fixtures for every Python test: the `strop` program, and the folder of model cases."""

import os
from pathlib import Path

import pytest

from tests.support.prerequisites import skip_unless_in_ci
from tests.support.program import Strop

ROOT = Path(__file__).resolve().parent.parent

# No test reads or writes the user's own tuning results.
os.environ["STROP_TUNING_CACHE"] = ""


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
        skip_unless_in_ci(reason)
    return folder

"""No test, benchmark or tool loads a peer with its telemetry on."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = sorted(
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for file in ROOT.glob("tests/**/*.py")
    if re.search(r"^if __name__ ==", file.read_text(), re.MULTILINE)
)
PEERS = ["onnxruntime", "huggingface_hub", "openvino"]
# In place of each peer. The first to be imported tells what it and a child process find, and exits.
STAND_IN = """
import os, subprocess
try:
    import openvino_telemetry
except ImportError:
    print("no OpenVINO telemetry", flush=True)
subprocess.run("echo ORT $ORT_DISABLE_TELEMETRY, HF $HF_HUB_DISABLE_TELEMETRY", shell=True)
os._exit(0)
"""


def python(*args, folders=()):
    """Starts from an environment that asks for telemetry, and returns standard output."""
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.pathsep.join(map(str, folders)),
        "ORT_DISABLE_TELEMETRY": "0",
        "HF_HUB_DISABLE_TELEMETRY": "0",
    }
    done = subprocess.run(
        [sys.executable, *args], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def stand_ins(tmp_path):
    for peer in PEERS:
        (tmp_path / f"{peer}.py").write_text(STAND_IN)
    (tmp_path / "openvino_telemetry.py").touch()
    return [tmp_path, ROOT / "build/release/python"]


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_program_turns_it_off_first(stand_ins, program):
    # Programs that need the Python package stop there in a build without it.
    script = f"try:\n  import {program}\nfinally:\n  import openvino"
    assert python("-c", script, folders=stand_ins) == "no OpenVINO telemetry\nORT 1, HF 1\n"


def test_pytest_turns_it_off_first(stand_ins):
    (stand_ins[0] / "huggingface_hub.py").unlink()  # The next two tests have the real one.
    report = python("-m", "pytest", "-qs", "tests/models/test_large_models.py", folders=stand_ins)
    assert report.endswith("no OpenVINO telemetry\nORT 1, HF 1\n")


def test_the_hugging_face_client_has_read_the_setting():
    assert constants.HF_HUB_DISABLE_TELEMETRY


def test_its_pytest_plugin_does_not_read_the_setting_too_early():
    test = test_the_hugging_face_client_has_read_the_setting.__name__
    assert "1 passed" in python("-m", "pytest", "-q", f"{__file__}::{test}")


def test_programs_are_started_as_modules():
    """One that is started by its path would not run the package's __init__.py first."""
    for file in [ROOT / "dev", ROOT / ".ci/run", *ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        assert not re.findall(r'python3?"? +tests/\S+', file.read_text()), file

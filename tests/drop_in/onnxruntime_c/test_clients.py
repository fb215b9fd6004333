"""Programs that were built for ONNX Runtime, on it and under `strop exec`."""

import functools
import re
import subprocess
from pathlib import Path

import pytest

from tests.drop_in.onnxruntime_c.builder import PACKAGE
from tests.drop_in.onnxruntime_c.models import write_models

SCENARIOS = {
    "client.c": "tensors strings containers memory options load_errors run_errors",
    "client.cpp": "describing opening overrides running preallocating binding maps threads "
    "recycling asynchronous terminating",
}
# The real library here is 1.24, which gives RUNTIME_EXCEPTION for these. 1.32 gives this.
NEWER_CODES = {"missing input": 1, "broadcast": 1, "output shape": 2, "small output": 2}
# Only there to end a hang, such as that of a run which has missed its terminate flag.
TIMEOUT_SECONDS = 120


@pytest.fixture(scope="module")
def run(builder, strop, library, tmp_path_factory):
    """Checks which library was loaded. Gives the output, and the lines on standard error."""
    folder = tmp_path_factory.mktemp("ort_models")
    write_models(folder)
    link = functools.cache(builder.link)

    def run(source, scenario, *flags, real=False):
        prefix = [] if real else [strop.path, "exec", *flags, "--"]
        done = subprocess.run(
            [*prefix, link(source), scenario],
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        mapped = {Path(path) for path in re.findall(r"^mapped (.*)", done.stderr, re.MULTILINE)}
        assert mapped == {(PACKAGE / "lib/libonnxruntime.so.1" if real else library).resolve()}
        messages = [line for line in done.stderr.splitlines() if not line.startswith("mapped ")]
        return done.stdout, messages

    return run


@pytest.mark.parametrize(
    ("source", "scenario"),
    [(source, name) for source, names in SCENARIOS.items() for name in names.split()],
)
def test_prints_what_it_does_on_the_real_library(run, source, scenario):
    expected, _ = run(source, scenario, real=True)
    assert expected
    for label, code in NEWER_CODES.items():
        expected = expected.replace(f"{label}: code 6", f"{label}: code {code}")
    assert run(source, scenario)[0] == expected


def test_the_loader_has_no_complaint_and_verbose_names_each_model(run):
    assert run("client.cpp", "opening")[1] == []
    lines = run("client.cpp", "opening", "--verbose")[1]
    assert ["arithmetic.onnx" in line for line in lines] == [False, False, True]


def test_large_outputs_are_not_faulted_in_again_at_each_run(run):
    first, *_, last = map(int, run("client.cpp", "faults")[0].split())
    assert last < first / 10


def test_a_run_that_is_just_starting_does_not_miss_the_terminate_flag(run):
    assert run("client.cpp", "terminating_at_the_start")[0] == "at the start: code 1\n"


def test_errors_name_their_cause(run):
    messages = dict(line.split(": ", 1) for line in run("client.c", "run_errors")[1])
    assert messages["input name"] == "there is no input 'z'; the model's are 'x', 'y'"
    assert messages["missing input"] == "input 'y' is missing"
    assert messages["type"] == "input 'x' is float, not int64"
    assert messages["output shape"] == "output 'sum' has the shape [2, 3], and its tensor [3, 2]"
    assert "Add" in messages["broadcast"]


def test_what_strop_cannot_do_is_refused_by_name(run):
    invalid_argument, not_implemented = 2, 9
    expected = {
        "profiling": (not_implemented, "EnableProfiling"),
        "saving": (not_implemented, "SetOptimizedModelFilePath"),
        "entry": (not_implemented, "ep.context_enable"),
        "null": (invalid_argument, "SetIntraOpNumThreads"),
        "operator": (not_implemented, "example.Unheard"),
        "initializer": (invalid_argument, "'bias': an initializer is a constant"),
    }
    output, messages = run("client.c", "refusals")
    assert output.splitlines() == [f"{label}: code {code}" for label, (code, _) in expected.items()]
    for _, cause in expected.values():
        assert cause in "".join(messages)


def test_warnings_reach_the_logger_unless_its_level_is_higher(run):
    output, messages = run("client.c", "warnings")
    warning, *rest = output.splitlines()
    assert warning.startswith("context id 2: ignoring damaged metadata")
    assert (rest, messages) == (["loud: ok", "quiet: ok"], [])

"""Each app does its job twice, unmodified: on its own runtime, and under `strop exec`."""

import os
import re
import subprocess

import numpy as np
import pytest

from tests.apps.catalog import APPS, OFFLINE, ROOT
from tests.support.program import TIMEOUT_SECONDS

PEERS_CODE = re.compile(r"onnxruntime|tensorflowlite|libLiteRt|_pywrap_")


def run(command, folder):
    """Returns what it printed as errors, and every library that any of its processes loaded."""
    folder.mkdir()
    logging = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(folder / "linker")}
    done = subprocess.run(
        command,
        cwd=ROOT,
        env=os.environ | OFFLINE | logging,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    log = "".join(path.read_text() for path in folder.glob("linker.*"))
    return done.stderr, set(re.findall(r"calling init: (.+)", log))


@pytest.mark.parametrize(
    "app",
    [pytest.param(app, id=app.job, marks=() if app.is_quick else pytest.mark.apps) for app in APPS],
)
def test_the_same_results_without_the_peer(app, strop, shared, tmp_path):
    inputs, theirs, ours = (tmp_path / name for name in ("inputs", "theirs", "ours"))
    inputs.mkdir()
    app.make_inputs(inputs, shared)
    build = str(strop.path.parents[1])

    def peers_among(libraries):
        return [
            path for path in libraries if PEERS_CODE.search(path) and not path.startswith(build)
        ]

    _, libraries = run(app.command(inputs, theirs / "results.npz"), theirs)
    assert peers_among(libraries)
    command = [strop.path, "exec", "--verbose", "--", *app.command(inputs, ours / "results.npz")]
    messages, libraries = run(command, ours)
    assert peers_among(libraries) == []
    assert messages.count("strop: loaded ") == app.model_count, messages

    expected, actual = np.load(theirs / "results.npz"), np.load(ours / "results.npz")
    assert actual.files == expected.files
    for name in expected.files:
        assert len(np.unique(expected[name])) > 2, f"{name} says too little to compare"
        if name in app.tolerances:
            np.testing.assert_allclose(
                actual[name], expected[name], 0, app.tolerances[name], err_msg=name, strict=True
            )
        elif name in app.unsteady:
            assert np.mean(actual[name] == expected[name]) >= 0.9, name
        else:
            np.testing.assert_array_equal(actual[name], expected[name], name, strict=True)

"""`strop tune` and its cache. Nothing here depends on which kernel wins."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from tests.cli.helpers import assert_refused
from tests.support.network import Network

PICTURE = np.random.default_rng(0).normal(size=(1, 8, 12, 12)).astype(np.float32)


@pytest.fixture
def model(tmp_path):
    net = Network()
    x = net.conv(net.input("x", [1, 8, "height", "width"]), 8, 32, name="first")
    y = net.conv(net.op("Relu", x), 32, 16, side=1, name="second")
    return net.save(tmp_path / "model.onnx", y)


@pytest.fixture
def picture(tmp_path):
    np.save(tmp_path / "picture.npy", PICTURE)
    return tmp_path / "picture.npy"


def environment(**variables: Path) -> dict[str, str]:
    ours = ("HOME", "XDG_CACHE_HOME", "STROP_TUNING_CACHE")
    kept = {name: value for name, value in os.environ.items() if name not in ours}
    return kept | {name: str(path) for name, path in variables.items()}


def test_tune_fills_the_cache_that_runs_then_read(strop, model, picture, tmp_path):
    flags = ("--threads", 1, "--tuning-cache", tmp_path / "new" / "cache")
    done = strop("tune", model, picture, "--json", *flags)
    assert done.returncode == 0, done.stderr
    assert [line.split()[1] for line in done.stderr.splitlines()] == ["1/2", "2/2"]
    tuning = json.loads(done.stdout)["tuning"]
    assert tuning["layers"] == tuning["tuned_layers"] == 2

    before = flags[-1].read_bytes()
    first, second = (strop.run_model(model, [picture], *flags)[0] for _ in range(2))
    np.testing.assert_array_equal(first, second)
    expected = strop.run_model(model, [picture], "--backend", "reference")[0]
    np.testing.assert_allclose(first, expected, atol=1e-4)
    assert flags[-1].read_bytes() == before


@pytest.mark.parametrize(
    ("variable", "file"),
    [
        ("HOME", "place/.cache/strop/tuning.txt"),
        ("XDG_CACHE_HOME", "place/strop/tuning.txt"),
        ("STROP_TUNING_CACHE", "place"),
    ],
)
def test_the_default_cache(strop, model, picture, tmp_path, variable, file):
    env = environment(**{variable: tmp_path / "place"})
    assert strop("run", model, picture, env=env).stderr == ""
    assert not (tmp_path / "place").exists()
    assert strop("tune", model, picture, "--threads", 1, env=env).returncode == 0
    assert (tmp_path / file).read_text().startswith("strop tuning cache 1\n")

    (tmp_path / file).write_text("damaged")
    done = strop("run", model, picture, env=env)
    assert done.returncode == 0
    assert "tuning cache is damaged" in done.stderr


def test_a_cache_with_converted_line_ends_is_named(strop, model, picture, tmp_path):
    cache = tmp_path / "cache"
    strop.succeeds("tune", model, picture, "--budget", 1e-9, "--tuning-cache", cache)
    cache.write_text(cache.read_text(), newline="\r\n")
    done = strop("run", model, picture, "--tuning-cache", cache)
    assert done.returncode == 0
    assert "line ends were converted" in done.stderr


def test_a_spent_budget_tunes_nothing(strop, model, picture, tmp_path):
    result = strop.json("tune", model, picture, "--budget", 1e-9, "--tuning-cache", tmp_path / "c")
    assert (result["tuning"]["layers"], result["tuning"]["tuned_layers"]) == (2, 0)


def test_wrong_calls(strop, model, picture, tmp_path):
    for budget in ("0", "nan", "soon"):
        assert_refused(strop, ["tune", model, "--budget", budget], "positive number", status=2)
    assert_refused(strop, ["tune", model], "no tuning cache")
    assert_refused(strop, ["tune", model, picture, "--tuning-cache", tmp_path], "regular file")
    assert_refused(strop, ["tune", model, picture, "--tuning-cache", model], "the model itself")

"""Model.inspect."""

import numpy as np
import pytest

import strop as package
from tests.python import models
from tests.support.network import Network


def test_it_returns_what_the_command_line_prints(strop, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(models.convolutions())
    assert package.load(path).inspect() == strop.json("inspect", path)


def test_inputs_choose_the_shapes_and_earlier_calls_do_not():
    model = package.load(models.difference_and_sum())
    x = np.ones((5, 3), np.float32)
    assert model.inspect(x, b=x)["nodes"][0]["shape"] == [5, 3]
    model(x, x)
    with pytest.warns(package.StropWarning, match="is taken to be 1x3, a guess") as caught:
        assert model.inspect()["nodes"][0]["shape"] == [1, 3]
    assert caught[0].filename == __file__
    with pytest.raises(package.InvalidError, match="no value is given for 'b'"):
        model.inspect(x)


def test_each_signature_has_its_own_nodes(tmp_path):
    model = package.load(models.two_signatures(tmp_path / "two.tflite"))
    report = model.signatures["negate"].inspect()
    assert report["signatures"] == ["subtract", "negate"]
    assert [node["op"] for node in report["nodes"]] == ["Neg"]


def test_nodes_that_depend_on_values_are_found_by_a_run(tmp_path):
    net = Network()
    y = net.op("Neg", net.op("NonZero", net.input("x", [4])))
    model = package.load(net.save(tmp_path / "model.onnx", y))
    with pytest.warns(package.StropWarning, match="listed as they ran"):
        last = model.inspect([1, 0, 2, 3])["nodes"][-1]
    assert (last["op"], last["shape"]) == ("Neg", [1, 3])

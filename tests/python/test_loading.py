"""Loading and converting, and what a model says about itself."""

import gc
import pickle
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper

import strop
from tests.python import models

X = np.array([[1, 2, 3]], np.float32)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "modèle.onnx"
    path.write_bytes(models.difference_and_sum())
    return path


@pytest.mark.parametrize(
    "source", [str, Path, Path.read_bytes, lambda path: memoryview(path.read_bytes())]
)
def test_loads_from_a_path_or_bytes(path, source):
    assert_array_equal(strop.load(source(path))(X, X)[1], 2 * X)


def test_the_first_program_in_the_docs(monkeypatch, capsys):
    root = Path(__file__).resolve().parents[2]
    page = (root / "docs/getting-started.md").read_text()
    monkeypatch.chdir(root)
    exec(re.search("```python\n(.*?)```", page, re.DOTALL)[1], {})
    session = onnxruntime.InferenceSession("apps/examples/demo/model.onnx")
    black = np.zeros((1, 1, 28, 28), np.float32)
    (scores,) = session.run(None, {session.get_inputs()[0].name: black})
    assert float(capsys.readouterr().out.split()[-1]) == pytest.approx(scores[0, 0], abs=1e-5)


def test_a_model_needs_nothing_that_it_came_from():
    content = bytearray(models.convolutions())
    model = strop.load(content)
    expected = strop.load(bytes(content))(models.picture())
    content[:] = bytes(len(content))
    (signature,) = model.clone().signatures.values()
    del model
    gc.collect()
    assert_array_equal(signature(models.picture()), expected)


@pytest.mark.parametrize("options", [{"threads": 1}, {"backend": "eigen"}, {"optimize": False}])
def test_options_keep_the_output(options):
    content, x = models.convolutions(), models.picture()
    assert_allclose(strop.load(content, **options)(x), strop.load(content)(x), atol=1e-4)


def test_ports_and_metadata(path):
    model = strop.load(path)
    assert [(port.name, port.dtype, port.shape) for port in model.inputs] == [
        ("a", np.float32, ("batch", 3)),
        ("b", np.float32, ("batch", 3)),
    ]
    assert [port.name for port in model.outputs] == ["difference", "sum"]
    assert model.inputs[0].quantization is None
    assert model.metadata["author"] == "somebody"
    assert "'a': float32 ('batch', 3)" in repr(model)


def test_signatures_take_names_or_aliases(tmp_path):
    model = strop.load(models.two_signatures(tmp_path / "two.tflite"))
    assert list(model.signatures) == ["subtract", "negate"]
    assert [(port.name, port.alias) for port in model.inputs] == [("t0", "left"), ("t1", "right")]
    assert_array_equal(model.signatures["negate"](x=X)[0], -X)
    assert_array_equal(model(right=X, t0=3 * X)[0], 2 * X)


def test_a_converted_model_keeps_its_pinned_shapes(path, tmp_path):
    strop.convert(path, tmp_path / "out.strop", shapes={"a": (1, 3), "b": X.shape})
    model = strop.load(tmp_path / "out.strop")
    assert [port.shape for port in model.outputs] == [(1, 3), (1, 3)]
    assert_array_equal(model(X, X)[1], 2 * X)


def test_a_failed_conversion_writes_nothing(path, tmp_path):
    with pytest.raises(strop.InvalidError):
        strop.convert(b"no model", tmp_path / "out.strop")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        strop.convert(path, tmp_path / "nowhere/out.strop")
    assert list(tmp_path.iterdir()) == [path]


def test_errors_are_strops_and_pythons(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(models.convolutions()[:500])
    unknown = models.onnx_model([helper.make_node("Ponder", ["x"], ["y"])], {"x": [1]}, {"y": [1]})
    for source, built_in, message in [
        (tmp_path / "absent.onnx", FileNotFoundError, "absent.onnx"),
        (tmp_path / "cut.onnx", ValueError, "cut.onnx"),
        (f"{tmp_path}/cut.onnx\0", ValueError, "null character"),
        (b"", ValueError, "empty"),
        (unknown, NotImplementedError, "Ponder"),
    ]:
        with pytest.raises(built_in, match=message) as caught:
            strop.load(source)
        assert isinstance(caught.value, strop.Error)
        # As on the way back from a worker process.
        assert repr(pickle.loads(pickle.dumps(caught.value))) == repr(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "gpu"}, "gpu"),
        ({"precision": "f8"}, "auto, f32, bf16, f16"),
        ({"backend": "eigen\0"}, "null character"),
        ({"threads": -1}, "-1"),
        ({"threads": 2**40}, "threads"),
        ({"shapes": {"c": [1]}}, "'c'"),
        ({"shapes": {"a": [1, 4]}}, "'a'"),
        ({"shapes": {"a": [2**70, 3]}}, "'a'"),
    ],
)
def test_wrong_options_are_refused(path, options, message):
    with pytest.raises(strop.InvalidError, match=message):
        strop.load(path, **options)


def test_a_model_refuses_to_be_pickled(path):
    with pytest.raises(TypeError, match="load it in the other process"):
        pickle.dumps(strop.load(path))

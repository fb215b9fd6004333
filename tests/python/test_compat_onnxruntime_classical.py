"""ZipMap's dictionaries, from real exports, with onnxruntime and with strop.compat."""

import lightgbm
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from sklearn import ensemble, linear_model

import strop
from tests.conformance.test_onnx_ml_exports import exported, exported_by_onnxmltools

EXPORTS = {
    "forest": lambda task: exported(ensemble.RandomForestClassifier(5, random_state=0), task),
    "linear": lambda task: exported(linear_model.LogisticRegression(), task),
    "LightGBM": lambda task: exported_by_onnxmltools(
        lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1), task
    ),
}


def assert_same_dictionaries(ours, theirs):
    assert type(ours) is list
    assert [[*map(repr, row)] for row in ours] == [[*map(repr, row)] for row in theirs]
    assert ours == [pytest.approx(row, abs=1e-6) for row in theirs]
    assert {type(value) for row in ours for value in row.values()} == {float}


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("name", EXPORTS)
def test_classifiers_give_dictionaries(name, task, tmp_path):
    model, x = EXPORTS[name](task)
    content = model.SerializeToString()
    strop.convert(content, tmp_path / "model.strop")
    theirs = onnxruntime.InferenceSession(content)
    labels, probabilities = theirs.run(None, {"X": x})
    for source in (content, tmp_path / "model.strop"):
        ours = strop.compat.InferenceSession(source)
        assert [*map(str, ours.get_outputs())] == [*map(str, theirs.get_outputs())]
        label_name, probability_name = (port.name for port in ours.get_outputs())
        np.testing.assert_array_equal(ours.run([label_name], {"X": x})[0], labels, strict=True)
        assert_same_dictionaries(ours.run(None, {"X": x})[1], probabilities)
        assert_same_dictionaries(ours.run([probability_name], {"X": x[:1]})[0], probabilities[:1])


@pytest.mark.parametrize(
    ("key_type", "labels"),
    [
        (TensorProto.INT64, {"classlabels_int64s": [10, -2, 9]}),
        (TensorProto.STRING, {"classlabels_strings": ["été", "b", "10"]}),
    ],
)
@pytest.mark.parametrize("shape", [(3,), (2, 3)])
def test_keys_in_any_order(key_type, labels, shape):
    node = helper.make_node("ZipMap", ["x"], ["y"], domain="ai.onnx.ml", **labels)
    entry = helper.make_map_type_proto(key_type, helper.make_tensor_type_proto(1, None))
    output = helper.make_value_info("y", helper.make_sequence_type_proto(entry))
    graph = helper.make_graph([node], "g", [helper.make_tensor_value_info("x", 1, shape)], [output])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
    feed = {"x": np.random.default_rng(0).random(shape, np.float32)}
    ours, theirs = (
        ort.InferenceSession(model).run(None, feed)[0] for ort in (strop.compat, onnxruntime)
    )
    assert_same_dictionaries(ours, theirs)

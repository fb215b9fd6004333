"""The operators of ai.onnx.ml other than trees, where exporters' models do not reach."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.conformance.onnx_models import Fed, OneNode, assert_same, f32, floats, i64

X = np.array([[1, -2], [0, 0], [-3, -1], [0.5, 4]], np.float32)
WITH_NAN = np.array([[np.nan, 1], [2, np.nan], [0, 3]], np.float32)
TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"]


def ml(op, *inputs, opset=1, **attributes):
    outputs = 2 if op.endswith("Classifier") else 1
    return OneNode(f"ai.onnx.ml.{op}", opset, *map(Fed, inputs), outputs=outputs, **attributes)


def linear(x, scores, **changes):
    attributes = {
        "coefficients": floats(2 * scores) / 8,
        "intercepts": [0.3] * scores,
        "classlabels_ints": [9, 5, 7][: max(scores, 2)],
    }
    return ml("LinearClassifier", x, **attributes | changes)


def svc(counts, **changes):
    pairs = len(counts) * (len(counts) - 1) // 2
    attributes = {
        "classlabels_ints": [9, 5, 7, 1][: len(counts)],
        "vectors_per_class": counts,
        "support_vectors": floats(2 * sum(counts)),
        "coefficients": floats(sum(counts) * (len(counts) - 1)),
        "rho": floats(pairs) / 4,
        "kernel_params": [0.5, 1.0, 2.0],
    }
    return ml("SVMClassifier", X, **attributes | changes)


def without_vectors(op, coefficients, **more):
    return ml(op, X, coefficients=coefficients, rho=[0.1], kernel_params=[1.0, 2.0, 3.0], **more)


def encoder(x, opset, **attributes):
    return ml("LabelEncoder", x, opset=opset, **attributes)


FLOAT_KEYS = {
    "keys_floats": [3.0, 0.0, 1.0, 1.0, np.nan, -2.0],
    "values_int64s": [1, 2, 3, 4, 5, 6],
}
CASES = [
    *(linear(X, 3, post_transform=transform) for transform in TRANSFORMS),
    *(linear(X, 1, post_transform=transform) for transform in TRANSFORMS[:3]),
    linear(X[0].astype(np.float64), 2),
    linear(X.astype(np.int32), 2),
    linear(WITH_NAN, 3),
    ml("LinearRegressor", X, coefficients=[0.1, -0.1], intercepts=[0.2], post_transform="LOGISTIC"),
    ml("LinearRegressor", X[0], coefficients=floats(4), targets=2, intercepts=[1.0]),
    ml("LinearRegressor", X, coefficients=floats(4), targets=2, post_transform="SOFTMAX"),
    *(svc([2, 1], post_transform=transform) for transform in TRANSFORMS[:3]),
    svc([2, 1, 3], kernel_type="POLY", post_transform="SOFTMAX"),
    svc([2, 0, 1, 2], kernel_type="RBF", prob_a=floats(6) - 2, prob_b=floats(6)),
    without_vectors("SVMClassifier", [0.1, -0.1, -0.3, -0.1], classlabels_ints=[5, 7]),
    without_vectors("SVMClassifier", [0.1, 0.1, 0.2, 0.05], classlabels_ints=[5, 7]),
    without_vectors("SVMClassifier", floats(6), classlabels_ints=[5, 7, 9]),
    without_vectors("SVMRegressor", [0.1, -0.1], kernel_type="POLY", post_transform="PROBIT"),
    without_vectors("SVMRegressor", [0.1, -0.1], one_class=1),
    *(ml("Normalizer", np.vstack([X, WITH_NAN]), norm=norm) for norm in ["MAX", "L1", "L2"]),
    ml("Normalizer", i64(3, -4)),
    ml("Scaler", X, offset=[1.0, 2.0], scale=[3.0, -1.0]),
    ml("Scaler", np.array([1e8 + 1]), offset=[1e8], scale=[2.0]),
    ml("Scaler", i64(10**8 + 1, 5), offset=[1e8], scale=[2.0]),
    ml("Binarizer", X, threshold=0.5),
    ml("Imputer", WITH_NAN, imputed_value_floats=[7.0, 8.0], replaced_value_float=np.nan),
    ml("Imputer", WITH_NAN, imputed_value_floats=[7.0, 8.0, 9.0], replaced_value_float=1.0),
    ml("Imputer", i64(2**60, 2**60 + 1), imputed_value_int64s=[4], replaced_value_int64=2**60),
    ml("ArrayFeatureExtractor", X[0], i64(1, 0, 1)),
    ml("ArrayFeatureExtractor", floats(2, 3, 4), np.array([[3, 0], [1, 1]])),
    ml("OneHotEncoder", f32(1.7, np.nan, 0, -0.5, 3), cats_int64s=[0, 1, 1]),
    ml("OneHotEncoder", np.array([[5, 2], [2, 2]]), cats_int64s=[5, 2], zeros=0),
    *(encoder(f32(1, np.nan, -0.0, 3, -2, -9, 2, 9), opset, **FLOAT_KEYS) for opset in (2, 4)),
    encoder(i64(2**60, 2**60 + 1), 2, keys_int64s=[2**60], values_floats=[4.0], default_float=0.5),
    encoder(
        np.array([[0.1, 0.2]]),
        4,
        keys_tensor=numpy_helper.from_array(np.array([0.1, 7])),
        values_tensor=numpy_helper.from_array(i64(3, 4)),
        default_tensor=numpy_helper.from_array(i64(8)),
    ),
]


@pytest.mark.parametrize("known", ["shapes", "nothing"])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_onnx_runtime(strop, case, known, tmp_path):
    assert_same(case.run(strop, tmp_path, known), case.oracle())


@pytest.mark.parametrize("known", ["shapes", "ranks"])
def test_feature_vectorizer_cuts_and_fills(strop, known, tmp_path):
    inputs = [x.astype(np.float64) for x in (X, floats(4, 2, 2), X)]
    case = ml("FeatureVectorizer", *inputs, inputdimensions=[3, 3, 2])
    assert_same(case.run(strop, tmp_path, known), case.oracle())


def test_a_narrow_radial_kernel_keeps_its_precision(strop, tmp_path):
    vectors = f32(1000, 1000, -1000, -1000)
    case = ml(
        "SVMRegressor",
        vectors.reshape(2, 2) + np.float32(0.3),
        kernel_type="RBF",
        kernel_params=[1.0, 0.0, 0.0],
        n_supports=2,
        support_vectors=vectors,
        coefficients=[1.0, 2.0],
        rho=[0.0],
    )
    assert_same(case.run(strop, tmp_path), case.oracle())


REFUSED = {
    "strings are not supported": linear(X, 2, classlabels_strings=["a", "b"]),
    "it has values_strings": encoder(i64(1), 2, keys_int64s=[1], values_strings=["a"]),
    "which works on strings": ml("CategoryMapper", i64(1), cats_int64s=[1], cats_strings=["a"]),
    "which works on maps": ml("DictVectorizer", X, int64_vocabulary=[1]),
    "it has cats_strings": ml("OneHotEncoder", X, cats_strings=["a"]),
    "coefficients has 5 entries, which do not make 2 rows": linear(X, 2, coefficients=floats(5)),
    "classlabels_ints has 2 entries, and needs 3": linear(X, 3, classlabels_ints=[1, 2]),
    "offset has 1 entry, and needs 2": ml("Scaler", X, offset=[1.0], scale=[1.0, 2.0]),
    "has 1 columns, and needs 2": ml("Scaler", X[:, :1], offset=[1.0, 2.0], scale=[1.0, 2.0]),
    "has 2 columns, and needs 3": ml("ZipMap", X, classlabels_int64s=[1, 2, 3]),
    "norm is 'L3'": ml("Normalizer", X, norm="L3"),
    "no imputed values for float32": ml("Imputer", X, imputed_value_int64s=[1]),
    "inputdimensions has 2 entries": ml("FeatureVectorizer", X, inputdimensions=[1, 1]),
    "values has 1 entry, and needs 2": encoder(i64(1), 2, keys_int64s=[1, 2], values_int64s=[1]),
    "vectors_per_class holds -1": svc([2, 1], vectors_per_class=[-1, 4]),
    "rho has 1 entry, and needs 3": svc([1, 1, 1], rho=[1.0]),
    "support_vectors has 5 entries": svc([2, 1], support_vectors=floats(5)),
    "prob_b has 0 entries": svc([2, 1], prob_a=[1.0]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_node_and_the_cause(strop, cause, tmp_path):
    onnx.save(REFUSED[cause].model(), tmp_path / "model.onnx")
    complaint = strop.fails("inspect", tmp_path / "model.onnx")
    assert f"node '{REFUSED[cause].node.op_type}#0'" in complaint
    assert cause in complaint


def test_an_unknown_category_can_fail_the_run(strop, tmp_path):
    with pytest.raises(AssertionError, match="unknown category, with zeros=0"):
        ml("OneHotEncoder", i64(5, 3), cats_int64s=[5, 2], zeros=0).run(strop, tmp_path)


def zip_map_then(op, folder):
    model = ml("ZipMap", X, classlabels_strings=["cat", "dog"]).model("nothing")
    model.graph.node.append(helper.make_node(op, ["out0"], ["last"], "reader"))
    model.graph.output[0].name = "last"
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def test_the_keys_of_zip_map_label_the_output(strop, tmp_path):
    np.save(tmp_path / "x.npy", X[3:])
    (output,) = strop.json("run", zip_map_then("Identity", tmp_path), tmp_path / "x.npy")["outputs"]
    assert [entry["label"] for entry in output["top"]] == ["dog", "cat"]


def test_maps_are_no_tensor_to_compute_with(strop, tmp_path):
    complaint = strop.fails("inspect", zip_map_then("Relu", tmp_path))
    assert "node 'reader' (Relu): 'out0' is a sequence of maps" in complaint

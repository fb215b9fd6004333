"""Classical models as skl2onnx and onnxmltools export them, against ONNX Runtime."""

import warnings

import lightgbm
import numpy as np
import onnx
import onnxmltools
import pytest
import skl2onnx
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx.common import tree_ensemble
from sklearn import (
    compose,
    ensemble,
    impute,
    linear_model,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline

from tests.conformance.onnx_models import assert_same, oracle

FEATURES = 5
TRAINING_ROWS = 200
FEW = {"n_estimators": 8, "random_state": 0}


def table(gaps=False, categories=False):
    """Features and a noisy function of them. The first rows are for training."""
    random = np.random.default_rng(0)
    x = random.normal(size=(TRAINING_ROWS + 101, FEATURES)).astype(np.float32)
    y = x[:, 0] - x[:, 1] * x[:, 2] + random.normal(scale=0.5, size=len(x))
    if categories:
        x[:, 3:] = random.integers(0, [40, 3], (len(x), 2))
        y += 2 * np.sin(x[:, 3] * 7)
    if gaps:
        x[random.random(x.shape) < 0.15] = np.nan
    return x, y


def targets(y, task):
    """The labels are not 0, 1, ..., so a class's place cannot pass for its label."""
    if task == "binary":
        return np.where(y > 0, 7, -3)
    if task == "multiclass":
        return np.array([10, 20, 35, 40])[np.digitize(y, [-1, 0, 1])]
    return np.stack([y, y * y], axis=1) if task == "two targets" else y


def trained(estimator, task, **kind):
    x, y = table(**kind)
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(x[:TRAINING_ROWS], targets(y, task)[:TRAINING_ROWS])
    return x


def exported(estimator, task, dtype=np.float32, options=None, ml_opset=3, **kind):
    x = trained(estimator, task, **kind).astype(dtype)
    opsets = {"": 18, "ai.onnx.ml": ml_opset}
    with warnings.catch_warnings(action="ignore"):
        return skl2onnx.to_onnx(estimator, x[:1], options=options, target_opset=opsets), x


def exported_by_onnxmltools(estimator, task, zipmap=True, **kind):
    x = trained(estimator, task, **kind)
    inputs = [("X", FloatTensorType([None, FEATURES]))]
    return onnxmltools.convert_lightgbm(estimator, initial_types=inputs, zipmap=zipmap), x


def as_tensor(output):
    """ZipMap's dictionaries become rows. The labels here are in ascending order, as their keys."""
    if isinstance(output, np.ndarray):
        return output
    return np.array([list(row.values()) for row in output], np.float32)


def check(strop, folder, model, x):
    onnx.save(model, folder / "model.onnx")
    expected = [as_tensor(output) for output in oracle(model, {"X": x})]
    assert_same(strop.run_model(folder / "model.onnx", [x]), expected)


def after(*steps):
    return make_pipeline(*steps, ensemble.RandomForestClassifier(**FEW))


CLASSIFIERS = {
    "decision tree": lambda: tree.DecisionTreeClassifier(random_state=0),
    # An even number of trees gives ties.
    "random forest": lambda: ensemble.RandomForestClassifier(10, random_state=0),
    "extra trees": lambda: ensemble.ExtraTreesClassifier(**FEW, max_depth=5),
    "gradient boosting": lambda: ensemble.GradientBoostingClassifier(**FEW),
    "logistic regression": linear_model.LogisticRegression,
    "linear SVC": svm.LinearSVC,
    "ridge": linear_model.RidgeClassifier,
    "SVC": svm.SVC,
    "SVC with probabilities": lambda: svm.SVC(probability=True, random_state=0),
    "MLP": lambda: neural_network.MLPClassifier((8,), max_iter=10, random_state=0),
}
REGRESSORS = {
    "decision tree": lambda: tree.DecisionTreeRegressor(random_state=0),
    "random forest": lambda: ensemble.RandomForestRegressor(**FEW),
    "ridge": linear_model.Ridge,
    "without intercepts": lambda: linear_model.LinearRegression(fit_intercept=False),
}
OTHERS = {
    "gradient boosting": lambda: ensemble.GradientBoostingRegressor(**FEW),
    "isolation forest": lambda: ensemble.IsolationForest(n_estimators=3, random_state=0),
    "MLP": lambda: neural_network.MLPRegressor(
        hidden_layer_sizes=(8,), max_iter=10, random_state=0
    ),
    "SVR": svm.SVR,
    "narrow SVR": lambda: svm.SVR(gamma=300),
    "polynomial SVR": lambda: svm.SVR(kernel="poly", coef0=0.5),
    "sigmoid SVR": lambda: svm.SVR(kernel="sigmoid", gamma=0.02),
    "one-class SVM": svm.OneClassSVM,
}
PIPELINES = {
    "standard scaler": (lambda: after(preprocessing.StandardScaler()), {}),
    "robust scaler": (lambda: after(preprocessing.RobustScaler()), {}),
    "binarizer": (lambda: after(preprocessing.Binarizer(threshold=0.3)), {}),
    "imputer and normalizer": (
        lambda: make_pipeline(
            impute.SimpleImputer(),
            preprocessing.MaxAbsScaler(),
            preprocessing.Normalizer(),
            linear_model.LogisticRegression(),
        ),
        {"gaps": True},
    ),
    "columns": (
        lambda: after(
            compose.make_column_transformer(
                (preprocessing.StandardScaler(), [0, 2]),
                (preprocessing.OneHotEncoder(handle_unknown="ignore"), [3]),
                (preprocessing.OrdinalEncoder(), [4]),
                sparse_threshold=0,
            )
        ),
        {"categories": True},
    ),
}


@pytest.mark.parametrize(("task", "zipmap"), [("binary", False), ("multiclass", True)])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers(strop, name, task, zipmap, tmp_path):
    has_zipmap = name != "linear SVC"
    options = {"zipmap": zipmap} if has_zipmap else None
    check(strop, tmp_path, *exported(CLASSIFIERS[name](), task, options=options))


@pytest.mark.parametrize("task", ["regression", "two targets"])
@pytest.mark.parametrize("name", REGRESSORS)
def test_regressors(strop, name, task, tmp_path):
    check(strop, tmp_path, *exported(REGRESSORS[name](), task, ml_opset=1))


@pytest.mark.parametrize("name", OTHERS)
def test_models_of_one_score(strop, name, tmp_path):
    check(strop, tmp_path, *exported(OTHERS[name](), "regression"))


@pytest.mark.parametrize("name", PIPELINES)
def test_pipelines(strop, name, tmp_path):
    make, kind = PIPELINES[name]
    check(strop, tmp_path, *exported(make(), "multiclass", **kind))


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_histogram_boosting_with_missing_values(strop, task, tmp_path, monkeypatch):
    # skl2onnx 1.20 passes False for a leaf's flag, which protobuf no longer takes for an integer.
    add_node, flag = tree_ensemble.add_node, "nodes_missing_value_tracks_true"
    monkeypatch.setattr(
        tree_ensemble, "add_node", lambda *args, **kw: add_node(*args, **kw | {flag: int(kw[flag])})
    )
    kind = "Regressor" if task == "regression" else "Classifier"
    estimator = getattr(ensemble, f"HistGradientBoosting{kind}")(max_iter=5)
    check(strop, tmp_path, *exported(estimator, task, gaps=True))


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_a_forest_takes_other_types(strop, dtype, tmp_path):
    check(strop, tmp_path, *exported(CLASSIFIERS["random forest"](), "multiclass", dtype))


@pytest.mark.parametrize(
    ("task", "zipmap", "categories"),
    [
        ("binary", True, False),
        ("binary", False, True),
        ("multiclass", True, True),
        ("multiclass", False, False),
        ("regression", False, True),
    ],
)
def test_lightgbm(strop, task, zipmap, categories, tmp_path):
    kind = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
    settings = {"min_child_samples": 3, "min_data_per_group": 2, "cat_smooth": 1}
    columns = {"categorical_column": [3, 4]} if categories else {}
    estimator = kind(**FEW, **settings, **columns, n_jobs=1, verbose=-1)
    model, x = exported_by_onnxmltools(estimator, task, zipmap, gaps=True, categories=categories)
    assert (b"BRANCH_EQ" in model.SerializeToString()) == categories
    check(strop, tmp_path, model, x)


def test_a_converted_model_keeps_its_answers_and_its_labels(strop, tmp_path):
    estimator = lightgbm.LGBMClassifier(**FEW, n_jobs=1, verbose=-1)
    model, x = exported_by_onnxmltools(estimator, "multiclass")
    source, converted = tmp_path / "model.onnx", tmp_path / "model.strop"
    onnx.save(model, source)
    np.save(tmp_path / "x.npy", x[:1])
    # Rounding the weights must leave the thresholds alone.
    strop.succeeds("convert", source, "-o", converted, "--weights", "f16")
    np.testing.assert_equal(strop.run_model(converted, [x]), strop.run_model(source, [x]))
    (probabilities,) = oracle(model, {"X": x[:1]})[1]
    ranked = [str(label) for label in sorted(probabilities, key=probabilities.get, reverse=True)]
    for path in (source, converted):
        top = strop.json("run", path, tmp_path / "x.npy", "--top", 4)["outputs"][1]["top"]
        assert [entry["label"] for entry in top] == ranked


def test_threads_share_a_large_batch_and_change_no_bit(strop, tmp_path):
    model, x = exported(REGRESSORS["random forest"](), "regression")
    path, many = tmp_path / "model.onnx", np.tile(x, (30, 1))
    onnx.save(model, path)
    for rows, threads in [(1, "1 thread"), (len(many), "2 threads")]:
        plan = strop.succeeds("inspect", path, "--shape", f"X={rows}x{FEATURES}", "--threads", 2)
        assert f"on {threads}," in plan
    np.testing.assert_equal(
        strop.run_model(path, [many], "--threads", 2), oracle(model, {"X": many})
    )


def test_string_labels_are_refused(strop, tmp_path):
    x, y = table()
    estimator = tree.DecisionTreeClassifier(max_depth=2).fit(x, np.where(y > 0, "yes", "no"))
    onnx.save(skl2onnx.to_onnx(estimator, x[:1]), tmp_path / "model.onnx")
    complaint = strop.fails("inspect", tmp_path / "model.onnx")
    assert "node 'TreeEnsembleClassifier'" in complaint
    assert "class labels that are strings are not supported" in complaint

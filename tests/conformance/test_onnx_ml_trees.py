"""Tree ensembles that no exporter would write, against ONNX Runtime, and damaged ones."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.conformance.onnx_models import Fed, OneNode, assert_same, f32

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
MEMBER = len(MODES)
TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"]
# A row for each of the leaves 1, 3 and 4 of `small_tree`.
ROWS = f32(0, 1, 2)[:, None]


def tensor(values, dtype):
    return numpy_helper.from_array(np.array(values, dtype))


def weight_lists(prefix, weights):
    """Each weight is (tree, node, target, value)."""
    trees, nodes, targets, values = zip(*weights, strict=True)
    return {
        f"{prefix}_treeids": trees,
        f"{prefix}_nodeids": nodes,
        f"{prefix}_ids": targets,
        f"{prefix}_weights": [float(value) for value in values],
    }


def small_tree(prefix, weights):
    """Each weight is (node, target, value)."""
    return {
        "nodes_treeids": [0] * 5,
        "nodes_nodeids": [0, 1, 2, 3, 4],
        "nodes_featureids": [0] * 5,
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_values": [0.5, 0.0, 1.5, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 3, 0, 0],
        "nodes_falsenodeids": [2, 0, 4, 0, 0],
        **weight_lists(prefix, [(0, *weight) for weight in weights]),
    }


def node(op, opset, x, attributes):
    given = {name: value for name, value in attributes.items() if value is not None}
    outputs = 2 if op.endswith("Classifier") else 1
    return OneNode(f"ai.onnx.ml.{op}", opset, Fed(x), outputs=outputs, **given)


def classifier(weights, labels, x=ROWS, **changes):
    attributes = small_tree("class", weights) | {"classlabels_int64s": labels} | changes
    return node("TreeEnsembleClassifier", 3, x, attributes)


def regressor(weights=((1, 0, 1), (3, 0, 2), (4, 0, 3)), x=ROWS, **changes):
    attributes = small_tree("target", weights) | {"n_targets": 1} | changes
    return node("TreeEnsembleRegressor", 3, x, attributes)


def of_opset_5(x=ROWS, **changes):
    attributes = {
        "n_targets": 2,
        "tree_roots": [0],
        "nodes_modes": tensor([0, 0], np.uint8),
        "nodes_featureids": [0, 0],
        "nodes_splits": tensor([0.5, 1.5], x.dtype),
        "nodes_truenodeids": [0, 1],
        "nodes_trueleafs": [1, 1],
        "nodes_falsenodeids": [1, 2],
        "nodes_falseleafs": [0, 1],
        "leaf_targetids": [0, 1, 0],
        "leaf_weights": tensor([0.2, 0.7, 0.9], x.dtype),
    }
    return node("TreeEnsemble", 5, x, attributes | changes)


@pytest.fixture
def check(strop, tmp_path):
    return lambda case, *how: assert_same(case.run(strop, tmp_path, *how), case.oracle())


def edge_numbers(dtype):
    tiny, largest = np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
    near = [np.nextafter(dtype(0.1), dtype(side)) for side in (0, 1)]
    return np.array([-np.inf, -largest, -tiny, -0.0, 0, tiny, 0.1, *near, np.inf, np.nan], dtype)


@pytest.mark.parametrize("backend", ["reference", "eigen"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_comparison_of_edge_numbers(check, dtype, backend):
    """Each stump has a target of its own."""
    numbers = edge_numbers(dtype)
    modes, thresholds, tracks = zip(*itertools.product(MODES, numbers, [0, 1]), strict=True)
    count = len(modes)
    attributes = {
        "n_targets": count,
        "nodes_treeids": np.repeat(range(count), 3),
        "nodes_nodeids": [0, 1, 2] * count,
        "nodes_featureids": [0] * 3 * count,
        "nodes_modes": [name for mode in modes for name in (mode, "LEAF", "LEAF")],
        "nodes_values_as_tensor": tensor(np.repeat(thresholds, 3), dtype),
        "nodes_missing_value_tracks_true": np.repeat(tracks, 3),
        "nodes_truenodeids": [1, 0, 0] * count,
        "nodes_falsenodeids": [2, 0, 0] * count,
        **weight_lists("target", [(i, leaf, i, leaf) for i in range(count) for leaf in (1, 2)]),
    }
    case = node("TreeEnsembleRegressor", 3, numbers[:, None], attributes)
    check(case, "shapes", "--backend", backend)


@pytest.mark.parametrize("nan_is_true", [0, 1])
@pytest.mark.parametrize("size", [1, 2, 3, 21])
def test_membership(check, size, nan_is_true):
    members = np.random.default_rng(size).permutation(40)[:size] * 2 - 9
    case = of_opset_5(
        np.append(np.arange(-10, 72), np.nan).astype(np.float32)[:, None],
        nodes_modes=tensor([MEMBER, MEMBER], np.uint8),
        membership_values=tensor([*members, np.nan, 4, 2, np.nan], np.float32),
        nodes_missing_value_tracks_true=[nan_is_true, 0],
    )
    check(case)


TWO_CLASSES = {
    "probabilities": [(1, 0, 0), (3, 0, 0.5), (4, 0, 0.8)],
    "margins": [(1, 0, -0.2), (3, 0, 0), (4, 0, 0.3)],
    "a leaf without weights": [(1, 0, -0.2), (4, 0, 0.3)],
    "the second class": [(1, 1, 0), (3, 1, 0.3), (4, 1, 0.8)],
    "both": [(1, 0, 0.9), (1, 1, -0.1), (3, 0, 0.7), (3, 1, 0.3), (4, 0, -0.2), (4, 1, 0.8)],
}


@pytest.mark.parametrize("transform", TRANSFORMS[:3])
@pytest.mark.parametrize("base", [None, [0.1], [0.05, -0.1]], ids=str)
@pytest.mark.parametrize("weights", TWO_CLASSES)
def test_two_classes(check, weights, base, transform):
    check(classifier(TWO_CLASSES[weights], [5, 7], base_values=base, post_transform=transform))


@pytest.mark.parametrize("base", [None, [0.05, -0.1]], ids=str)
def test_two_classes_of_which_a_row_reaches_one_or_none(check, base):
    check(classifier([(1, 0, 0.3), (3, 1, 0.4)], [5, 7], base_values=base))


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("base", [None, [0.2, 0.1, 0.2]], ids=str)
def test_three_classes_with_gaps_and_a_tie(check, base, transform):
    weights = [(1, 1, -0.1), (3, 2, 0.7), (3, 0, 0.1), (4, 0, 0.3), (4, 2, 0.3)]
    check(classifier(weights, [9, 5, 7], base_values=base, post_transform=transform))


@pytest.mark.parametrize("transform", ["LOGISTIC", "PROBIT"])
def test_one_class_and_one_target(check, transform):
    check(classifier(TWO_CLASSES["margins"], [5], base_values=[0.1], post_transform=transform))
    check(regressor(TWO_CLASSES["probabilities"], post_transform=transform))


@pytest.mark.parametrize("targets", [1, 2])
@pytest.mark.parametrize("function", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_aggregates(check, function, targets):
    """The second tree is a single leaf. One leaf has two weights for a target, and one has none."""
    lists = small_tree("target", [(1, 0, 1)])
    leaf = {"nodes_treeids": [4], "nodes_modes": ["LEAF"], "nodes_values": [0.0]}
    nodes = {name: lists[name] + leaf.get(name, [0]) for name in lists if name.startswith("nodes")}
    weights = [(0, 1, 0, 3), (4, 0, 0, 2), (0, 1, 0, 5), (0, 3, targets - 1, -1), (0, 2, 0, 99)]
    attributes = {"aggregate_function": function, "base_values": [10.0, 20.0][:targets]}
    check(regressor(**nodes, **weight_lists("target", weights), n_targets=targets, **attributes))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("number", range(5))
def test_the_numbered_options_of_opset_5(check, number, dtype):
    x = ROWS.astype(dtype)
    check(of_opset_5(x, post_transform=number, aggregate_function=number % 4, tree_roots=[0, 1]))


def test_weights_are_added_in_the_type_of_the_input(check):
    weights = tensor([1e9 + 1, 1e9 + 2, 1e9 + 3], np.float64)
    as_tensors = {
        "target_weights_as_tensor": weights,
        "base_values_as_tensor": tensor([-1e9], np.float64),
    }
    check(regressor(x=ROWS.astype(np.float64), target_weights=None, **as_tensors))


def test_integers_are_compared_as_float32(check):
    x = np.array([[2**24], [2**24 + 1], [2**24 + 2]])
    thresholds = [2.0**24, 0.0, 2.0**25, 0.0, 0.0]
    check(classifier(TWO_CLASSES["margins"], [5, 7], x, nodes_values=thresholds))


@pytest.mark.parametrize("known", ["shapes", "nothing"])
@pytest.mark.parametrize("x", [f32(1, 9), np.zeros((0, 1), np.float32)], ids=["vector", "no rows"])
def test_shapes_of_input(check, x, known):
    case = classifier(TWO_CLASSES["margins"], [5, 7], x)
    case.opset = 1  # ONNX Runtime refuses a vector in later ones.
    check(case, known)


def test_nodes_in_any_order_with_any_ids_and_a_shared_child(check):
    nodes = {
        "nodes_nodeids": [4, 0, 3, 1, 2],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "BRANCH_GT", "LEAF", "BRANCH_EQ"],
        "nodes_values": [0.5, 0.0, 1.5, 0.0, 1.0],
        "nodes_truenodeids": [0, 0, 0, 0, 0],
        "nodes_falsenodeids": [2, 0, 1, 0, 3],
    }
    check(regressor([(0, 0, 1), (1, 0, 2)], f32(0, 1, 1.2, 2)[:, None], **nodes))


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"nodes_featureids": [0, 0, 1, 0, 0, 0, 0]},
        {"nodes_truenodeids": [5, 5, 6, 5, 5, 0, 0]},
        {"nodes_modes": ["BRANCH_EQ"] * 2 + ["BRANCH_GT"] + ["BRANCH_EQ"] * 2 + ["LEAF"] * 2},
        {"nodes_missing_value_tracks_true": [1] * 7},
    ],
    ids=lambda change: "".join(change),
)
def test_a_chain_of_equalities_and_its_near_misses(check, change):
    chain = {
        "nodes_treeids": [0] * 7,
        "nodes_nodeids": list(range(7)),
        "nodes_featureids": [0] * 7,
        "nodes_modes": ["BRANCH_EQ"] * 5 + ["LEAF"] * 2,
        "nodes_values": [7.0, 1.0, 4.0, 0.0, 2.0, 0.0, 0.0],
        "nodes_truenodeids": [5, 5, 5, 5, 5, 0, 0],
        "nodes_falsenodeids": [1, 2, 3, 4, 6, 0, 0],
    }
    column = np.append(np.arange(-1, 9, 0.5), np.nan).astype(np.float32)
    x = np.stack([column, column[::-1]], axis=1)
    check(regressor([(5, 0, 1), (6, 0, 2)], x, **chain | change))


def test_a_deep_chain_of_shared_children_is_not_expanded(strop, tmp_path):
    """It has 2 ** depth paths, and recursion would overflow the stack."""
    depth = 50_000
    children = [*range(1, depth + 1), 0]
    case = regressor(
        [(depth, 0, 4)],
        nodes_treeids=[0] * (depth + 1),
        nodes_nodeids=list(range(depth + 1)),
        nodes_featureids=[0] * (depth + 1),
        nodes_modes=["BRANCH_LEQ"] * depth + ["LEAF"],
        nodes_values=[0.5] * (depth + 1),
        nodes_truenodeids=children,
        nodes_falsenodeids=children,
    )
    assert_same(case.run(strop, tmp_path), [f32(4, 4, 4)[:, None]])


def trees_that_share_a_chain(length):
    return of_opset_5(
        tree_roots=[0] * length,
        nodes_modes=tensor([0] * length, np.uint8),
        nodes_featureids=[0] * length,
        nodes_splits=tensor([0] * length, np.float32),
        nodes_truenodeids=[0] * length,
        nodes_trueleafs=[1] * length,
        nodes_falsenodeids=[*range(1, length), 0],
        nodes_falseleafs=[0] * (length - 1) + [1],
    )


DAMAGED = {
    "tree 0 has a cycle": regressor(nodes_truenodeids=[1, 0, 0, 0, 0]),
    "has a cycle": regressor(nodes_falsenodeids=[2, 0, 2, 0, 0]),
    "a cycle": of_opset_5(nodes_falsenodeids=[1, 1], nodes_falseleafs=[0, 0]),
    "nodes_truenodeids names node 5 of tree 0": regressor(nodes_truenodeids=[1, 0, 5, 0, 0]),
    "nodes_falsenodeids names node -1": regressor(nodes_falsenodeids=[-1, 0, 4, 0, 0]),
    "target_nodeids names node 1 of tree 3": regressor(target_treeids=[3, 0, 0]),
    "two nodes with the id 1": regressor(nodes_nodeids=[0, 1, 2, 1, 4]),
    "nodes_featureids holds -1": regressor(nodes_featureids=[-1] * 5),
    "nodes_featureids holds 4294967296": regressor(nodes_featureids=[2**32] * 5),
    "has 1 features, and the trees read 3": regressor(nodes_featureids=[0, 0, 2, 0, 0]),
    "target_ids holds 1, which is not from 0 to 0": regressor(target_ids=[0, 1, 0]),
    "nodes_values has 2 entries, and needs 5": regressor(nodes_values=[1.0, 2.0]),
    "nodes_modes has 1 entry": regressor(nodes_modes=["LEAF"]),
    "tracks_true has 1 entry": regressor(nodes_missing_value_tracks_true=[1]),
    "target_weights has 0 entries": regressor(target_weights=None),
    "base_values has 2 entries": regressor(base_values=[1.0, 2.0]),
    "both nodes_values and": regressor(nodes_values_as_tensor=tensor([0] * 5, np.float32)),
    "mode is 'BRANCH'": regressor(nodes_modes=["BRANCH"] * 5),
    "post_transform is 'TANH'": regressor(post_transform="TANH"),
    "n_targets is missing": regressor(n_targets=None),
    "needs 1 to 2 axes": regressor(x=ROWS[None]),
    "base_values has 1 entry, and needs 3": classifier([(1, 0, 1)], [1, 2, 3], base_values=[1.0]),
    "classlabels_int64s is missing": classifier([(1, 0, 1)], None),
    "PROBIT is not supported": classifier(TWO_CLASSES["margins"], [5, 7], post_transform="PROBIT"),
    "tree_roots holds 2": of_opset_5(tree_roots=[2]),
    "nodes_falsenodeids holds 3": of_opset_5(nodes_falsenodeids=[1, 3]),
    "leaf_targetids holds 2": of_opset_5(leaf_targetids=[0, 2, 0]),
    "nodes_modes holds 7": of_opset_5(nodes_modes=tensor([0, 7], np.uint8)),
    "no set for node 1": of_opset_5(nodes_modes=tensor([0, MEMBER], np.uint8)),
    "aggregate_function is 4": of_opset_5(aggregate_function=4),
    "share too many of their nodes": trees_that_share_a_chain(1000),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_model_is_refused(strop, cause, tmp_path):
    onnx.save(DAMAGED[cause].model(), tmp_path / "model.onnx")
    complaint = strop.fails("inspect", tmp_path / "model.onnx")
    assert "node 'TreeEnsemble" in complaint
    assert cause in complaint


def test_too_few_features_are_refused_in_the_run(strop, tmp_path):
    with pytest.raises(AssertionError, match="has 1 features, and the trees read 3"):
        regressor(nodes_featureids=[0, 0, 2, 0, 0]).run(strop, tmp_path, "nothing")

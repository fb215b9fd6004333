"""Each operator that the importer rewrites, on both sides of the opset that changed it."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.conformance.onnx_models import Fed, OneNode, assert_same, f32, floats, i64

X = Fed(floats(2, 4, 5, 6))
POSITIVE = Fed(np.abs(X.array) + 0.5)
WITH_ONES = Fed(floats(1, 3, 1, 2))
STATISTICS = [floats(4), floats(4) * 2, floats(4) - 1, floats(4) + 2]
REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


def attributes_that_became_inputs():
    yield OneNode("Clip", 7, X, min=-0.25, max=0.5)
    yield OneNode("Clip", 10, X, max=0.5)
    yield OneNode("Clip", 11, X, None, np.array(0.5, np.float32))
    yield OneNode("Pad", 7, X, pads=[0, 0, 1, 2, 0, 1, 0, 3], value=1.5)
    yield OneNode("Pad", 10, X, pads=[0, 0, 1, 2, 0, 0, 2, 1], mode="reflect")
    yield OneNode("Pad", 11, X, i64(0, 0, 1, -2, 0, 0, 2, 1))
    yield OneNode("Pad", 18, X, i64(1, 2), None, i64(-1), mode="edge")
    yield OneNode("Slice", 9, X, starts=[1, -3], ends=[2**63 - 1, -1])
    yield OneNode("Slice", 9, X, starts=[1], ends=[3], axes=[2])
    yield OneNode("Slice", 10, X, i64(4), i64(0), i64(3), i64(-2))
    yield OneNode("TopK", 9, X, outputs=2, k=2, axis=1)
    yield OneNode("TopK", 11, X, i64(3), outputs=2, largest=0)
    yield OneNode("Squeeze", 11, WITH_ONES, axes=[-2])
    yield OneNode("Squeeze", 7, WITH_ONES)
    yield OneNode("Squeeze", 13, WITH_ONES, i64(0))
    yield OneNode("Unsqueeze", 11, X, axes=[-1, 1])
    yield OneNode("Unsqueeze", 13, X, i64(2))
    yield OneNode("Split", 7, X, outputs=2, axis=1, split=[1, 3])
    yield OneNode("Split", 11, X, outputs=3, axis=-1)
    yield OneNode("Split", 13, X, outputs=2)
    yield OneNode("Split", 13, X, i64(2, 3), outputs=2, axis=2)
    yield OneNode("Split", 18, X, outputs=2, axis=2, num_outputs=2)
    for name in REDUCTIONS:
        yield OneNode(f"Reduce{name}", 12, POSITIVE, axes=[-1, 1], keepdims=0)
        yield OneNode(f"Reduce{name}", 18, POSITIVE, i64(2))
    yield OneNode("ReduceMean", 7, X)
    yield OneNode("ReduceSum", 13, X, i64(), noop_with_empty_axes=1)


def softmaxes():
    for op in ["Softmax", "LogSoftmax", "Hardmax"]:
        yield OneNode(op, 7, X)
        yield OneNode(op, 11, X, axis=-2)
        yield OneNode(op, 12, X, axis=3)
        yield OneNode(op, 13, X)
        yield OneNode(op, 13, X, axis=1)
    yield OneNode("Softmax", 11, X, axis=0)
    yield OneNode("Softmax", 11, Fed(floats(2, 7, 1, 1)))


def resizes():
    # In float32 some of the ties at these sizes come out just beside a half.
    for rounding in ("round_prefer_floor", "round_prefer_ceil"):
        image, sizes = Fed(floats(1, 1, 20, 14)), i64(1, 1, 6, 19)
        yield OneNode("Resize", 13, image, None, None, sizes, nearest_mode=rounding)
    for mode in ["nearest", "linear"]:
        yield OneNode("Upsample", 7, X, scales=[1.0, 1.0, 2.0, 1.5], mode=mode)
        yield OneNode("Upsample", 9, X, f32(1, 1, 1.75, 3), mode=mode)
        for scales in [f32(1, 1, 1.75, 2), f32(1, 1, 0.75, 0.4), f32(1, 1, 0.75, 1.75)]:
            yield OneNode("Resize", 10, X, scales, mode=mode)
            yield OneNode("Resize", 10, X, Fed(scales), mode=mode)
        yield OneNode("Resize", 11, X, f32(), f32(1, 1, 2, 1.5), mode=mode)
        yield OneNode("Resize", 11, X, f32(), f32(), i64(2, 4, 8, 4), mode=mode)
        yield OneNode("Resize", 13, X, None, None, i64(2, 4, 8, 4), mode=mode)
    # These scales give fractions of a pixel.
    corners = {"coordinate_transformation_mode": "align_corners"}
    for mode in ["nearest", "linear", "cubic"]:
        yield OneNode("Resize", 13, X, None, f32(1, 1, 0.5, 1.75), mode=mode, **corners)
        yield OneNode("Resize", 13, X, None, Fed(f32(1, 1, 1.1, 0.6)), mode=mode, **corners)
        yield OneNode("Resize", 18, X, None, f32(0.7, 0.3), axes=[3, 2], mode=mode, **corners)
    for rounding in ["floor", "round_prefer_floor"]:
        modes = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": rounding}
        yield OneNode("Resize", 11, X, f32(), f32(1, 1, 2, 0.5), **modes)


def other_changes():
    yield OneNode("BatchNormalization", 7, X, *STATISTICS, spatial=1, momentum=0.5, epsilon=0.1)
    yield OneNode("BatchNormalization", 7, X, *[floats(4, 5, 6) + i for i in range(4)], spatial=0)
    yield OneNode("BatchNormalization", 15, X, *STATISTICS, training_mode=0)
    yield OneNode("Cast", 19, Fed(X.array * 9), to=TensorProto.INT32, saturate=1)
    yield OneNode("GroupNormalization", 21, X, *STATISTICS[:2], num_groups=2)
    for opset, mode in [(16, "bilinear"), (16, "bicubic"), (20, "linear"), (20, "cubic")]:
        yield OneNode("GridSample", opset, X, floats(2, 3, 3, 2), mode=mode)
    for opset in [10, 16]:
        boxes = f32(0, 1, 4, 3.5, 1, 0.5, 5, 4).reshape(2, 4)
        yield OneNode("RoiAlign", opset, X, boxes, i64(1, 0), output_height=2, output_width=3)
    yield OneNode("OneHot", 9, Fed(i64(0, 2, 5)), i64(3), f32(-1, 2))
    yield OneNode("OneHot", 11, Fed(i64(0, -1, 5)), i64(3), f32(-1, 2))
    yield OneNode("ConstantOfShape", 9, Fed(i64(2, 3)), value=numpy_helper.from_array(i64(7)))
    yield OneNode("Gemm", 7, Fed(floats(3, 4)), floats(5, 4), floats(5), transB=1, beta=0.5)
    yield OneNode("Gemm", 11, Fed(floats(4, 3)), floats(4, 5), transA=1, alpha=2.0)
    yield OneNode("Reshape", 7, X, i64(0, -1))
    yield OneNode("Shape", 15, X, start=1, end=-1)


def decomposed():
    yield OneNode("CastLike", 19, Fed(X.array * 9), i64(0), saturate=1)
    yield OneNode("Dropout", 7, X, ratio=0.9)
    yield OneNode("Dropout", 13, X, np.array(0.9, np.float32), np.array(False), outputs=2, seed=1)
    yield OneNode("MeanVarianceNormalization", 13, X)
    yield OneNode("MeanVarianceNormalization", 9, X, axes=[1, 3])
    yield OneNode(
        "Scatter", 9, Fed(floats(2, 4)), i64(1, 3, 0, 2).reshape(2, 2), floats(2, 2), axis=1
    )
    for x in [Fed(floats(2, 3, 7)), X, Fed(floats(1, 2, 3, 4, 5))]:
        yield OneNode("GlobalAveragePool", 7, x)
        yield OneNode("GlobalMaxPool", 7, x)
    for p in [1, 2, 3]:
        yield OneNode("GlobalLpPool", 7, X, p=p)


def fused_convolutions():
    operands = [X, floats(3, 4, 3, 3), floats(3)]
    for name in ["Relu", "Sigmoid", "Tanh"]:
        yield OneNode("com.microsoft.FusedConv", 11, *operands, activation=name, pads=[1, 0, 1, 2])
    for name, params in [("LeakyRelu", [0.3]), ("Clip", [-0.5, 1.0]), ("HardSigmoid", [0.4, 0.3])]:
        yield OneNode(
            "com.microsoft.FusedConv", 11, *operands, activation=name, activation_params=params
        )
    addend = Fed(floats(2, 3, 3, 4))
    yield OneNode("com.microsoft.FusedConv", 11, *operands, addend, activation="Relu")
    yield OneNode("com.microsoft.FusedConv", 11, *operands[:2], None, addend)


CASES = [
    *attributes_that_became_inputs(),
    *softmaxes(),
    *resizes(),
    *other_changes(),
    *decomposed(),
    *fused_convolutions(),
]


@pytest.mark.parametrize("known", ["shapes", "ranks", "nothing"])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_matches_onnx_runtime(strop, tmp_path, case, known):
    assert_same(case.run(strop, tmp_path, known), case.oracle())


B = floats(6, 3)
C = floats(4, 1, 3)
CRD = X.array[:, :, :4].reshape(2, 4, 2, 2, 3, 2).transpose(0, 1, 3, 5, 2, 4).reshape(2, 16, 2, 3)
HALVES = np.array([1, 1, 1, 3], np.float16).reshape(2, 2)
# ONNX Runtime refuses these or departs from the specification, so the values are the latter's.
SPECIFIED = [
    (
        OneNode("OneHot", 9, Fed(i64(-1, 1)), i64(2), f32(0, 1)),
        [f32(0, 0, 0, 1).reshape(2, 2)],
    ),
    (OneNode("Dropout", 7, X, outputs=2), [X.array, np.ones_like(X.array)]),
    (OneNode("Dropout", 10, X, outputs=2), [X.array, np.ones_like(X.array, bool)]),
    (OneNode("Swish", 24, X), [X.array / (1 + np.exp(-X.array))]),
    (OneNode("Swish", 24, X, alpha=2.0), [X.array / (1 + np.exp(-2 * X.array))]),
    (OneNode("Softmax", 11, Fed(floats(2, 0, 3))), [floats(2, 0, 3)]),
    (OneNode("Range", 27, *map(np.array, f32(1, 7, 2)), stash_type=1), [f32(1, 3, 5)]),
    (
        OneNode("BitShift", 28, Fed(i64(-8, -8, 8)), i64(1, -1, -1), direction="RIGHT"),
        [i64(-4, -1, 0)],
    ),
    (OneNode("SpaceToDepth", 28, Fed(X.array[:, :, :4].copy()), blocksize=2, mode="CRD"), [CRD]),
    (OneNode("Gemm", 29, X, B, C, alpha=2.0, beta=0.5), [2 * X.array @ B + C / 2]),
    (
        OneNode("Gemm", 29, Fed(X.array.swapaxes(2, 3).copy()), B.T, transA=1, transB=1),
        [X.array @ B],
    ),
    (OneNode("Gemm", 29, Fed(floats(6)), B, floats(3), transA=1), [floats(6) @ B + floats(3)]),
    (OneNode("Gemm", 29, Fed(B.T.copy()), B, f32(np.nan), beta=0.0), [B.T @ B]),
    (
        OneNode("MeanVarianceNormalization", 29, Fed(f32(1, 3)), axes=[0], epsilon=1.0),
        [f32(-0.5, 0.5)],
    ),
    (
        OneNode("MeanVarianceNormalization", 29, Fed(HALVES), axes=[1]),
        [np.array([[0, 0], [-1, 1]], np.float16)],
    ),
]


@pytest.mark.parametrize(("case", "expected"), SPECIFIED, ids=[str(case) for case, _ in SPECIFIED])
def test_matches_the_specification(strop, tmp_path, case, expected):
    assert_same(case.run(strop, tmp_path), expected)


@pytest.mark.parametrize("known", ["shapes", "nothing"])
def test_group_normalization_had_a_scale_per_group(strop, tmp_path, known):
    scale, bias = f32(2, 3), f32(-1, 1)
    old = OneNode("GroupNormalization", 18, X, scale, bias, num_groups=2)
    new = OneNode("GroupNormalization", 21, X, scale.repeat(2), bias.repeat(2), num_groups=2)
    assert_same(old.run(strop, tmp_path, known), new.oracle())


SPARSE = helper.make_sparse_tensor(
    numpy_helper.from_array(f32(5, 7)), numpy_helper.from_array(i64(0, 2)), [3]
)


@pytest.mark.parametrize(
    ("attribute", "value", "expected"),
    [
        ("value", numpy_helper.from_array(X.array), X.array),
        ("value_float", 1.5, np.array(1.5, np.float32)),
        ("value_floats", [1.5], f32(1.5)),
        ("value_int", -3, np.array(-3, np.int64)),
        ("value_ints", [2**40, -3], i64(2**40, -3)),
        ("sparse_value", SPARSE, f32(5, 0, 7)),
    ],
)
def test_constant(strop, tmp_path, attribute, value, expected):
    assert_same(OneNode("Constant", 13, **{attribute: value}).run(strop, tmp_path), [expected])


REFUSED = [
    (OneNode("Split", 13, X, outputs=2, axis=2), "does not split into 2 equal parts"),
    (OneNode("Squeeze", 13, WITH_ONES, i64(0), axes=[2]), "both as an attribute and as an input"),
    (OneNode("Constant", 13, value_string="text"), "the element type string"),
    (OneNode("GlobalMaxPool", 13, Fed(floats(2, 3))), "no spatial axis"),
    (
        OneNode("com.microsoft.FusedConv", 13, X, floats(1, 4, 1, 1), activation="Mish"),
        "the activation 'Mish'",
    ),
    (
        OneNode("com.microsoft.FusedConv", 13, X, floats(1, 4, 1, 1), activation="Clip"),
        "Clip takes 2",
    ),
]


@pytest.mark.parametrize(("case", "cause"), REFUSED, ids=[str(case) for case, _ in REFUSED])
def test_refusal_names_the_file_the_node_and_the_cause(strop, tmp_path, case, cause):
    path = tmp_path / "model.onnx"
    onnx.save(case.model(), path)
    message = strop.fails("inspect", path)
    assert all(part in message for part in [path.name, f"({case.node.op_type})", cause]), message

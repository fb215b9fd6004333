"""Strop against LiteRT, on generated TFLite models."""

import re

import numpy as np
import pytest

from tests.conformance.tflite_cases import CASES
from tests.conformance.tflite_cases.case import TANH, floats
from tests.conformance.tflite_cases.programs import PROGRAMS
from tests.conformance.tflite_models import (
    BUILTINS,
    Model,
    Scale,
    as_pairs,
    assert_same,
    filled,
    options,
    run_litert,
    schema,
)

FEWEST_BUILTINS = 125


@pytest.mark.parametrize("case", CASES, ids=str)
def test_one_operator(strop, tmp_path, case):
    fixed, dynamic = tmp_path / "fixed.tflite", tmp_path / "dynamic.tflite"
    feeds = case.write(fixed)
    expected = as_pairs(run_litert(fixed, feeds, case.reference))
    for path, inputs in ((fixed, feeds), (dynamic, case.write(dynamic, dynamic=True))):
        assert_same(strop.run_model(path, as_pairs(inputs), "--threads", 1), expected, case.slack)


@pytest.mark.parametrize("build", PROGRAMS)
def test_subgraphs_and_variables(strop, tmp_path, build):
    path = tmp_path / "model.tflite"
    for feeds in build(path):
        assert_same(strop.run_model(path, feeds, "--threads", 1), run_litert(path, feeds))


def builtins_in(path):
    codes = {
        x.builtinCode for x in schema.ModelT.InitFromPackedBuf(path.read_bytes()).operatorCodes
    }
    return {name for name, code in BUILTINS.items() if code in codes}


def test_every_supported_builtin_is_compared_with_litert(strop, tmp_path):
    model, path = Model(), tmp_path / "model.tflite"
    for name in BUILTINS:
        model.add(name, [])
    message = strop.fails("run", model.save(path, []))
    supported = set(BUILTINS) - set(re.findall(r"^  (\w+) \(", message, re.MULTILINE))
    compared = {case.op for case in CASES if case.op in BUILTINS} | {"DENSIFY"}
    for build in PROGRAMS:
        build(path)
        compared |= builtins_in(path)
    assert supported == compared
    assert len(compared) >= FEWEST_BUILTINS


def sparse_level(size, rows=None):
    """A dense level, or a compressed one that keeps the given indices under each parent."""
    if rows is None:
        return filled("DimensionMetadata", denseSize=size)
    return filled(
        "DimensionMetadata",
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=schema.SparseIndexVector.Int32Vector,
        arraySegments=filled("Int32Vector", values=np.cumsum([0, *map(len, rows)]).tolist()),
        arrayIndicesType=schema.SparseIndexVector.Uint16Vector,
        arrayIndices=filled("Uint16Vector", values=[index for row in rows for index in row]),
    )


@pytest.mark.parametrize(
    ("order", "blocked", "levels", "count"),
    [
        ([0, 1], [], [(4,), (6, [[0, 5], [], [2], [1, 3]])], 5),
        ([1, 0], [], [(6, [[1, 4]]), (4, [[3], [0, 2]])], 3),
        ([0, 1, 2], [1], [(4,), (2, [[1], [0, 1], [], [0]]), (3,)], 12),
        ([0, 1, 2, 3], [0, 1], [(2,), (2, [[1], [0]]), (2,), (3,)], 12),
    ],
)
def test_densify(strop, tmp_path, order, blocked, levels, count):
    model = Model()
    sparse = model.constant(floats(count))
    model.graph.tensors[sparse].shape = [4, 6]
    model.graph.tensors[sparse].sparsity = filled(
        "SparsityParameters",
        traversalOrder=order,
        blockMap=blocked,
        dimMetadata=[sparse_level(*level) for level in levels],
    )
    path = model.save(tmp_path / "sparse.tflite", model.add("DENSIFY", [sparse]))
    assert_same(strop.run_model(path, []), run_litert(path, []))


def test_an_ellipsis_may_stand_for_no_axis(strop, tmp_path):
    """LiteRT always gives it one, unlike TensorFlow and NumPy."""
    model, x = Model(), floats(4, 5)
    bounds = [model.constant(np.array(row, np.int32)) for row in ([1, 0, 2], [3, 0, 5], [1, 1, 1])]
    y = model.add(
        "STRIDED_SLICE", [model.input(x), *bounds], options("StridedSlice", ellipsisMask=2)
    )
    assert_same(strop.run_model(model.save(tmp_path / "model.tflite", y), [x]), [x[1:3, ..., 2:5]])


def test_a_buffer_may_be_longer_than_its_tensor(strop, tmp_path):
    model, x = Model(), floats(3)
    addend = model.constant(floats(4))
    model.graph.tensors[addend].shape = [3]
    path = model.save(tmp_path / "model.tflite", model.add("ADD", [model.input(x), addend]))
    assert_same(strop.run_model(path, [x]), run_litert(path, [x]))


def test_a_hybrid_operator_does_not_ignore_a_zero_point(strop, tmp_path):
    model = Model()
    factors = model.constant(np.ones((3, 4), np.int8), Scale(0.1, zero=5))
    y = model.add("FULLY_CONNECTED", [model.input(floats(2, 4)), factors])
    assert "zero point" in strop.fails("inspect", model.save(tmp_path / "model.tflite", y))


def test_fused_tanh(strop, tmp_path):
    """Most of LiteRT's kernels only clamp, and skip this activation, so NumPy is the oracle."""
    model, x = Model(), floats(6)
    settings = options("Add", fusedActivationFunction=TANH)
    path = model.save(tmp_path / "tanh.tflite", model.add("ADD", [model.input(x)] * 2, settings))
    assert_same(strop.run_model(path, [x]), [np.tanh(x + x)])


def test_shapes_computed_as_converters_write_them(strop, tmp_path):
    """A transposed convolution and a flattening, on sizes taken from SHAPE."""
    model, whole = Model(), [np.int32]
    x = model.input(floats(1, 1, 1, 2), dynamic=True)
    (shape,) = model.add("SHAPE", [x], options("Shape", outType=schema.TensorType.INT32), whole)

    def number(value):
        return model.constant(np.array(value, np.int32))

    def size(axis, factor):
        bounds = [number([axis]), number([axis + 1]), number([1])]
        shrink = options("StridedSlice", shrinkAxisMask=1)
        picked = model.add("STRIDED_SLICE", [shape, *bounds], shrink, whole)
        return model.add("MUL", [*picked, number(factor)], options("Mul"), whole)[0]

    def pack(*sizes):
        return model.add("PACK", sizes, options("Pack", valuesCount=len(sizes)), whole)

    wanted = pack(size(0, 1), size(1, 2), size(2, 2), number(3))
    settings = options("TransposeConv", strideH=2, strideW=2)
    y = model.add("TRANSPOSE_CONV", [*wanted, model.constant(floats(3, 3, 3, 2)), x], settings)
    flat = model.add("RESHAPE", y + pack(size(0, 1), number(-1)))
    path = model.save(tmp_path / "computed.tflite", flat)
    for value in (floats(1, 2, 3, 2), floats(3, 5, 1, 2)):
        assert_same(strop.run_model(path, [value]), run_litert(path, [value]))


def test_lists_all_unsupported_operators_of_a_published_model(strop, shared):
    message = strop.fails("run", shared / "unsupported/mp_face_attention.tflite")
    for name in ("Landmarks2TransformMatrix", "TransformLandmarks", "TransformTensorBilinear"):
        assert name in message

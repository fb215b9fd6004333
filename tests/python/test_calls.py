"""What a call takes and returns."""

import gc
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import helper

import strop
from tests.python import models

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.ones((2, 3), np.float32)
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.fixture(scope="module")
def model():
    return strop.load(models.difference_and_sum())


def test_inputs_go_by_position_or_name(model):
    for outputs in model(A, B), model(A, b=B), model(b=B, a=A):
        assert isinstance(outputs, tuple)
        assert_array_equal(outputs, [A - B, A + B], strict=True)


def test_a_profile_takes_a_calls_arguments(model):
    profile = model.profile(A, b=B.tolist())
    assert [(node["op"], node["shape"]) for node in profile["nodes"]] == [
        ("Sub", [2, 3]),
        ("Add", [2, 3]),
    ]
    assert profile["advice"] == []
    with pytest.raises(strop.InvalidError):
        model.profile(A)


@pytest.mark.parametrize(
    "dtype", [*INTEGERS, "bool", "float16", "float32", "float64", ml_dtypes.bfloat16]
)
def test_every_type_goes_in_and_out(dtype):
    x = np.array([0, 1, 100, 0]).astype(dtype)
    mirror = strop.load(models.mirror(dtype))
    assert_array_equal(mirror(x)[0], x, strict=True)
    assert_array_equal(mirror(x[::-1])[0], x[::-1], strict=True)


@pytest.mark.parametrize(
    "a",
    [
        pytest.param(np.asfortranarray(A), id="column-major"),
        pytest.param(np.repeat(A, 2, axis=1)[:, ::2], id="strided"),
        pytest.param(A[::-1, ::-1], id="reversed"),
        pytest.param(np.broadcast_to(A[1], (2, 3)), id="broadcast"),
        pytest.param(A.astype(">f4"), id="big-endian"),
        pytest.param(np.frombuffer(A.tobytes(), np.float32).reshape(2, 3), id="read-only"),
        pytest.param(np.ndarray((2, 3), np.float32, b"." + A.tobytes(), 1), id="unaligned"),
        pytest.param(A.view(np.recarray), id="subclass"),
        pytest.param(memoryview(A), id="buffer"),
        pytest.param(A.tolist(), id="list"),
    ],
)
def test_any_memory_layout_is_taken(model, a):
    assert_array_equal(model(a, B)[0], np.asarray(a) - B)


def test_shapes_may_change_between_calls(model):
    for batch in 4, 1, 0, 300, 4:
        a = np.arange(batch * 3, dtype=np.float32).reshape(batch, 3)
        assert_array_equal(model(a, a)[1], 2 * a, strict=True)
        model.release_memory()


@pytest.mark.parametrize("value", [7, np.int64(7), np.array(7), np.array(7, np.longlong)])
def test_scalars(value):
    (y,) = strop.load(models.mirror(np.int64, ()))(value)
    assert_array_equal(y, np.array(7, np.int64), strict=True)


def test_an_output_whose_shape_depends_on_values():
    nodes = [helper.make_node("Tile", ["x", "times"], ["y"])]
    model = strop.load(models.onnx_model(nodes, {"x": [1], "times": [1]}, {"y": None}, dtype=int))
    results = [model([7], [times])[0] for times in (3, 0, 1)]
    assert [y.tolist() for y in results] == [[7, 7, 7], [], [7]]


def test_outputs_are_the_callers_own():
    model = strop.load(models.mirror())
    x = np.array([1, 2], np.float32)
    (first,) = model(x)
    (second,) = model(first)
    x[:] = 0
    second += 10
    del model
    gc.collect()
    assert (first.tolist(), second.tolist()) == ([1, 2], [11, 12])


def test_only_an_input_that_cannot_be_read_in_place_is_copied(model):
    def bytes_taken_by_numpy(*args):
        tracemalloc.start()
        model(*args)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    a = np.ones((100_000, 3), np.float32)
    assert bytes_taken_by_numpy(a, a) < a.nbytes / 10
    assert bytes_taken_by_numpy(a, memoryview(a)) < a.nbytes / 10
    assert a.nbytes <= bytes_taken_by_numpy(a, a[::-1]) < a.nbytes * 1.1


def test_a_call_keeps_no_reference(model):
    a = A.copy()
    before = sys.getrefcount(a)
    model(a, b=a)
    model(a, B.tolist())
    with pytest.raises(strop.InvalidError):
        model(a, B[0])
    assert sys.getrefcount(a) == before


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((A,), {}, "no value is given for 'b'"),
        ((A, B, B), {}, "3 inputs are given.*'a', 'b'"),
        ((A,), {"c": B}, "no input 'c'.*'a', 'b'"),
        ((A,), {"a": B}, "'a' is given twice"),
        ((A, B.astype(np.float64)), {}, "'b' is float64, but must be float32"),
        ((A, None), {}, "'b' is NoneType"),
        ((A, "text"), {}, "'b' is str"),
        ((A, [[1, 2], [3]]), {}, "'b' must be float32"),
        ((A, np.ones((2, 4), np.float32)), {}, "'b'.*4"),
        ((A, B[0]), {}, "'b'"),
        ((A, np.ones((5, 3), np.float32)), {}, "2.*5|5.*2"),
    ],
)
def test_a_wrong_call_is_explained_and_does_no_harm(model, args, kwargs, message):
    with pytest.raises(strop.InvalidError, match=message):
        model(*args, **kwargs)
    assert_array_equal(model(A, B)[0], A - B)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("uint8", [256]),
        ("uint8", [-1]),
        ("int32", [1.5]),
        ("float16", [1e9]),
        ("bfloat16", [1e300]),
        ("bool", [2]),
    ],
)
def test_numbers_that_do_not_fit_are_refused(dtype, value):
    with pytest.raises(strop.InvalidError, match=f"'x'.*{dtype}"):
        strop.load(models.mirror(dtype))(value)


def test_a_failure_in_a_kernel_names_the_node():
    nodes = [helper.make_node("Gather", ["x", "i"], ["y"], name="lookup")]
    model = strop.load(models.onnx_model(nodes, {"x": [2], "i": [1]}, {"y": [1]}, dtype=np.int64))
    with pytest.raises(strop.InvalidError, match="lookup"):
        model([5, 6], [2])
    assert model([5, 6], [1])[0] == [6]


def test_state_is_kept_per_clone_until_it_is_reset(shared):
    folder = shared / "cases/mnist_lstm_f32_tflite"
    model, x = strop.load(folder / "model.tflite"), np.load(folder / "input_0.npy")
    first, second = model(x), model(x)
    assert not np.array_equal(first, second)
    clone = model.clone()
    assert_array_equal(clone(x), first)
    model.reset()
    assert_array_equal(model(x), first)
    clone.release_memory()
    assert_array_equal(clone(x), second)

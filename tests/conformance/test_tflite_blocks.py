"""Blockwise and 4-bit weights beside LiteRT, and that they stay packed."""

import numpy as np
import pytest

from tests.conformance.tflite_models import (
    OMITTED,
    Model,
    Scale,
    assert_same,
    filled,
    options,
    run_litert,
    schema,
)

ROWS, DEPTH, BLOCK = 37, 96, 32
random = np.random.default_rng(3)
NUMBERS = random.integers(-8, 8, (ROWS, DEPTH)).astype(np.int8)
SCALES = random.uniform(0.01, 0.05, (ROWS, DEPTH // BLOCK)).astype(np.float16)
REAL = NUMBERS * SCALES.astype(np.float32).repeat(BLOCK, 1)
BIAS = random.uniform(-1, 1, ROWS).astype(np.float32)


def blockwise(model, scales=SCALES, **fields):
    index = model.constant(NUMBERS, int4=True)
    details = {"scales": model.constant(scales), "zeroPoints": -1, "blockSize": BLOCK} | fields
    model.graph.tensors[index].quantization = filled(
        "QuantizationParameters",
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=filled("BlockwiseQuantization", **details),
    )
    return index


def rows_far_from_ties(count):
    """Each spans 255 steps of 1/64, so that every way of scaling rounds it alike."""
    steps = random.integers(-99, 154, (count, DEPTH)) + 0.25
    steps[:, :2] = -100, 155
    return (steps / 64).astype(np.float32)


def kernels_of(strop, path):
    return [node["kernel"].split()[0] for node in strop.json("inspect", path)["nodes"]]


@pytest.mark.parametrize("count", [1, 2, 7])
@pytest.mark.parametrize("kind", ["blocks", "channels"])
def test_fully_connected(strop, tmp_path, kind, count):
    model, x = Model(), rows_far_from_ties(count)
    source = model.input(x)
    if kind == "channels":
        weights = model.constant(NUMBERS, Scale(SCALES[:, 0]), int4=True)
    else:
        weights = blockwise(model)
    settings = options("FullyConnected", asymmetricQuantizeInputs=kind == "channels")
    y = model.add("FULLY_CONNECTED", [source, weights, model.constant(BIAS)], settings)
    path = model.save(tmp_path / "model.tflite", y)
    # Only the optimized kernel takes blocks.
    assert_same(strop.run_model(path, [x]), run_litert(path, [x], reference=kind == "channels"))
    assert kernels_of(strop, path) == ["simd.BlockMatMul"]


def test_older_converters_leave_the_zero_points_at_tensor_zero(strop, tmp_path):
    model, x = Model(), rows_far_from_ties(2)
    y = model.add("FULLY_CONNECTED", [model.input(x), blockwise(model, zeroPoints=0), OMITTED])
    path = model.save(tmp_path / "model.tflite", y)
    assert_same(strop.run_model(path, [x]), [np.round(x * 64) / 64 @ REAL.T])


def test_embedding_lookup(strop, tmp_path):
    model, ids = Model(), np.array([36, 0, 17], np.int32)
    y = model.add("EMBEDDING_LOOKUP", [model.input(ids), blockwise(model)])
    path = model.save(tmp_path / "model.tflite", y)
    assert_same(strop.run_model(path, [ids]), run_litert(path, [ids]))
    assert kernels_of(strop, path) == ["simd.BlockDequantize"]
    np.save(tmp_path / "ids.npy", ids + 1)
    assert "the index 37 is out of range" in strop.fails("run", path, tmp_path / "ids.npy")


def test_dequantized_weights_leave_the_input_in_float(strop, tmp_path):
    model, x = Model(), rows_far_from_ties(3)
    source = model.input(x)
    zero_points = random.integers(-8, 8, SCALES.shape).astype(np.int8)
    weights = blockwise(model, zeroPoints=model.constant(zero_points), blockShape=[1, BLOCK])
    y = model.add("FULLY_CONNECTED", [source, *model.add("DEQUANTIZE", [weights]), OMITTED])
    path = model.save(tmp_path / "model.tflite", y)
    real = REAL - (zero_points * SCALES.astype(np.float32)).repeat(BLOCK, 1)
    assert_same(strop.run_model(path, [x]), [x @ real.T])
    assert kernels_of(strop, path) == ["simd.BlockMatMul"]


def test_tensors_with_one_buffer_are_stored_once(strop, tmp_path):
    def converted_size(shares):
        model, x = Model(), rows_far_from_ties(1)
        source, first, second = model.input(x), blockwise(model), blockwise(model)
        if shares:
            model.graph.tensors[second].buffer = model.graph.tensors[first].buffer
        outputs = [model.add("FULLY_CONNECTED", [source, w, OMITTED])[0] for w in (first, second)]
        path = model.save(tmp_path / "model.tflite", outputs)
        return strop.json("convert", path, "-o", tmp_path / "model.strop")["bytes"]

    assert converted_size(shares=False) - converted_size(shares=True) >= NUMBERS.size // 2 - 64


@pytest.mark.parametrize(
    ("op", "fields", "words"),
    [
        ("FULLY_CONNECTED", {"blockSize": 0}, "blocks of 0"),
        ("FULLY_CONNECTED", {"blockSize": 16}, "not a constant of 222 numbers"),
        ("FULLY_CONNECTED", {"zeroPoints": 99}, "zero points"),
        ("FULLY_CONNECTED", {"blockShape": [2, 32]}, "not parts of a row"),
        ("BATCH_MATMUL", {}, "its quantization is blockwise"),
    ],
)
def test_blocks_that_do_not_fit_are_refused(strop, tmp_path, op, fields, words):
    model = Model()
    y = model.add(op, [model.input(rows_far_from_ties(1)), blockwise(model, **fields)])
    assert words in strop.fails("inspect", model.save(tmp_path / "model.tflite", y))

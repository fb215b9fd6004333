"""`strop convert --weights int4`."""

import numpy as np
import pytest

from tests.support.network import Network

WORDS, DEPTH = 512, 160
IDS = np.array([[3, 511, 40, 7]], np.int64)
# Rounding normal weights to the nearest of 16 levels, with the largest of 32 at one end, moves
# them by 8.6%. Rounding the input to int8 adds a little.
WEIGHT_ERROR = 0.09


def relative_error(after, before):
    return np.linalg.norm(after - before) / np.linalg.norm(before)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.strop"


def kernels_of(strop, path):
    return [node["kernel"].split()[0] for node in strop.json("inspect", path)["nodes"]]


@pytest.mark.parametrize("op", ["MatMul", "Gemm"])
def test_a_product_shrinks_and_the_report_says_how_far_it_moved(strop, tmp_path, out, op):
    net = Network()
    x = net.input("x", [20, DEPTH + 7])
    if op == "MatMul":
        y = net.op("MatMul", x, net.normal(DEPTH + 7, WORDS))
    else:
        y = net.op("Gemm", x, net.normal(WORDS, DEPTH + 7), net.normal(WORDS), transB=1)
    model = net.save(tmp_path / "model.onnx", net.op("LeakyRelu", y, alpha=0.9))
    np.save(sample := tmp_path / "x.npy", net.normal(20, DEPTH + 7))
    report = strop.json("convert", model, sample, "-o", out, "--weights", "int4")
    assert report["shrunk_weights"] == 1
    assert out.stat().st_size < 0.18 * model.stat().st_size
    assert kernels_of(strop, out) == ["simd.BlockMatMul"]
    error = relative_error(*(strop.run_model(path, [sample])[0] for path in (out, model)))
    assert 0.01 < error < WEIGHT_ERROR
    assert report["moved_outputs"][0]["relative_error"] == pytest.approx(error, rel=1e-3)
    assert "moved by" in strop.succeeds("convert", model, "-o", out, "--weights", "int4")


def test_a_models_own_noise_is_not_reported_as_a_change(strop, tmp_path, out):
    net = Network()
    x = net.input("x", [1, 100])
    model = net.save(tmp_path / "model.onnx", net.op("Add", x, net.op("RandomNormalLike", x)))
    (moved,) = strop.json("convert", model, "-o", out, "--weights", "int4")["moved_outputs"]
    assert moved["largest_change"] == 0


def test_an_output_that_changes_its_shape_is_not_reported_as_unmoved(strop, tmp_path, out):
    net = Network()
    weights = net.normal(DEPTH, WORDS)
    # Rounding makes some of the weights zero.
    y = net.op("NonZero", net.op("MatMul", net.input("x", [DEPTH, DEPTH]), weights))
    np.save(sample := tmp_path / "x.npy", np.eye(DEPTH, dtype=np.float32))
    arguments = "convert", net.save(tmp_path / "model.onnx", y), sample, "-o", out, "--weights=int4"
    (moved,) = strop.json(*arguments)["moved_outputs"]
    assert (moved["compared"], moved["relative_error"]) == (False, None)
    assert "so it was not compared" in strop.succeeds(*arguments)


def test_a_head_whose_logits_are_scaled_stays_tied(strop, tmp_path, out):
    net = Network()
    table = net.normal(10_000, 32)
    rows = net.op("Gather", table, net.input("ids", IDS.shape, IDS.dtype))
    logits = net.op("Div", net.op("MatMul", rows, table.T.copy()), np.array(6, np.float32))
    model = net.save(tmp_path / "model.onnx", logits)
    assert strop.json("convert", model, "-o", out, "--weights", "int4")["shrunk_weights"] == 1


def test_a_table_that_holds_a_mask_stays_exact(strop, tmp_path, out):
    net = Network()
    table = np.where(np.tri(WORDS, DEPTH), net.normal(WORDS, DEPTH), np.float32(-1e4))
    rows = net.op("Gather", table, net.input("ids", IDS.shape, IDS.dtype))
    strop.succeeds("convert", net.save(tmp_path / "model.onnx", rows), "-o", out, "--weights=int4")
    np.testing.assert_array_equal(strop.run_model(out, [IDS])[0], table[IDS])


@pytest.mark.parametrize("tied", [True, False])
def test_a_table_shares_the_heads_weights_or_keeps_eight_bits(strop, tmp_path, out, tied):
    net = Network()
    table = net.normal(WORDS, DEPTH)
    rows = net.op("Gather", table, net.input("ids", IDS.shape, IDS.dtype))
    head = (table if tied else table[::-1]).T.copy()
    model = net.save(tmp_path / "model.onnx", rows, net.op("MatMul", rows, head))
    report = strop.json("convert", model, "-o", out, "--weights", "int4")
    assert report["shrunk_weights"] == (1 if tied else 2)
    assert kernels_of(strop, out) == ["simd.BlockDequantize", "simd.BlockMatMul"]
    error = relative_error(strop.run_model(out, [IDS])[0], table[IDS])
    assert (0.05 < error < 0.1) if tied else (0 < error < 0.01)


def test_small_infinite_and_designed_matrices_are_left_alone(strop, tmp_path, out):
    net = Network()
    infinite = net.normal(DEPTH, WORDS)
    infinite[5, 5] = np.inf
    sums = np.tri(DEPTH, WORDS, dtype=np.float32)
    x = net.input("x", [1, DEPTH])
    outputs = [net.op("MatMul", x, w) for w in (net.normal(DEPTH, 10), infinite, sums)]
    model = net.save(tmp_path / "model.onnx", *outputs)
    assert strop.json("convert", model, "-o", out, "--weights", "int4")["shrunk_weights"] == 0

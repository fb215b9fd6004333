"""`strop compare A B`, on two files of one model."""

import json

import numpy as np
import pytest

from tests.cli.helpers import assert_refused, mirror
from tests.support.network import Network

CHANNELS, SIDE, LAYERS = 16, 12, 5


def rounded(net, x, scale):
    parameters = np.array(scale, np.float32), np.array(0, np.int8)
    return net.op("DequantizeLinear", net.op("QuantizeLinear", x, *parameters), *parameters)


def stack(path, prefix="conv", scales=None, *, channels_last=False, residual=False):
    """Convolutions with Relu. With `scales` it is in QDQ form, and each result has its scale."""
    net, random = Network(), np.random.default_rng(1)
    if channels_last:
        x = net.op("Transpose", net.input("picture", [1, SIDE, SIDE, CHANNELS]), perm=[0, 3, 1, 2])
    else:
        x = net.input("x", [1, CHANNELS, SIDE, SIDE])
    x = rounded(net, x, 1 / 127) if scales else x
    for i in range(LAYERS):
        steps = random.integers(-127, 128, (CHANNELS, CHANNELS, 3, 3), np.int8)
        step = np.array(0.0005 if residual else 0.0016, np.float32)
        weights = net.op("DequantizeLinear", steps, step) if scales else steps * step
        y = net.op("Conv", x, weights, pads=[1] * 4, name=f"{prefix}{i}")
        x = net.op("Relu", net.op("Add", y, x) if residual else y)
        x = rounded(net, x, scales[i]) if scales else x
    if channels_last:
        x = net.op("Transpose", x, perm=[0, 2, 3, 1])
    return net.save(path, net.op("Identity", x, name=f"{prefix}_out"))


def scales_with(hurt, scale):
    return [scale if i == hurt else 0.04 for i in range(LAYERS)]


def by_node(result):
    return {layer["node"]: layer for layer in result["layers"]}


@pytest.mark.parametrize("hurt", [0, 2, 4])
@pytest.mark.parametrize("scale", [0.8, 0.003], ids=["coarse", "clipped"])
def test_the_hurt_layer_ranks_first_and_later_ones_only_inherit(strop, tmp_path, hurt, scale):
    other = stack(tmp_path / "b.onnx", "layer", scales_with(hurt, scale))
    result = strop.json("compare", stack(tmp_path / "a.onnx"), other)
    first, layers = result["layers"][0], by_node(result)
    assert (first["node"], first["other_node"]) == (f"conv{hurt}", f"layer{hurt}")
    assert first["own_error"] > 0.2
    for i in set(range(LAYERS)) - {hurt}:
        assert layers[f"conv{i}"]["own_error"] < 0.06
        assert (layers[f"conv{i}"]["error"] > 0.1) == (i > hurt)


def test_an_outputs_error_is_its_relative_rms_error(strop, tmp_path):
    net = Network()
    weights, x = net.normal(32, 64), net.normal(16, 32)
    exact = net.op("MatMul", net.input("x", [16, 32]), weights, name="product")
    first = net.save(tmp_path / "a.onnx", exact)
    second = net.save(tmp_path / "b.onnx", net.op("Neg", net.op("Neg", rounded(net, exact, 0.5))))
    np.save(tmp_path / "x.npy", x)
    y = x @ weights
    expected = np.linalg.norm(np.round(y / 0.5) * 0.5 - y) / np.linalg.norm(y)
    result = strop.json("compare", first, second, tmp_path / "x.npy")
    assert result["outputs"][0]["relative_error"] == pytest.approx(expected, rel=0.01)


def test_files_may_differ_in_order_names_and_axes(strop, tmp_path):
    plain = stack(tmp_path / "a.onnx", residual=True)
    other = stack(
        tmp_path / "b.onnx", "layer", scales_with(1, 0.8), channels_last=True, residual=True
    )
    for files in ((plain, other), (other, plain)):
        result = strop.json("compare", *files)
        assert (result["baseline"], result["layers"][0]["node"]) == (str(plain), "conv1")
        assert {layer["node"][-1] == layer["other_node"][-1] for layer in result["layers"]} == {
            True
        }
        assert len(result["layers"]) == LAYERS
        assert 0.1 < result["outputs"][0]["relative_error"] < 0.5


def test_a_layer_that_keeps_nothing_is_found_by_its_name(strop, tmp_path):
    other = stack(tmp_path / "b.onnx", scales=scales_with(2, 1000))
    first = strop.json("compare", stack(tmp_path / "a.onnx"), other)["layers"][0]
    assert (first["node"], first["own_error"]) == ("conv2", 1)


def test_a_channel_that_crowds_out_the_others_is_found(strop, tmp_path):
    """Beside that channel the layer's error is tiny, yet the next layer reads only the others."""

    def model(path, *, quantized):
        net, gains = Network(), np.float32([100] + [1] * (CHANNELS - 1))
        x = net.input("x", [CHANNELS, CHANNELS])
        for name, factors, scale in (
            ("spiked", gains, 8),
            ("deaf", (gains == 1)[:, None], 0.5),
            ("last", np.float32(0.1), 0.2),
        ):
            x = net.op("MatMul", x, net.normal(CHANNELS, CHANNELS) * factors, name=name)
            x = net.op("Relu", rounded(net, x, scale) if quantized else x)
        return net.save(path, x)

    files = model(tmp_path / "a.onnx", quantized=False), model(tmp_path / "b.onnx", quantized=True)
    first, second, *_ = strop.json("compare", *files)["layers"]
    assert first["node"] == "spiked"
    assert first["output_error"] > 3 * max(first["own_error"], second["output_error"])


def test_a_node_that_only_the_other_file_fuses_is_not_blamed(strop, tmp_path):
    plain, samples = stack(tmp_path / "a.onnx", residual=True), tmp_path / "samples"
    samples.mkdir()
    np.save(samples / "x.npy", Network().normal(1, CHANNELS, SIDE, SIDE))
    other = tmp_path / "b.strop"
    strop.succeeds("convert", plain, "-o", other, "--quantize", "int8", "--calibrate", samples)
    for flags in ([], ["--no-optimize"]):
        layers = strop.json("compare", plain, other, samples / "x.npy", *flags)["layers"]
        assert len(layers) >= LAYERS
        assert max(layer["own_error"] for layer in layers) < 0.03


def test_a_published_pair_with_quantized_ports(strop, shared):
    plain, other = (shared / f"cases/tiny_resnet8_{kind}_tflite" for kind in ("f32", "int8"))
    for first, second in ((plain, other), (other, plain)):
        files = first / "model.tflite", second / "model.tflite", first / "input_0.npy"
        result = strop.json("compare", *files)
        assert sum(layer["op"] == "Conv" for layer in result["layers"]) == 9
        assert all(0 < layer["own_error"] < 0.1 for layer in result["layers"])
        assert result["outputs"][0]["relative_error"] < 0.1


def test_only_a_given_tolerance_makes_them_disagree(strop, tmp_path):
    plain = stack(tmp_path / "a.onnx")
    args = ["compare", plain, stack(tmp_path / "b.onnx", scales=scales_with(2, 0.8))]
    assert "conv2" in strop.succeeds(*args).partition("own error")[2].splitlines()[2]
    done = strop(*args, "--tolerance", 0.01, "--json")
    assert (done.returncode, json.loads(done.stdout)["agree"]) == (3, False)
    same = strop.json("compare", plain, plain, "--tolerance", 0)
    assert {layer["own_error"] for layer in same["layers"]} == {0}


def test_models_that_cannot_be_compared_are_refused(strop, tmp_path):
    plain, other = stack(tmp_path / "a.onnx"), mirror(tmp_path, [3])
    assert_refused(strop, ["compare", plain, other], other, "input 'x'", "1x16x12x12")
    for flags in (["--expected", tmp_path], ["--against", "--backend eigen"]):
        assert_refused(strop, ["compare", plain, plain, *flags], "second model", status=2)
    other.write_bytes(plain.read_bytes()[:200])
    assert_refused(strop, ["compare", plain, other], other)

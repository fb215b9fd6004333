"""`strop convert` with --quantize and --weights."""

import json
import re

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.cli.helpers import assert_refused
from tests.support.network import Network

SHAPE = (1, 3, 12, 12)
PICTURES = np.random.default_rng(1).random((12, *SHAPE), np.float32)
# Calibration does not see it.
NEW_PICTURE = np.random.default_rng(2).random(SHAPE, np.float32)
# A few layers of 8-bit roundings, as a share of the output's root mean square.
USUAL_ERROR = 0.03


@pytest.fixture
def samples(tmp_path):
    folder = tmp_path / "samples"
    folder.mkdir()
    for i, picture in enumerate(PICTURES):
        np.save(folder / f"{i}.npy", picture)
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.strop"


def backbone(net):
    x = net.op("Relu", net.conv(net.input("x", SHAPE), 3, 16, name="first"))
    return net.op("Relu", net.op("Add", net.conv(x, 16, 16, name="second"), x))


@pytest.fixture
def classifier(tmp_path):
    net = Network()
    x = net.op("MaxPool", backbone(net), kernel_shape=[2, 2], strides=[2, 2])
    x = net.op("Flatten", net.op("HardSwish", net.conv(x, 16, 16, name="third")))
    y = net.op("Gemm", x, net.normal(576, 40, deviation=0.05), net.normal(40), name="logits")
    return net.save(tmp_path / "classifier.onnx", y)


def quantizing(model, samples, out, *flags):
    return ["convert", model, "-o", out, "--quantize", "int8", "--calibrate", samples, *flags]


def relative_error(actual, expected):
    return np.linalg.norm(np.subtract(actual, expected)) / np.linalg.norm(expected)


def both_outputs(strop, model, out, inputs=(NEW_PICTURE,)):
    """That of the converted model, then that of the original."""
    return [strop.run_model(path, inputs)[0] for path in (out, model)]


def types_by_source(strop, model):
    """The type in which each convolution or GEMM of the source model gives its result."""
    return {
        source: node["type"]
        for node in strop.json("inspect", model)["nodes"]
        if node["op"] in {"Conv", "Gemm", "MatMul"}
        for source in node["sources"]
    }


def test_values_are_bytes_from_the_first_layer_to_the_last(strop, classifier, samples, out):
    strop.succeeds(*quantizing(classifier, samples, out))
    nodes = strop.json("inspect", out)["nodes"]
    assert [(n["op"], n["type"]) for n in nodes if n["op"] not in {"ConvertLayout", "Flatten"}] == [
        *(
            (op, "uint8")
            for op in ["QuantizeLinear", "Conv", "Conv", "MaxPool", "Conv", "HardSwish"]
        ),
        ("MatMul", "int32"),
        ("DequantizeLinear", "float32"),
    ]
    assert relative_error(*both_outputs(strop, classifier, out)) < USUAL_ERROR
    assert out.stat().st_size < 0.35 * classifier.stat().st_size


def test_shows_progress_and_how_far_the_output_moved(strop, classifier, samples, out):
    done = strop(*quantizing(classifier, samples, out))
    assert "measuring ranges: 12 of 12" in done.stderr
    assert "4 of 4 convolutions and matrix products are int8" in done.stdout
    printed = re.search(r"output 'logits' moved by ([\d.]+)%", done.stdout)
    after, before = zip(*(both_outputs(strop, classifier, out, [x]) for x in PICTURES), strict=True)
    assert float(printed[1]) == pytest.approx(100 * relative_error(after, before), abs=0.01)

    [output] = strop.json(*quantizing(classifier, samples, out))["quantizer"]["outputs"]
    assert output["largest_change"] == pytest.approx(
        np.abs(np.subtract(after, before)).max(), rel=1e-3
    )


def test_the_same_call_writes_the_same_bytes(strop, classifier, samples, tmp_path):
    for name in "ab":
        strop.succeeds(*quantizing(classifier, samples, tmp_path / name))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_pictures_are_read_as_run_reads_them(strop, classifier, tmp_path, out):
    folder = tmp_path / "photos"
    (folder / "more").mkdir(parents=True)
    (folder / "notes.txt").write_text("Not a picture.")
    for picture, name in zip(PICTURES, ["a.png", "b.jpg", "more/c.bmp"], strict=False):
        Image.fromarray((255 * picture[0].transpose(1, 2, 0)).astype(np.uint8)).save(folder / name)
    # Ranges that were measured without these flags would clip nearly every pixel.
    flags = ["--mean", 128, "--std", 16]
    done = strop(*quantizing(classifier, folder, out, "--json", *flags))
    assert json.loads(done.stdout)["quantizer"]["samples"] == 3
    assert "skipped 1 file" in done.stderr
    outputs = [strop.run_model(path, [folder / "a.png"], *flags) for path in (out, classifier)]
    assert relative_error(*outputs) < USUAL_ERROR


def detector(folder, imgsz):
    """Its picture has any size, and its metadata is as Ultralytics' exporter writes it."""
    net = Network()
    x = net.op("Relu", net.conv(net.input("images", ["batch", 3, "height", "width"]), 3, 8))
    model = onnx.load(net.save(folder / "yolo.onnx", net.conv(x, 8, 8)))
    onnx.helper.set_model_props(model, {"imgsz": imgsz})
    onnx.save(model, folder / "yolo.onnx")
    photo = np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8)
    (folder / "photos").mkdir()
    Image.fromarray(photo).save(folder / "photos/a.png")
    return folder / "yolo.onnx", folder / "photos/a.png"


def test_calibration_takes_the_size_in_a_yolo_files_metadata(strop, tmp_path, out):
    model, photo = detector(tmp_path, "[16, 24]")

    def drift(*flags):
        return strop.json(*quantizing(model, photo.parent, out, *flags))["quantizer"]["outputs"][0]

    at_its_size = drift("--shape", "images=1x3x16x24")["relative_error"]
    assert drift("--shape", "images=1x3x50x70")["relative_error"] != pytest.approx(
        at_its_size, 0.01
    )
    assert drift()["relative_error"] == pytest.approx(at_its_size, 0.01)
    for args in (["run", out, photo], ["run", model, photo], ["bench", model, "--runs", 1]):
        assert strop.json(*args)["inputs"][0]["shape"] == [1, 3, 16, 24]


@pytest.mark.parametrize(
    ("imgsz", "sides"),
    [
        ("32", [32, 32]),
        *((bad, [50, 70]) for bad in ("", "[0, 8]", "large", "[1, 2, 3]", "9" * 18)),
    ],
)
def test_one_side_serves_for_both_and_nonsense_is_ignored(strop, tmp_path, imgsz, sides):
    assert strop.json("run", *detector(tmp_path, imgsz))["inputs"][0]["shape"] == [1, 3, *sides]


def test_a_sample_for_several_inputs_is_a_folder(strop, tmp_path, out):
    net = Network()
    small, large = (net.input(name, ["n", 32]) for name in ("small", "large"))
    terms = [
        net.op("MatMul", small, net.normal(32, 8)),
        net.op("MatMul", large, net.normal(32, 8) / 50),
    ]
    model = net.save(tmp_path / "two.onnx", net.op("Add", *terms))
    for rows in (20, 30):
        inputs = {small: net.normal(rows, 32), large: 50 * net.normal(rows, 32)}
        (tmp_path / f"samples/{rows}").mkdir(parents=True)
        for name, array in inputs.items():
            np.save(tmp_path / f"samples/{rows}/{name}.npy", array)
    strop.succeeds(*quantizing(model, tmp_path / "samples", out))
    assert relative_error(*both_outputs(strop, model, out, inputs.values())) < USUAL_ERROR
    (tmp_path / "samples/20/small.npy").unlink()
    assert_refused(strop, quantizing(model, tmp_path / "samples", out), "20", "2 inputs")


@pytest.mark.parametrize("mode", ["quantize", "weights"])
def test_each_channel_of_weights_has_its_own_scale(strop, samples, out, mode):
    net = Network()
    sizes = np.logspace(-6, 0, 48, dtype=np.float32).reshape(-1, 1, 1, 1)
    y = net.op("Conv", net.input("x", SHAPE), net.normal(48, 3, 3, 3) * sizes)
    model = net.save(out.with_suffix(".onnx"), y)
    shrinking = ["convert", model, "-o", out, "--weights", "int8"]
    strop.succeeds(*(quantizing(model, samples, out) if mode == "quantize" else shrinking))
    after, before = both_outputs(strop, model, out)
    errors = list(map(relative_error, after[0], before[0]))
    assert min(errors) > 1e-4
    assert max(errors) < USUAL_ERROR


def test_named_nodes_stay_in_float(strop, classifier, samples, out):
    flags = ["--keep-float", "first", "--keep-float", "logits"]
    report = strop.json(*quantizing(classifier, samples, out, *flags))["quantizer"]
    assert (report["quantized_products"], report["products"]) == (2, 4)
    types = types_by_source(strop, out)
    assert [types[name] for name in ("first", "second", "logits")] == [
        "float32",
        "uint8",
        "float32",
    ]


def detections(net):
    """Rows of 4 box coordinates in the hundreds, then 6 scores under 1."""
    head = net.op(
        "Reshape", net.conv(backbone(net), 16, 10, side=1, name="head"), np.array([1, 10, -1])
    )
    shares = net.op("Sigmoid", head)
    boxes, scores = (
        net.op("Slice", shares, np.array([start]), np.array([end]), np.array([1]))
        for start, end in [(0, 4), (4, 10)]
    )
    joined = net.op("Concat", net.op("Mul", boxes, np.array(640, np.float32)), scores, axis=1)
    return net.op("Transpose", joined, perm=[0, 2, 1])


@pytest.mark.parametrize("last_matmul", [False, True])
def test_a_detection_head_keeps_its_scores(strop, samples, out, last_matmul):
    net = Network()
    y = detections(net)
    if last_matmul:
        # From centre and size to corners. As bytes, its input would have steps of about 2.
        corners = np.eye(10, dtype=np.float32)
        corners[:4, :4] = np.kron([[1, 1], [-0.5, 0.5]], np.eye(2))
        y = net.op("MatMul", y, corners, name="corners")
    model = net.save(out.with_suffix(".onnx"), y)
    report = strop.json(*quantizing(model, samples, out))["quantizer"]
    assert report["quantized_products"] == 3
    assert ("corners" in {entry["node"] for entry in report["kept_in_float"]}) == last_matmul
    after, before = both_outputs(strop, model, out)
    assert np.abs(after - before)[..., 4:].max() < 0.01
    assert relative_error(after[..., :4], before[..., :4]) < USUAL_ERROR


def test_a_layer_whose_input_has_an_outlier_stays_in_float(strop, samples, out):
    net = Network()
    bias = np.array([1000, *[0] * 15], np.float32)
    x = net.op("Conv", backbone(net), net.normal(16, 16, 1, 1, deviation=0.25), bias)
    weights = net.normal(16, 16, 1, 1, deviation=0.25)
    weights[:, 0] = 0
    x = net.op("Relu", net.op("Conv", x, weights, name="delicate"))
    model = net.save(out.with_suffix(".onnx"), net.conv(x, 16, 8))
    text = strop.succeeds(*quantizing(model, samples, out))
    assert "4 of 5 convolutions" in text
    assert "kept 'delicate' in float" in text
    assert relative_error(*both_outputs(strop, model, out)) < USUAL_ERROR


@pytest.mark.parametrize(("name", "size", "error"), [("f16", 0.55, 1e-3), ("int8", 0.35, 0.02)])
def test_weights_shrink_the_file_and_leave_the_plan(strop, classifier, out, name, size, error):
    assert strop.json("convert", classifier, "-o", out, "--weights", name)["shrunk_weights"] == 3
    assert out.stat().st_size < size * classifier.stat().st_size
    assert 0 < relative_error(*both_outputs(strop, classifier, out)) < error
    after, before = (
        [(node["kernel"], node["type"]) for node in strop.json("inspect", path)["nodes"]]
        for path in (out, classifier)
    )
    assert after == before


@pytest.mark.parametrize("size", [1e6, 1e-9])
def test_weights_that_f16_cannot_hold_are_left_alone(strop, out, size):
    net = Network()
    y = net.op("MatMul", net.input("x", [1, 64]), net.normal(64, 64, deviation=size))
    model = net.save(out.with_suffix(".onnx"), y)
    assert strop.json("convert", model, "-o", out, "--weights", "f16")["shrunk_weights"] == 0


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        ("--quantize int8", "--calibrate"),
        ("--calibrate .", "--quantize"),
        ("--quantize int4 --calibrate .", "int8"),
        ("--keep-float first", "--quantize"),
        ("--weights int2", "f16"),
        ("--weights f16 --no-optimize", "--no-optimize"),
    ],
)
def test_wrong_calls(strop, classifier, out, flags, word):
    assert_refused(strop, ["convert", classifier, "-o", out, *flags.split()], word, status=2)


def test_bad_requests_are_refused_and_write_nothing(strop, classifier, samples, tmp_path, out):
    assert_refused(strop, quantizing(classifier, samples, out, "--keep-float", "fifth"), "'fifth'")
    assert_refused(strop, quantizing(classifier, tmp_path / "absent", out), "absent")
    (tmp_path / "empty").mkdir()
    assert_refused(strop, quantizing(classifier, tmp_path / "empty", out), "empty", ".npy")
    quantized = tmp_path / "quantized.strop"
    strop.succeeds(*quantizing(classifier, samples, quantized))
    assert_refused(strop, quantizing(quantized, samples, out), "nothing to quantize")
    assert not out.exists()


@pytest.mark.parametrize(
    "sample",
    [np.full(SHAPE, np.nan, np.float32), np.zeros((2, 2), np.float32)],
    ids=["nan", "shape"],
)
def test_a_bad_sample_is_named(strop, classifier, samples, out, sample):
    np.save(samples / "5.npy", sample)
    assert "5.npy" in strop.fails(*quantizing(classifier, samples, out))
    assert not out.exists()

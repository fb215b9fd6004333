"""`profile`, `inspect --advise` and `compare`. No test depends on how long anything takes."""

import json
import subprocess
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.cli.helpers import AWKWARD_NAME, assert_refused, mirror, normalized_layer, save_model
from tests.support.network import Network

QUICK = ["--runs", 3, "--threads", 1]


def rules(result):
    return [finding["rule"] for finding in result["advice"]]


def repeatable_advice(strop, command, *arguments):
    advice = strop.json(command, *arguments)["advice"]
    if command != "profile":
        return advice
    # Whether trials of the tuner and of narrow types gain depends on the machine and its load.
    return [finding for finding in advice if finding["rule"] not in ("untuned", "precision")]


def test_batch_norm_is_reported_only_while_it_is_separate(strop, shared):
    model = shared / "cases/fold_batch_norm/model.onnx"
    for command in (["profile", model, *QUICK], ["inspect", model, "--advise"]):
        assert repeatable_advice(strop, *command) == []
        (finding,) = repeatable_advice(strop, *command, "--no-optimize")
        assert finding["rule"] == "unfused-batch-norm"
        assert finding["nodes"] == ["batch_normalization_1"]
        assert "--no-optimize" in finding["message"]
        assert finding["action"] == "Drop --no-optimize."
        assert (finding["ms"] is None) == (command[0] == "inspect")


def test_a_cost_without_a_tried_remedy_is_no_advice(strop, tmp_path):
    # Layers this light leave the conversions a large share on any CPU.
    net = Network()
    x = net.conv(net.input("x", [1, 16, 96, 96]), 16, 16, 1)
    x = net.op("Reshape", x, np.array([2, 16, 48, 96]))
    args = ["inspect", net.save(tmp_path / "m.onnx", net.conv(x, 16, 16, 1)), "--advise"]
    args += ["--layout", "channels-last", "--threads", 1]
    assert {finding["action"] for finding in strop.json(*args)["advice"]} == {None}
    advice = strop.succeeds(*args).partition("advice: none\nother findings:\n")[2]
    assert "forced by node" in advice
    assert "do: " not in advice


def test_a_dynamically_quantized_model_has_no_float_islands(strop, tmp_path):
    net, step = Network(), np.array(0.01, np.float32)
    x = net.op("DequantizeLinear", net.input("x", [256, 256], np.int8), step)
    weights = net.random.integers(-60, 60, (256, 256), np.int8)
    net.graph.node.append(helper.make_node("DynamicQuantizeLinear", [x], ["q", "scale", "zero"]))
    sums = net.op("Cast", net.op("MatMulInteger", "q", weights, "zero"), to=TensorProto.FLOAT)
    model = net.save(tmp_path / "m.onnx", net.op("Mul", sums, net.op("Mul", "scale", step)))
    result = strop.json("inspect", model, "--advise", "--threads", 1)
    assert any("DynamicQuantizedMatMul" in node["kernel"] for node in result["nodes"])
    assert rules(result) == []


def diagnose_case(strop, folder):
    files = [next(folder.glob("model.*")), *sorted(folder.glob("input_?.npy"))]
    files += sorted(folder.glob("input_??.npy"))
    profile = strop.json("profile", *files, *QUICK)
    assert all(node["calls"] > 0 for node in profile["nodes"]), folder
    assert profile["memory"]["peak_bytes"] <= profile["memory"]["arena_bytes"], folder
    for flags in ([], ["--expected", folder]):
        result = strop.json("compare", *files, "--threads", 1, *flags)
        assert result["agree"], (folder, result["first_difference"])


def test_a_quantized_detector_is_judged_before_its_suppression(strop, shared):
    folder = shared / "cases/ssd_mobilenet_v1_uint8_tflite"
    assert strop.json("compare", folder / "model.tflite", folder / "input_0.npy")["agree"]


# With branches, with state, on integers, and with custom operators.
@pytest.mark.parametrize(
    "case", ["silero_vad_onnx", "okay_nabu_int8_tflite", "tiny_vww_int8_tflite", "mp_selfie_tflite"]
)
def test_published_models(strop, shared, case):
    diagnose_case(strop, shared / "cases" / case)


@pytest.mark.large
def test_every_case(strop, shared):
    for file in sorted(shared.glob("cases/*/case.json")):
        diagnose_case(strop, file.parent)


def test_a_profile_accounts_for_every_node(strop, tmp_path):
    model = normalized_layer(tmp_path)
    profile = strop.json("profile", model, *QUICK, "--no-optimize")
    planned = strop.json("inspect", model, "--threads", 1, "--no-optimize")
    for node, expected in zip(profile["nodes"], planned["nodes"], strict=True):
        assert node.items() >= expected.items()
    (conv,) = (node for node in profile["nodes"] if node["op"] == "Conv")
    assert conv["operations"] == 2 * (4 * 6 * 6) * (3 * 3 * 3)
    assert conv["bytes"] == 4 * (3 * 8 * 8 + 4 * 3 * 3 * 3 + 4 * 6 * 6)
    assert (profile["runs"], conv["calls"]) == (3, 1)
    assert sum(node["share"] for node in profile["nodes"]) == pytest.approx(1)
    assert sum(total["ms"] for total in profile["operators"]) == pytest.approx(
        sum(node["ms"] for node in profile["nodes"])
    )
    assert profile["machine"]["cpu"]
    assert profile["machine"]["peak_gflops"] > 0
    assert profile["load"]["optimize_ms"] == 0 < profile["load"]["read_ms"]


def profile_of_two_concats(strop, folder, axis):
    nodes = [
        helper.make_node("Sin", ["x"], ["a"], "kept"),
        helper.make_node("Concat", ["a", "a"], ["b"], "wide", axis=axis),
        helper.make_node("Cos", ["b"], ["c"], "in place"),
        helper.make_node("Concat", ["c", "a"], ["y"], "widest", axis=axis),
    ]
    return strop.json("profile", save_model(folder / "m", nodes, {"x": [2, 8]}, ["y"]), *QUICK)


def test_parts_that_lie_in_their_whole_are_counted_once(strop, tmp_path):
    profile = profile_of_two_concats(strop, tmp_path, axis=0)
    assert [node["live_bytes"] for node in profile["nodes"]] == [192, 320, 320, 192]
    assert profile["memory"]["arena_bytes"] == 320


def test_the_peak_of_the_arena_lists_what_is_alive(strop, tmp_path):
    profile = profile_of_two_concats(strop, tmp_path, axis=1)
    assert [node["live_bytes"] for node in profile["nodes"]] == [64, 192, 192, 384]
    memory = profile["memory"]
    assert (memory["arena_bytes"], memory["peak_bytes"]) == (384, 384)
    assert memory["peak_node"] == "widest"
    alive = [(block["node"], block["bytes"]) for block in memory["alive"]]
    assert alive == [("widest", 192), ("in place", 128), ("kept", 64)]


def looping(folder, trips, body_node):
    ports = [("i", TensorProto.INT64, []), ("go", TensorProto.BOOL, [])]
    ports += [("before", TensorProto.FLOAT, ["n"]), ("after", TensorProto.FLOAT, ["m"])]
    i, go, before, after = (helper.make_tensor_value_info(*port) for port in ports)
    body = helper.make_graph([body_node], "body", [i, go, before], [go, after])
    loop = helper.make_node("Loop", ["trips", "", "x"], ["y"], "loop", body=body)
    count = numpy_helper.from_array(np.int64(trips), "trips")
    return save_model(folder / "loop.onnx", [loop], {"x": [4]}, ["y"], [count])


def test_a_loops_body_is_counted_once_with_its_calls(strop, tmp_path):
    model = looping(tmp_path, 5, helper.make_node("Sin", ["before"], ["after"], "sine"))
    profile = strop.json("profile", model, *QUICK)
    assert [(node["op"], node["calls"]) for node in profile["nodes"]] == [("Sin", 5)]
    assert rules(profile) == []
    assert [value["op"] for value in strop.json("compare", model)["values"]] == ["Sin", None]


def test_a_growing_loop_has_one_plan_and_shows_its_binding(strop, tmp_path):
    grow = helper.make_node("Concat", ["before", "x"], ["after"], "grow", axis=0)
    profile = strop.json("profile", looping(tmp_path, 60, grow), *QUICK)
    assert [node["calls"] for node in profile["nodes"]] == [60]
    assert profile["bind_ms"] > 0
    assert "binding: " in strop.succeeds("profile", looping(tmp_path, 60, grow), *QUICK)
    assert strop.json("profile", normalized_layer(tmp_path), *QUICK)["bind_ms"] == 0


def test_names_stay_text_in_the_terminal_the_trace_and_dot(strop, tmp_path):
    model = normalized_layer(tmp_path, AWKWARD_NAME)
    trace, dot = tmp_path / "trace.json", tmp_path / "graph.dot"
    escaped = AWKWARD_NAME.replace("\\", "\\\\").replace("\x1b", "\\033")
    text = strop.succeeds("profile", model, *QUICK, "--no-optimize", "--trace", trace, "--dot", dot)
    for output in (text, strop.succeeds("compare", model, "--no-optimize")):
        assert escaped in output
        assert "\x1b" not in output

    slices = [event for event in json.loads(trace.read_text())["traceEvents"] if "dur" in event]
    assert AWKWARD_NAME in [event["name"] for event in slices]
    drawn = subprocess.run(["dot", "-Tsvg", dot], capture_output=True, check=True).stdout
    assert escaped in [each.text for each in ElementTree.fromstring(drawn).findall(".//{*}text")]


def test_the_traces_slices_nest(strop, tmp_path):
    trace = tmp_path / "trace.json"
    strop.succeeds("profile", normalized_layer(tmp_path), *QUICK, "--no-optimize", "--trace", trace)
    slices = [event for event in json.loads(trace.read_text())["traceEvents"] if "dur" in event]
    *phases, run = (event for event in slices if event["cat"] in ("load", "run"))
    calls = [event for event in slices if "args" in event]
    assert {"Conv", "BatchNormalization"} <= {event["cat"] for event in calls}
    for row in ([*phases, run], calls):
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(row))
    assert run["ts"] <= calls[0]["ts"]
    assert calls[-1]["ts"] + calls[-1]["dur"] <= run["ts"] + run["dur"]


def test_files_cannot_replace_the_model_or_each_other(strop, tmp_path):
    model, out = normalized_layer(tmp_path), tmp_path / "out"
    content = model.read_bytes()
    for args in (
        ["profile", model, "--trace", model],
        ["profile", model, "--trace", out, "--report", out],
        ["inspect", model, "--dot", model],
        ["convert", model, "-o", out, "--report", out],
    ):
        assert_refused(strop, args, "would replace")
    assert (model.read_bytes(), out.exists()) == (content, False)


@pytest.fixture
def two_steps(tmp_path):
    """The arguments that compare y = atan(s) and s = sin(x) with a folder, and the folder."""
    nodes = [
        helper.make_node("Sin", ["x"], ["/layer/s:0"], "sine"),
        helper.make_node("Atan", ["/layer/s:0"], ["y"], "arctangent"),
    ]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [3]}, ["y"])
    x = np.float32([0.5, 1, 2])
    folder = tmp_path / "expected"
    folder.mkdir()
    np.save(folder / "input_0.npy", x)
    np.save(folder / "_layer_s_0.npy", np.sin(x))
    np.save(folder / "output_0.npy", np.arctan(np.sin(x)))
    return ["compare", model, folder / "input_0.npy", "--expected", folder], folder


def test_expected_tensors_are_matched_by_name(strop, two_steps):
    args, folder = two_steps
    result = strop.json(*args)
    assert [value["name"] for value in result["values"]] == ["/layer/s:0", "y"]
    assert (result["agree"], result["first_difference"], result["cause"]) == (True, None, None)
    assert strop(*args).stderr == ""
    np.save(folder / "stray.npy", np.float32([1]))
    assert "'stray.npy', went unused" in strop(*args).stderr


def disagreement(strop, *args):
    """The text and the JSON of a comparison, both of which must exit with status 3."""
    text, as_json = strop(*args), strop(*args, "--json")
    assert (text.returncode, as_json.returncode) == (3, 3), text.stdout + text.stderr
    assert "agree" not in text.stdout
    result = json.loads(as_json.stdout)
    assert result["agree"] is False
    return text.stdout, result


def test_a_wrong_expectation_is_laid_at_no_kernels_door(strop, two_steps):
    args, folder = two_steps
    np.save(folder / "_layer_s_0.npy", np.sin(np.float32([0.5, 1, 2])) + np.float32([0, 0.25, 0]))
    _, result = disagreement(strop, *args)
    assert result["first_difference"]["node"] == "sine"
    assert result["first_difference"]["difference"] == pytest.approx(0.25, abs=1e-6)
    assert result["cause"]["kind"] == "baseline"
    assert strop.json(*args, "--tolerance", 0.5)["agree"]
    np.save(folder / "_layer_s_0.npy", np.zeros((2, 2), np.float32))
    assert "is 3, not 2x2" in disagreement(strop, *args)[0]


@pytest.mark.parametrize(
    ("element", "actual", "expected", "words"),
    [
        (TensorProto.FLOAT, np.float32([1, 2]), np.float32([1, 2.5]), "past the tolerance"),
        (TensorProto.FLOAT, np.float32([1, 2]), np.float32([1, np.nan]), "on one side only"),
        (TensorProto.FLOAT, np.float32([1, np.nan]), np.float32([1, 2]), "on one side only"),
        (TensorProto.FLOAT, np.float32([1, 2]), np.float32([[1, 2]]), "is 2, not 1x2"),
        (TensorProto.INT64, np.int64([50000, 7]), np.int64([50000, 8]), "must be equal"),
        (TensorProto.UINT8, np.uint8([0, 1]), np.uint8([0, 0]), "must be equal"),
        (TensorProto.BOOL, np.array([True, False]), np.array([True, True]), "has an error of 1"),
    ],
)
def test_an_output_of_any_type_can_disagree(strop, tmp_path, element, actual, expected, words):
    np.save(tmp_path / "input_0.npy", actual)
    args = ["compare", mirror(tmp_path, [2], element), tmp_path / "input_0.npy"]
    args += ["--expected", tmp_path]
    np.save(tmp_path / "output_0.npy", actual)
    assert strop.json(*args)["agree"]
    np.save(tmp_path / "output_0.npy", expected)
    assert words in disagreement(strop, *args)[0]


def test_a_small_error_that_changes_an_output_is_a_disagreement(strop, tmp_path):
    """Folding a factor into the weights moves the product's last bit, which Equal then sees."""
    net = Network()
    x, weights, factor = net.normal(1, 1), net.normal(1, 64), np.array(0.3, np.float32)
    assert (x * weights * factor != x * (weights * factor)).any()
    product = net.op("Mul", net.op("MatMul", net.input("x", [1, 1]), weights), factor)
    model = net.save(tmp_path / "m.onnx", net.op("Equal", product, x * weights * factor, name="y"))
    np.save(tmp_path / "x.npy", x)
    args = ["compare", model, tmp_path / "x.npy"]
    text, result = disagreement(strop, *args)
    assert "worst output: output 'y', has an error of 1," in text
    assert all(value["own_error"] <= result["tolerance"] for value in result["values"])
    cause = result["cause"]
    assert (cause["kind"], cause["amplified"]) == ("rewrite", True)
    assert strop.json(*args, "--disable-pass", cause["name"])["agree"]


def test_the_other_configuration_can_be_chosen(strop, tmp_path):
    args = ["compare", normalized_layer(tmp_path), "--precision", "bf16", "--tolerance", 1e-4]
    assert disagreement(strop, *args)[1]["cause"]["kind"] == "precision"
    assert strop.json(*args, "--against", "--precision bf16")["agree"]


def test_compare_refuses_what_it_cannot_use(strop, tmp_path):
    model, folder = mirror(tmp_path, [2]), tmp_path / "expected"
    args = ["compare", model, "--expected", folder]
    assert_refused(strop, args, folder, "cannot read")
    folder.mkdir()
    assert_refused(strop, args, "no .npy files")
    np.save(folder / "other.npy", np.float32([1, 2]))
    assert_refused(strop, args, "no file is named")
    (folder / "output_0.npy").write_text("text")
    assert_refused(strop, args, "output_0.npy")
    assert_refused(strop, ["compare", model, "--against", "--fast"], "--against", status=2)
    assert_refused(strop, ["compare", model, "--tolerance", "nan"], "--tolerance", status=2)

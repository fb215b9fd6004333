"""Files that ONNX Runtime's quantize_dynamic makes, beside ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

from tests.conformance.onnx_models import IR_VERSION, Fed, OneNode, assert_same, floats, oracle

MS = "com.microsoft."
SETTINGS = {
    "defaults": {},
    "per_channel": {"per_channel": True},
    "uint8": {"weight_type": QuantType.QUInt8},
    "uint8_per_channel": {"weight_type": QuantType.QUInt8, "per_channel": True},
    "reduce_range": {"reduce_range": True},
}
every_setting = pytest.mark.parametrize("setting", SETTINGS)


def weights(*shape, axis=0):
    """Along `axis`, no two neighbours are so large that ONNX Runtime saturates without VNNI."""
    numbers = np.moveaxis(floats(*shape) / 10 + 0.02, axis, 0)
    numbers[0], numbers[1] = 0.25, 0
    return np.ascontiguousarray(np.moveaxis(numbers, 0, axis))


def quantized(model, setting, folder):
    path = folder / "quantized.onnx"
    options = {"DefaultTensorType": TensorProto.FLOAT}
    quantize_dynamic(model, path, extra_options=options, **SETTINGS[setting])
    return path


def steps(strop, path):
    plan = strop.json("inspect", path)["nodes"]
    return [step["kernel"].split(".")[1] for step in plan if step["op"] != "ConvertLayout"]


def three_layers(x):
    """Two of them share their input, as queries and keys do."""
    nodes = [
        helper.make_node("MatMul", ["x", "w1"], ["a"]),
        helper.make_node("Add", ["a", "bias"], ["biased"]),
        helper.make_node("Relu", ["biased"], ["y1"]),
        helper.make_node("MatMul", ["x", "w2"], ["b"]),
        helper.make_node("Add", ["b", "x"], ["y2"]),
        helper.make_node("Gemm", ["rows", "w3", "bias"], ["y3"], transB=1),
    ]
    constants = {
        "w1": weights(24, 37),
        "w2": weights(24, 24) * 2,
        "w3": weights(37, 24, axis=1),
        "bias": floats(37),
    }
    graph = helper.make_graph(
        nodes,
        "layers",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, x[name].shape) for name in x],
        [helper.make_tensor_value_info(f"y{i}", TensorProto.FLOAT, None) for i in (1, 2, 3)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


@every_setting
@pytest.mark.parametrize("saved_by_the_runtime", [False, True])
def test_each_matrix_product_is_one_step(strop, tmp_path, setting, saved_by_the_runtime):
    feeds = {"x": floats(2, 5, 24), "rows": floats(1, 24)}
    path = quantized(three_layers(feeds), setting, tmp_path)
    expected = oracle(onnx.load(path), feeds)
    if saved_by_the_runtime:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(tmp_path / "saved.onnx")
        onnxruntime.InferenceSession(path, options)
        path = tmp_path / "saved.onnx"
        saved = {node.op_type for node in onnx.load(path).graph.node}
        assert {"DynamicQuantizeMatMul", "MatMulIntegerToFloat"} <= saved
    assert steps(strop, path) == ["DynamicQuantizedMatMul"] * 3
    for flags in ([], ["--no-optimize"], ["--precision", "bf16"]):
        assert_same(strop.run_model(path, feeds.values(), *flags), expected)


CONVOLUTIONS = {
    "1-D": ((2, 6, 150), (20, 6, 5), {"pads": [6, 6], "dilations": [3]}),
    "2-D": ((2, 3, 9, 8), (5, 3, 3, 2), {"auto_pad": "SAME_UPPER", "strides": [2, 1]}),
    "grouped": ((1, 8, 7, 7), (6, 4, 3, 3), {"group": 2, "pads": [1, 0, 1, 2]}),
    "depthwise": ((2, 16, 7, 7), (16, 1, 3, 3), {"group": 16, "pads": [1] * 4}),
}


@pytest.mark.parametrize("setting", ["uint8", "reduce_range"])
@pytest.mark.parametrize("kind", CONVOLUTIONS)
def test_a_convolution_is_one_step(strop, tmp_path, kind, setting):
    shape, filters, window = CONVOLUTIONS[kind]
    x = Fed(floats(*shape) + 0.5)
    node = OneNode("Conv", 17, x, floats(*filters) / 4 + 0.1, floats(filters[0]), **window)
    path = quantized(node.model(), setting, tmp_path)
    assert steps(strop, path) == ["DynamicQuantizedConv"]
    assert_same(strop.run_model(path, [x.array]), oracle(onnx.load(path), node.feeds))


def lstm(x, direction, *optional):
    ways = 2 if direction == "bidirectional" else 1
    w, r = weights(ways, 48, 10, axis=2), weights(ways, 48, 12, axis=2)
    operands = (Fed(x), w, r, floats(ways, 96), *optional)
    return OneNode("LSTM", 17, *operands, outputs=3, hidden_size=12, direction=direction)


@every_setting
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_one_step_of_one_sequence_is_the_same(strop, tmp_path, direction, setting):
    """Only then does ONNX Runtime too quantize each row by its own range."""
    ways = 2 if direction == "bidirectional" else 1
    states = floats(2, ways, 1, 12)
    node = lstm(floats(1, 1, 10), direction, None, *map(Fed, states), floats(ways, 36))
    path = quantized(node.model(), setting, tmp_path)
    assert steps(strop, path) == ["DynamicQuantizedLSTM"]
    assert_same(strop.run_model(path, node.feeds.values()), oracle(onnx.load(path), node.feeds))


@every_setting
def test_an_lstm_is_as_near_to_the_float_one(strop, tmp_path, setting):
    x = floats(30, 3, 10) * np.array([1, 4, 0.3], np.float32)[:, None]
    node = lstm(x, "bidirectional", Fed(np.array([30, 11, 24], np.int32)))
    path = quantized(node.model("ranks"), setting, tmp_path)
    exact = node.oracle()[0]
    ours = strop.run_model(path, node.feeds.values())[0]
    theirs = oracle(onnx.load(path), node.feeds)[0]
    assert np.linalg.norm(ours - exact) <= np.linalg.norm(theirs - exact)


@every_setting
@pytest.mark.parametrize("has_past", [False, True])
def test_fused_attention(strop, tmp_path, setting, has_past):
    mask = Fed(np.array([[1, 1, 1, 1, 1, 0, 0], [1] * 7], np.int32)[:, 0 if has_past else 2 :])
    past = [Fed(floats(2, 2, 2, 2, 8))] * has_past
    operands = (Fed(floats(2, 5, 16)), weights(16, 48), floats(48), mask, *past)
    settings = {"outputs": 1 + has_past, "num_heads": 2, "unidirectional": int(has_past)}
    node = OneNode(MS + "Attention", 17, *operands, **settings)
    path = quantized(node.model(), setting, tmp_path)
    assert onnx.load(path).graph.node[-1].op_type == "QAttention"
    assert "DynamicQuantizedMatMul" in steps(strop, path)
    assert_same(strop.run_model(path, node.feeds.values()), oracle(onnx.load(path), node.feeds))


def gathered_types(strop, path):
    plan = strop.json("inspect", path)["nodes"]
    return {step["type"] for step in plan if step["op"] == "Gather"}


@every_setting
def test_fused_embedding_looks_up_bytes(strop, tmp_path, setting):
    ids = np.array([[3, 99, 0], [7, 7, 41]], np.int32)
    tables = (floats(100, 32), floats(40, 32), floats(2, 32), floats(32) + 1, floats(32))
    operands = (Fed(ids), Fed(ids % 2), *tables, Fed((ids > 0).astype(np.int32)))
    node = OneNode(MS + "EmbedLayerNormalization", 17, *operands, outputs=2)
    path = quantized(node.model(), setting, tmp_path)
    assert onnx.load(path).graph.node[-1].op_type == "QEmbedLayerNormalization"
    assert "uint8" in gathered_types(strop, path)
    assert_same(strop.run_model(path, node.feeds.values()), oracle(onnx.load(path), node.feeds))


@every_setting
def test_a_table_stays_bytes(strop, tmp_path, setting):
    node = OneNode("Gather", 17, floats(100, 32), Fed(np.array([[3, 99, 0]])))
    path = quantized(node.model(), setting, tmp_path)
    assert gathered_types(strop, path) == {"uint8"}
    assert_same(strop.run_model(path, node.feeds.values()), oracle(onnx.load(path), node.feeds))


def test_a_tiny_first_input_does_not_leave_a_layer_on_the_reference(strop, tmp_path):
    """Its plan also serves the longer inputs that follow."""
    channels = 21
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "w"], ["y"], group=channels)],
        "depthwise",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, channels, "time"])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, channels, None])],
        [numpy_helper.from_array(weights(channels, 1, 3), "w")],
    )
    opsets = [helper.make_opsetid("", 17)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    np.save(sample := tmp_path / "x.npy", floats(1, channels, 3))
    plan = strop.json("profile", quantized(model, "defaults", tmp_path), sample, "--runs", 1)
    kernels = [step["kernel"] for step in plan["nodes"] if step["op"] == "Conv"]
    assert [kernel.split(".")[0] for kernel in kernels] == ["simd"]

"""Outputs that a model keeps for its next call, and outputs that are written into given arrays."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import strop
from tests.conformance import tflite_models
from tests.conformance.tflite_models import filled
from tests.python.models import onnx_model

HEADS, DEPTH = 3, 8
PAIRS = {"present.key": "past.key", "present.value": "past.value"}


def attention_layer(depth=DEPTH):
    """Attends to its input's rows and all before them, as PyTorch exports that."""
    node = helper.make_node
    nodes = [
        node("Neg", ["x"], ["negative"]),
        node("Concat", ["past.key", "x"], ["present.key"], axis=-2),
        node("Concat", ["past.value", "negative"], ["present.value"], axis=-2),
        node("Transpose", ["present.key"], ["keys"], perm=[0, 1, 3, 2]),
        node("MatMul", ["x", "keys"], ["products"]),
        node("Mul", ["products", "scale"], ["scores"]),
        node("Softmax", ["scores"], ["weights"], axis=-1),
        node("MatMul", ["weights", "present.value"], ["y"]),
    ]
    new, past, total = (("batch", HEADS, length, depth) for length in ("new", "past", "total"))
    return onnx_model(
        nodes,
        {"past.key": past, "x": new, "past.value": past},
        {"present.key": total, "y": new, "present.value": total},
        [numpy_helper.from_array(np.float32(0.3), "scale")],
    )


def rows(count, batch=2, seed=0, depth=DEPTH):
    return np.random.default_rng(seed).standard_normal((batch, HEADS, count, depth), np.float32)


@pytest.mark.parametrize(("batch", "depth"), [(1, DEPTH), (2, DEPTH), (2, 1), (1, 64)])
@pytest.mark.parametrize(
    "settings", [{}, {"optimize": False}, {"backend": "eigen"}, {"backend": "reference"}], ids=str
)
def test_kept_state_gives_what_feeding_it_back_does(batch, depth, settings):
    model = strop.load(attention_layer(depth), **settings)
    decoder = model.with_state(PAIRS)
    assert [port.name for port in decoder.inputs + decoder.outputs] == ["x", "y"]
    for _ in range(2):
        keys = values = rows(0, batch, depth=depth)
        for step, count in enumerate([5, 1, 1, 40, *[1] * 30]):
            x = rows(count, batch, step, depth)
            keys, expected, values = model(keys, x, values)
            np.testing.assert_allclose(decoder(x)[0], expected, rtol=1e-5, atol=1e-5)
        np.testing.assert_array_equal(decoder.state["past.key"], keys)
        np.testing.assert_array_equal(decoder.state["past.value"], values)
        decoder.reset()


@pytest.mark.parametrize("batch", [1, 2])
def test_attention_reads_the_kept_cache_where_it_lies(batch):
    decoder = strop.load(attention_layer()).with_state(PAIRS)
    decoder(rows(40, batch))
    nodes = decoder.inspect(rows(1, batch))["nodes"]
    moving = [node for node in nodes if 41 in node["shape"] and node.get("detail") != "view"]
    assert [node["op"] for node in moving] == ["Concat", "Concat"]
    assert all(node["shape"][0] == 41 for node in moving)


def grouped_attention():
    """As ONNX Runtime's model builder writes it, with a dynamic depth for the cache."""
    node = helper.make_node(
        "GroupQueryAttention",
        ["qkv", "", "", *PAIRS.values(), "last", "total"],
        ["y", *PAIRS],
        domain="com.microsoft",
        num_heads=2 * HEADS,
        kv_num_heads=HEADS,
    )
    inputs = {"qkv": ("batch", "new", 4 * HEADS * DEPTH), "last": ("batch",), "total": ()}
    inputs |= dict.fromkeys(PAIRS.values(), ("batch", HEADS, "past", "depth"))
    model = onnx.load_from_string(onnx_model([node], inputs, dict.fromkeys(node.output)))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    for port in model.graph.input[1:3]:
        port.type.tensor_type.elem_type = onnx.TensorProto.INT32
    return model.SerializeToString()


@pytest.mark.parametrize("batch", [1, 2])
def test_grouped_attention_agrees_in_all_three_ways(batch):
    model = strop.load(grouped_attention())
    decoder = model.with_state(PAIRS)
    caches = {name: np.zeros_like(rows(30, batch)) for name in PAIRS}
    pasts, total = [rows(0, batch)] * 2, 0
    for count in [7, *[1] * 20]:
        total += count
        qkv = rows(4 * count, batch, total).reshape(batch, count, -1)
        inputs = qkv, [total - 1] * batch, total
        expected, *pasts = model(*inputs, *pasts)
        for y in (decoder(*inputs)[0], model.run_into(caches, *inputs, *caches.values())[0]):
            np.testing.assert_allclose(y, expected, rtol=1e-5, atol=1e-5)
    np.testing.assert_array_equal(decoder.state["past.key"], pasts[0])
    np.testing.assert_array_equal(caches["present.value"][:, :, :total], pasts[1])
    decoder.reset()
    with pytest.raises(strop.InvalidError, match="would leave a gap after the cache's 0"):
        decoder(*inputs)


def test_state_can_be_read_set_and_cloned():
    decoder = strop.load(attention_layer()).with_state(PAIRS)
    assert list(decoder.state) == ["past.key", "past.value"]
    assert decoder.state["past.key"].shape == (1, HEADS, 0, DEPTH)
    decoder(rows(4))
    saved = dict(decoder.state)
    (first,) = decoder(rows(1, seed=1))
    other = decoder.clone()
    assert other.state["past.key"].size == 0
    for model in (decoder, other):
        for name, value in saved.items():
            model.state[name] = value
        np.testing.assert_allclose(model(rows(1, seed=1))[0], first, rtol=1e-5, atol=1e-6)
    np.testing.assert_array_equal(saved["past.key"], rows(4))
    assert decoder.profile(rows(1))["nodes"]
    decoder.release_memory()
    assert decoder.state["past.key"].shape == (2, HEADS, 5, DEPTH)


def test_errors_leave_the_state_alone():
    model = strop.load(attention_layer())
    decoder = model.with_state(PAIRS)
    decoder(rows(4))
    with pytest.raises(strop.InvalidError, match="cannot be joined"):
        decoder(rows(1, batch=3))
    with pytest.raises(strop.InvalidError, match=r"no input 'past\.key'"):
        decoder(rows(1), **{"past.key": rows(1)})
    with pytest.raises(strop.InvalidError, match="float64"):
        decoder.state["past.key"] = rows(1).astype(np.float64)
    with pytest.raises(strop.InvalidError, match="the model needs"):
        decoder.state["past.key"] = np.zeros((2, 2), np.float32)
    with pytest.raises(KeyError):
        decoder.state["x"]
    np.testing.assert_array_equal(decoder.state["past.key"], rows(4))
    with pytest.raises(strop.InvalidError, match=r"cannot keep output 'past\.key'"):
        model.with_state({"past.key": "present.key"})
    with pytest.raises(strop.InvalidError, match="another output"):
        model.with_state({"present.key": "past.key", "present.value": "past.key"})
    assert not model.state


def test_a_sliding_window_starts_empty():
    nodes = [
        helper.make_node("Concat", ["past", "x"], ["all"], axis=1),
        helper.make_node("Slice", ["all", "start", "end", "axis"], ["present"]),
    ]
    bounds = {"start": -3, "end": 99, "axis": 1}
    constants = [numpy_helper.from_array(np.array([n]), name) for name, n in bounds.items()]
    content = onnx_model(nodes, {"past": (1, None), "x": (1, 1)}, {"present": None}, constants)
    window = strop.load(content).with_state({"present": "past"})
    for expected in ([1], [1, 2], [1, 2, 3], [2, 3, 4]):
        assert window([[expected[-1]]]) == ()
        assert window.state["past"].tolist() == [expected]


def test_signatures_share_state_of_one_name(tmp_path):
    prefill = tflite_models.Model()
    decode = tflite_models.Model(beside=prefill)
    signatures = []
    for number, (key, graph, count) in enumerate([("prefill", prefill, 2), ("decode", decode, 1)]):
        likes = np.zeros((1, 4), np.float32), np.zeros((1, count), np.float32), np.zeros(2, "i4")
        ports = dict(zip(("cache", "new", "corner"), map(graph.input, likes), strict=True))
        (updated,) = graph.graph.outputs = graph.add("DYNAMIC_UPDATE_SLICE", list(ports.values()))
        for tensor in graph.graph.tensors:
            tensor.name = f"{key}_{tensor.name}"
        inputs = [filled("TensorMap", name=name, tensorIndex=i) for name, i in ports.items()]
        outputs = [filled("TensorMap", name="cache", tensorIndex=updated)]
        signatures.append(
            filled(
                "SignatureDef",
                signatureKey=key,
                subgraphIndex=number,
                inputs=inputs,
                outputs=outputs,
            )
        )
    prefill.root.signatureDefs = signatures
    path = prefill.save(tmp_path / "model.tflite", prefill.graph.outputs)
    model = strop.load(path).with_state({"cache": "cache"})
    model.signatures["prefill"](new=[[1, 2]], corner=[0, 0])
    model.signatures["decode"](new=[[3]], corner=[0, 2])
    assert {name: value.tolist() for name, value in model.state.items()} == {
        "cache": [[1, 2, 3, 0]]
    }


def test_one_array_is_past_and_present():
    model = strop.load(attention_layer())
    memory = {name: np.empty(rows(9).size, np.float32) for name in PAIRS}
    keys = values = shared_keys = shared_values = rows(0)
    for step in range(9):
        keys, expected, values = model(keys, rows(1, seed=step), values)
        shared_keys, y, shared_values = model.run_into(
            memory, shared_keys, rows(1, seed=step), shared_values
        )
        np.testing.assert_allclose(y, expected, rtol=1e-5, atol=1e-6)
        np.testing.assert_array_equal(shared_keys, keys)
        assert shared_values.base is memory["present.value"]
    with pytest.raises(strop.InvalidError, match="its buffer has"):
        model.run_into(memory, shared_keys, rows(1), shared_values)
    np.testing.assert_array_equal(shared_keys, keys)
    # The arrays are the app's again.
    model(keys, rows(1), values)
    np.testing.assert_array_equal(shared_values, values)


def test_run_into_takes_only_arrays_that_it_can_write():
    model = strop.load(attention_layer())
    inputs = rows(0), rows(2), rows(0)
    y = np.empty_like(rows(2))
    assert model.run_into({"y": y}, *inputs)[1] is y
    frozen = y.copy()
    frozen.flags.writeable = False
    for outputs, message in [
        ({"z": y}, "no output 'z'"),
        ({"y": y.astype(np.float64)}, "is float64, not float32"),
        ({"y": y.tolist()}, "is list"),
        ({"y": y.T}, "C-contiguous"),
        ({"y": frozen}, "writable"),
        ({"y": y[:0]}, "its buffer has 0"),
        ({"y": y, "present.key": y}, "overlaps"),
    ]:
        with pytest.raises(strop.InvalidError, match=message):
            model.run_into(outputs, *inputs)


def test_a_cache_that_is_cut_before_it_grows_starts_empty():
    nodes = [
        helper.make_node("Slice", ["past", "start", "end", "axis"], ["window"]),
        helper.make_node("Concat", ["window", "x"], ["present"], axis=2),
    ]
    bounds = {"start": -2, "end": 2**62, "axis": 2}
    new, past, total = (("batch", HEADS, length, DEPTH) for length in ("new", "past", "total"))
    constants = [numpy_helper.from_array(np.int64([x]), name) for name, x in bounds.items()]
    model = strop.load(onnx_model(nodes, {"past": past, "x": new}, {"present": total}, constants))
    window = model.with_state({"present": "past"})
    x = rows(5)
    for end in range(1, 6):
        window(x[:, :, end - 1 : end])
        np.testing.assert_array_equal(window.state["past"], x[:, :, max(end - 3, 0) : end])


def test_reading_a_new_state_leaves_its_batch_open():
    nodes = [helper.make_node("Concat", ["state", "x"], ["both"], axis=1)]
    nodes += [helper.make_node("ReduceSum", ["both", "axis"], ["total"])]
    column, axis = ("batch", 1), numpy_helper.from_array(np.int64([1]), "axis")
    model = onnx_model(nodes, {"state": column, "x": column}, {"total": column}, [axis])
    adder = strop.load(model).with_state({"total": "state"})
    assert adder.state["state"].tolist() == [[0]]
    adder(np.float32([[1], [2]]))
    assert adder.state["state"].tolist() == [[1], [2]]

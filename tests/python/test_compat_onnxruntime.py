"""Each script runs twice: with onnxruntime as `ort`, and with strop.compat."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

import strop
from tests.python import models
from tests.python.likeness import assert_alike, is_refused

X = np.arange(12, dtype=np.float32).reshape(4, 3)


def compare(script, atol=0):
    assert_alike(script(strop.compat), script(onnxruntime), atol)


def described(ports):
    return [(port.name, port.type, port.shape) for port in ports]


@pytest.mark.parametrize("case", ["mnist", "ultraface", "yunet_dynamic", "silero_vad"])
def test_published_models(shared, case):
    folder = shared / f"cases/{case}_onnx"
    outputs = json.loads((folder / "case.json").read_text())["outputs"]

    def script(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = ort.InferenceSession(
            folder / "model.onnx", sess_options=options, providers=["CPUExecutionProvider"]
        )
        inputs = session.get_inputs()
        feeds = {port.name: np.load(folder / f"input_{i}.npy") for i, port in enumerate(inputs)}
        names = [port.name for port in session.get_outputs()]
        return described(inputs), names, session.run(names, feeds)

    compare(script, max(output["atol"] for output in outputs))


def test_descriptions():
    def script(ort):
        session = ort.InferenceSession(models.difference_and_sum())
        meta = session.get_modelmeta()
        return [
            described(session.get_inputs()),
            # Strop gives an output's dynamic dimensions no names.
            [(port.name, port.type, port.shape[1:]) for port in session.get_outputs()],
            (meta.producer_name, meta.description, meta.custom_metadata_map),
            session.get_providers(),
            session.get_overridable_initializers(),
            "CPUExecutionProvider" in ort.get_available_providers(),
            ort.get_device(),
        ]

    compare(script)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "float64"])
def test_types(dtype):
    def script(ort):
        session = ort.InferenceSession(models.mirror(dtype, [None, 3]))
        return described(session.get_inputs()), session.run(None, {"x": X.astype(dtype)})

    compare(script)


def test_choosing_outputs():
    def script(ort):
        session = ort.InferenceSession(models.difference_and_sum())
        feeds = {"b": X[::-1], "a": X.tolist()}
        return [
            session.run(None, feeds),
            session.run([], feeds, ort.RunOptions()),
            session.run(["sum"], feeds),
            session.run(output_names=["sum", "difference"], input_feed=feeds),
        ]

    compare(script)


def test_threads_share_a_session():
    def script(ort):
        session = ort.InferenceSession(models.difference_and_sum())
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda i: session.run(None, {"a": X * i, "b": X}), range(200)))

    compare(script)


@pytest.mark.parametrize("ort", [onnxruntime, strop.compat], ids=["ONNX Runtime", "Strop"])
def test_mistakes_are_refused(ort):
    session = ort.InferenceSession(models.difference_and_sum())
    mistakes = {
        "no model": lambda: ort.InferenceSession(b"no model"),
        "input": lambda: session.run(None, {"a": X, "b": X, "c": X}),
        "output": lambda: session.run(["product"], {"a": X, "b": X}),
        "type": lambda: session.run(None, {"a": X, "b": X.astype(np.float64)}),
        "shape": lambda: session.run(None, {"a": X, "b": X.T}),
    }
    assert [name for name, mistake in mistakes.items() if not is_refused(mistake)] == []
    assert is_refused(lambda: session.run(None, {"a": X}), ValueError)


def test_another_provider_is_left_out_with_a_warning():
    providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
    with pytest.warns(strop.StropWarning, match="CUDAExecutionProvider"):
        strop.compat.InferenceSession(models.mirror(), providers=providers)

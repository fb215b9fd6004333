"""Each script runs twice: with onnxruntime as `ort`, and with strop.compat."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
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


def metadata_of(session):
    meta = session.get_modelmeta()
    texts = meta.producer_name, meta.graph_name, meta.domain, meta.graph_description
    return texts, meta.description, meta.version, sorted(meta.custom_metadata_map.items())


def fully_described():
    model = onnx.load_from_string(models.difference_and_sum())
    model.doc_string, model.domain, model.model_version = "Two results", "org.example", 3
    model.graph.doc_string = "No weights"
    onnx.helper.set_model_props(model, {"producer": "its own", "names": "{0: 'é'}"})
    model.graph.input[1].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    return model.SerializeToString()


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
        return described(inputs), metadata_of(session), names, session.run(names, feeds)

    compare(script, max(output["atol"] for output in outputs))


def test_a_converted_file_is_described_as_its_source(tmp_path):
    strop.convert(fully_described(), tmp_path / "model.strop")
    ours = strop.compat.InferenceSession(tmp_path / "model.strop")
    theirs = onnxruntime.InferenceSession(fully_described())
    assert metadata_of(ours) == metadata_of(theirs)
    assert described(ours.get_outputs()) == described(theirs.get_outputs())


@pytest.mark.parametrize(("way", "key"), [("name", "batch"), ("denotation", "data_batch")])
def test_overriding_a_dimension(way, key):
    def script(ort):
        options = ort.SessionOptions()
        getattr(options, f"add_free_dimension_override_by_{way}")(key, 4)
        session = ort.InferenceSession(fully_described(), options)
        return [
            described(session.get_inputs()),
            session.run(None, {"a": X, "b": X}),
            is_refused(lambda: session.run(None, {"a": X[:2], "b": X[:2]})),
            is_refused(lambda: session.run(None, {"a": X[:1], "b": X})),
        ]

    compare(script)


def test_what_an_app_does_to_descriptions_and_subclasses_stays_its_own():
    def script(ort):
        class Subclass(ort.InferenceSession):
            def _run(self):
                raise AssertionError

        session = Subclass(fully_described())
        session.get_inputs()[0].shape[0] = 1
        session.get_modelmeta().custom_metadata_map.clear()
        return [
            described(session.get_inputs()),
            metadata_of(session),
            len(set(session.get_inputs())),
            session.run(None, {"a": X, "b": X}),
            bool(ort.GraphOptimizationLevel.ORT_DISABLE_ALL),
        ]

    compare(script)


def test_a_scalar_may_be_given_with_an_axis():
    def script(ort):
        node = onnx.helper.make_node("Mul", ["x", "gain"], ["y"])
        model = models.onnx_model([node], {"x": [4, 3], "gain": []}, {"y": [4, 3]})
        gains = np.array(2, np.float32), np.array([2], np.float32), [2]
        return [ort.InferenceSession(model).run(None, {"x": X, "gain": each}) for each in gains]

    compare(script)


def test_lists_are_cast_and_none_is_left_out():
    def script(ort):
        session = ort.InferenceSession(models.mirror("int32", [None, 3]))
        return session.run(None, {"x": [[1, 2.5, True], np.arange(3.0)], "unknown": None})

    compare(script)


@pytest.mark.parametrize(
    "model", [models.difference_and_sum(), fully_described()], ids=["", "full"]
)
def test_descriptions(model):
    def script(ort):
        session = ort.InferenceSession(model)
        return [
            described(session.get_inputs() + session.get_outputs()),
            metadata_of(session),
            (session._model_path, session._model_bytes, ort.__version__),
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

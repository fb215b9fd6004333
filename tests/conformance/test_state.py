"""Models with state against their oracles, frame after frame and again after a reset."""

import json
import platform
import wave

import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter

from tests.conformance import onnx_models
from tests.conformance.tflite_cases import CASES
from tests.conformance.tflite_cases.programs import PROGRAMS, signatures_with_one_variable
from tests.conformance.tflite_models import (
    BUILTINS,
    assert_same,
    invoke,
    open_litert,
    schema,
    start_litert,
    write_model,
)

# The command line runs a model once.
package = pytest.importorskip("strop", reason="only the release preset builds the Python package")

FRAMES = 100
FRAMES_OF_GENERATED_MODELS = 12
# By case: the input that is fed from an output of the frame before, and that output.
PUBLISHED = {
    "dtln_1_f32_tflite": (1, 1),
    "dtln_1_onnx": (1, 1),
    "dtln_lstm_int8_tflite": None,
    "mnist_lstm_f32_tflite": None,
    "okay_nabu_int8_tflite": None,
    "silero_vad_onnx": (1, 1),
}


def play(call, frames, feedback=None):
    """Returns each output over all frames."""
    results = []
    for frame in frames:
        inputs = list(frame)
        if feedback and results:
            inputs[feedback[0]] = results[-1][feedback[1]]
        results.append(call(inputs))
    return [np.concatenate(output, axis=None) for output in zip(*results, strict=True)]


def play_litert(path, frames, feedback=None):
    interpreter = start_litert(path, frames[0])
    return play(lambda inputs: invoke(interpreter, inputs), frames, feedback)


def play_onnxruntime(path, frames, feedback):
    session = onnx_models.open_oracle(onnx.load(path))
    names = [port.name for port in session.get_inputs()]
    return play(
        lambda inputs: session.run(None, dict(zip(names, inputs, strict=True))), frames, feedback
    )


def play_strop(source, frames, feedback=None, **settings):
    """Plays the frames twice, and checks that a reset leaves no trace of the first time."""
    model = package.load(source, threads=1, **settings)
    first = play(lambda inputs: model(*inputs), frames, feedback)
    model.reset()
    for before, after in zip(
        first, play(lambda inputs: model(*inputs), frames, feedback), strict=True
    ):
        np.testing.assert_array_equal(after, before)
    return first


@pytest.mark.parametrize("case", [case for case in CASES if case.has_state], ids=str)
def test_recurrent_operator(tmp_path, case):
    path, random = tmp_path / "model.tflite", np.random.default_rng(0)
    feeds = case.write(path)
    frames = [[random.permuted(x) for x in feeds] for _ in range(FRAMES_OF_GENERATED_MODELS)]
    assert_same(play_strop(path, frames), play_litert(path, frames), case.slack)


@pytest.mark.parametrize("build", PROGRAMS)
def test_subgraphs_and_variables(tmp_path, build):
    path, converted = tmp_path / "model.tflite", tmp_path / "model.strop"
    frames = build(path) * 3
    package.convert(path, converted)
    for source in (path, converted):
        assert_same(play_strop(source, frames), play_litert(path, frames))


@pytest.mark.parametrize("names", ["add scale scale add", "scale add add"])
def test_signatures_share_their_variables(tmp_path, names):
    path = tmp_path / "model.tflite"
    ((x,),) = signatures_with_one_variable(path)
    model, interpreter = package.load(path), open_litert(path)
    for name in names.split():
        assert_same(model.signatures[name](x=x), [interpreter.get_signature_runner(name)(x=x)["y"]])


def has_variables(path):
    graphs = schema.ModelT.InitFromPackedBuf(path.read_bytes()).subgraphs
    return any(
        x.isVariable or x.type == schema.TensorType.RESOURCE
        for graph in graphs
        for x in graph.tensors
    )


def test_every_published_model_with_variables_is_played(shared):
    found = {
        path.parent.name for path in shared.glob("cases/*/model.tflite") if has_variables(path)
    }
    assert found == {name for name, feedback in PUBLISHED.items() if feedback is None}


def published_frames(shared, name):
    """The first input changes from frame to frame; the others are the case's own."""
    first, *others = map(np.load, sorted(shared.glob(f"cases/{name}/input_*.npy")))
    if name == "silero_vad_onnx":
        with wave.open(str(shared / "inputs/yes_1000ms.wav")) as sound:
            samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2") / np.float32(2**15)
        stream = np.resize(samples, (FRAMES, *first.shape))
    else:
        random = np.random.default_rng(0)
        stream = [random.permuted(first) for _ in range(FRAMES)]
    return [[x, *others] for x in stream]


@pytest.mark.parametrize("name", [name for name, feedback in PUBLISHED.items() if feedback])
def test_keeping_the_state_is_feeding_it_back(shared, name):
    model = package.load(next(shared.glob(f"cases/{name}/model.*")), threads=1)
    state, next_state = PUBLISHED[name]
    frames = published_frames(shared, name)
    frames[0][state] = np.zeros_like(frames[0][state])
    expected = play(lambda inputs: model(*inputs), frames, PUBLISHED[name])
    del expected[next_state]
    kept = model.with_state({model.outputs[next_state].name: model.inputs[state].name})
    for _ in range(2):
        assert_same(play(lambda xs: kept(*xs[:state], *xs[state + 1 :]), frames), expected)
        kept.reset()


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_model(shared, tmp_path, name):
    """Every frame is held to the tolerance that the case states for one."""
    path, feedback = next(shared.glob(f"cases/{name}/model.*")), PUBLISHED[name]
    limits = json.loads(path.with_name("case.json").read_text())["outputs"]
    frames = published_frames(shared, name)
    oracle = play_onnxruntime if path.suffix == ".onnx" else play_litert
    expected = oracle(path, frames, feedback)
    converted = tmp_path / "model.strop"
    package.convert(path, converted)
    for source, settings in (
        (path, {}),
        (path, {"backend": "eigen", "optimize": False}),
        (converted, {}),
    ):
        actual = play_strop(source, frames, feedback, **settings)
        for got, wanted, limit in zip(actual, expected, limits, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=0, atol=limit["atol"], strict=True)


def with_inner_outputs(case, folder, op, input_number):
    """A copy of a model whose outputs are one input of each operator of a kind."""
    model = schema.ModelT.InitFromPackedBuf((case / "model.tflite").read_bytes())
    graph = model.subgraphs[0]
    graph.outputs = [
        node.inputs[input_number]
        for node in graph.operators
        if model.operatorCodes[node.opcodeIndex].builtinCode == BUILTINS[op]
    ]
    assert graph.outputs
    model.signatureDefs = []
    return write_model(model, folder / "inner.tflite")


def test_integer_lstms_of_a_published_model_give_the_same_bytes(shared, tmp_path):
    name = "dtln_lstm_int8_tflite"
    path = with_inner_outputs(shared / "cases" / name, tmp_path, "FULLY_CONNECTED", 0)
    frames = published_frames(shared, name)
    assert_same(play_strop(path, frames), play_litert(path, frames))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="XNNPACK rounds as Strop does on x86")
def test_variables_of_a_published_model_hold_the_same_bytes(shared, tmp_path):
    """It never hears its wake word, so its one output says little."""
    name = "okay_nabu_int8_tflite"
    path = with_inner_outputs(shared / "cases" / name, tmp_path, "ASSIGN_VARIABLE", 1)
    frames, on_xnnpack = published_frames(shared, name), Interpreter(str(path))
    on_xnnpack.allocate_tensors()
    assert_same(play_strop(path, frames), play(lambda x: invoke(on_xnnpack, x), frames))

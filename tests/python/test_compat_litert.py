"""Each script runs twice: with LiteRT's module as `lite`, and with strop.compat."""

import json
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

import strop
from tests.python import models
from tests.python.likeness import assert_alike, is_refused

X = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.fixture
def path(tmp_path):
    return str(models.two_signatures(tmp_path / "two.tflite"))


def compare(script, atol=0):
    assert_alike(script(strop.compat), script(litert), atol)


def ports(interpreter):
    return interpreter.get_input_details() + interpreter.get_output_details()


def invoke(interpreter, *arrays):
    for port, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


def open_case(folder):
    """Returns the model, its inputs and the widest of its tolerances."""
    outputs = json.loads((folder / "case.json").read_text())["outputs"]
    inputs = [np.load(file) for file in sorted(folder.glob("input_*.npy"))]
    return str(folder / "model.tflite"), inputs, max(output["atol"] for output in outputs)


@pytest.mark.parametrize(
    "case", ["mobilenet_v1_025_f32", "mp_face_short", "dtln_1_f32", "tiny_kws_int8"]
)
def test_published_models(shared, case):
    path, inputs, atol = open_case(shared / f"cases/{case}_tflite")

    def script(lite):
        interpreter = lite.Interpreter(model_path=path, num_threads=2)
        interpreter.allocate_tensors()
        return interpreter, invoke(interpreter, *inputs)

    (ours, our_outputs), (theirs, their_outputs) = script(strop.compat), script(litert)
    assert_alike(our_outputs, their_outputs, atol)
    assert_alike(ports(ours), ports(theirs))
    assert ours.get_signature_list() == theirs.get_signature_list()


def test_resizing(path):
    def script(lite):
        interpreter = lite.Interpreter(model_content=Path(path).read_bytes())
        seen = [ports(interpreter)]
        for batch in 4, 2:
            for port in interpreter.get_input_details():
                interpreter.resize_tensor_input(port["index"], [batch, 3], strict=True)
            interpreter.allocate_tensors()
            seen += [ports(interpreter), invoke(interpreter, X[:batch], X[:batch] ** 2)]
        return seen

    compare(script)


def test_resizing_a_batch_that_the_file_fixes(shared):
    path, (x,), atol = open_case(shared / "cases/tiny_resnet8_f32_tflite")

    def script(lite):
        interpreter = lite.Interpreter(path)
        seen = []
        for batch in np.concatenate([x, x[:, ::-1]]), x:
            interpreter.resize_tensor_input(
                interpreter.get_input_details()[0]["index"], batch.shape
            )
            interpreter.allocate_tensors()
            seen.append(invoke(interpreter, batch))
        return seen

    compare(script, atol)


def test_views_of_tensors(path):
    def script(lite):
        interpreter = lite.Interpreter(path)
        interpreter.allocate_tensors()
        left, right = (interpreter.tensor(p["index"]) for p in interpreter.get_input_details())
        difference = interpreter.tensor(interpreter.get_output_details()[0]["index"])
        seen = []
        for row in X:
            left()[0] = row
            right().fill(1)
            interpreter.invoke()
            seen.append(difference().copy())
        return seen

    compare(script)


def test_set_tensor_and_get_tensor_copy(path):
    def script(lite):
        interpreter = lite.Interpreter(path)
        interpreter.allocate_tensors()
        x = X[:1].copy()
        for port in interpreter.get_input_details():
            interpreter.set_tensor(port["index"], x)
            x += 5
        interpreter.invoke()
        index = interpreter.get_output_details()[0]["index"]
        interpreter.get_tensor(index).fill(0)
        return interpreter.get_tensor(index)

    compare(script)


def test_signature_runners(path):
    def script(lite):
        interpreter = lite.Interpreter(path)
        subtract, negate = map(interpreter.get_signature_runner, ["subtract", "negate"])
        return [
            interpreter.get_signature_list(),
            subtract.get_input_details(),
            subtract(left=X, right=X**2),
            subtract.get_output_details(),
            negate(x=X[:1]),
            negate(x=X),
            subtract(right=X[:2], left=X[2:]),
        ]

    compare(script)


@pytest.mark.parametrize("lite", [litert, strop.compat], ids=["LiteRT", "Strop"])
def test_mistakes_raise_value_errors(lite, path):
    interpreter = lite.Interpreter(path)
    index = interpreter.get_input_details()[0]["index"]
    assert is_refused(lambda: interpreter.set_tensor(index, X[:1]), ValueError)
    interpreter.allocate_tensors()
    mistakes = {
        "no model": lambda: lite.Interpreter(),
        "no file": lambda: lite.Interpreter(path + ".absent"),
        "no threads": lambda: lite.Interpreter(path, num_threads=-2),
        "type": lambda: interpreter.set_tensor(index, X[:1].astype(np.float64)),
        "shape": lambda: interpreter.set_tensor(index, X),
        "index": lambda: interpreter.get_tensor(99),
        "signature": lambda: interpreter.get_signature_runner("multiply"),
        "which signature": lambda: interpreter.get_signature_runner(),
        "name": lambda: interpreter.get_signature_runner("negate")(z=X),
    }
    assert [name for name, each in mistakes.items() if not is_refused(each, ValueError)] == []


@pytest.mark.parametrize("lite", [litert, strop.compat], ids=["LiteRT", "Strop"])
def test_mistakes_raise_runtime_errors(lite, path):
    interpreter = lite.Interpreter(path)
    assert is_refused(interpreter.invoke, RuntimeError)
    assert is_refused(lambda: interpreter.resize_tensor_input(0, [1, 4], strict=True), RuntimeError)
    interpreter.resize_tensor_input(0, [2, 3])
    interpreter.resize_tensor_input(1, [3, 3])
    assert is_refused(interpreter.allocate_tensors, RuntimeError)


def test_a_delegate_is_left_out_with_a_warning(path):
    with pytest.warns(strop.StropWarning, match="delegates"):
        strop.compat.Interpreter(path, experimental_delegates=[object()])


@pytest.mark.parametrize("case", ["mnist_lstm_f32", "dtln_lstm_int8"])
def test_state_lasts_until_it_is_reset(shared, case):
    path, inputs, atol = open_case(shared / f"cases/{case}_tflite")

    def script(lite):
        kernels = lite.OpResolverType.BUILTIN_REF
        interpreter = lite.Interpreter(path, experimental_op_resolver_type=kernels)
        interpreter.allocate_tensors()
        seen = [invoke(interpreter, *inputs), invoke(interpreter, *inputs)]
        interpreter.reset_all_variables()
        seen.append(invoke(interpreter, *inputs))
        assert np.array_equal(seen[0], seen[2])
        assert not np.array_equal(seen[0], seen[1])
        return seen

    compare(script, atol)

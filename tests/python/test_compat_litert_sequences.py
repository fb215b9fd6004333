"""LiteRT's interpreter and Strop's go through the same calls, and must show the same after each."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

import strop
from tests.conformance.tflite_cases.programs import apply, assign, call_once, number, read
from tests.conformance.tflite_models import Model, options, write_model
from tests.python import litert_models, models
from tests.python.likeness import assert_alike, is_refused
from tests.python.litert_models import MODELS, ROWS, STEPS, running_sum, sign

CALLS = 40
# Of a Fourier transform. All else is exact, on small whole numbers.
ROUNDING = 1e-4


def save(model, folder):
    return str(write_model(model.root, folder / "model.tflite"))


def values_for(details, random, rows=None):
    shape = details["shape"].tolist()
    if rows and len(shape) > 1:
        shape[0] = rows
    values = random.integers(-4, 5, shape)
    # So that no output is empty, which LiteRT does not hand out.
    values.flat[0] = random.integers(1, 5)
    if np.dtype(details["dtype"]).kind == "c":
        values = values + 1j * random.integers(-4, 5, shape)
    return np.asarray(values, details["dtype"])


def descriptions(interpreter):
    seen = [interpreter.get_input_details(), interpreter.get_output_details()]
    ports = {port["index"] for port in seen[0] + seen[1]}
    seen.append([each for each in interpreter.get_tensor_details() if each["index"] in ports])
    for key in interpreter.get_signature_list():
        runner = interpreter.get_signature_runner(key)
        seen += [runner.get_input_details(), runner.get_output_details()]
    return [interpreter.get_signature_list(), *seen]


def contents(interpreter):
    ports = interpreter.get_input_details() + interpreter.get_output_details()
    indices = [port["index"] for port in ports if port["shape"].all()]
    return [(interpreter.get_tensor(i), interpreter.tensor(i)().copy()) for i in indices]


def random_calls(interpreter, seed, resizes):
    """Yields each call's name and all that can be seen after it."""
    random = np.random.default_rng(seed)
    keys = list(interpreter.get_signature_list())
    # LiteRT's memory holds anything until it is written.
    written = False
    yield "open", descriptions(interpreter)
    interpreter.allocate_tensors()
    # It resets no variables until every subgraph is allocated.
    for call in (
        *keys,
        *random.choice(["invoke", "invoke", "resize", "allocate", "reset", *keys], CALLS),
    ):
        rows, seen = int(random.integers(1, 4)) if resizes else None, []
        if call == "invoke":
            if not written or random.random() < 0.7:
                for port in interpreter.get_input_details():
                    interpreter.set_tensor(port["index"], values_for(port, random))
            interpreter.invoke()
            written = True
        elif call == "resize":
            for port in interpreter.get_input_details():
                shape = values_for(port, random, rows).shape
                resize = interpreter.resize_tensor_input
                seen.append(is_refused(lambda: resize(port["index"], shape, True), RuntimeError))  # noqa: B023
                resize(port["index"], shape)
                written &= shape == tuple(port["shape"])
            seen.append(descriptions(interpreter))
            interpreter.allocate_tensors()
        elif call == "allocate":
            interpreter.allocate_tensors()
        elif call == "reset":
            interpreter.reset_all_variables()
        else:
            ports = interpreter.get_signature_runner(call).get_input_details()
            feeds = {name: values_for(port, random, rows) for name, port in ports.items()}
            seen.append(interpreter.get_signature_runner(call)(**feeds))
        yield call, [*seen, descriptions(interpreter), contents(interpreter) if written else None]


def assert_same_sequences(ours, theirs, seed, resizes=True):
    calls = []
    pairs = zip(random_calls(ours, seed, resizes), random_calls(theirs, seed, resizes), strict=True)
    for (call, own), (_, peer) in pairs:
        calls.append(str(call))
        assert_alike(own, peer, ROUNDING, f"after {calls}: ")


@pytest.mark.parametrize("kernels", ["AUTO", "BUILTIN_REF"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("build", MODELS)
def test_random_calls(tmp_path, build, seed, kernels):
    path = save(build(), tmp_path)
    ours, theirs = (
        lite.Interpreter(path, experimental_op_resolver_type=lite.OpResolverType[kernels])
        for lite in (strop.compat, litert)
    )
    assert_same_sequences(ours, theirs, seed)


@pytest.mark.parametrize("build", MODELS)
def test_a_converted_model_looks_like_its_source(tmp_path, build):
    path, converted = save(build(), tmp_path), tmp_path / "model.strop"
    strop.convert(path, converted)
    # A .strop file cannot change the sizes that it fixes.
    assert_same_sequences(
        strop.compat.Interpreter(converted), litert.Interpreter(path), 0, resizes=False
    )


def test_sizes_that_were_fixed_by_converting(tmp_path):
    path, converted = save(litert_models.complex_numbers(), tmp_path), tmp_path / "model.strop"
    strop.convert(path, converted, shapes={"t1": [6, 3, 2]})
    interpreter = strop.compat.Interpreter(converted)
    interpreter.allocate_tensors()
    interpreter.set_tensor(1, np.full((6, 3), 2j, np.complex64))
    interpreter.invoke()
    parts = interpreter.get_tensor(interpreter.get_output_details()[1]["index"])
    assert_alike(parts, np.full((6, 3), 2, np.float32))


@pytest.mark.parametrize("change", [Path.unlink, lambda path: path.write_bytes(b"another model")])
def test_a_resize_does_not_need_the_file(tmp_path, change):
    path = save(litert_models.both_kinds_of_state(), tmp_path)
    theirs = litert.Interpreter(str(shutil.copy(path, tmp_path / "copy.tflite")))
    ours = strop.compat.Interpreter(path)
    change(Path(path))
    assert_same_sequences(ours, theirs, seed=0)


@pytest.mark.parametrize("lite", [litert, strop.compat], ids=["LiteRT", "Strop"])
def test_a_signature_may_leave_an_input_to_set_tensor(lite, tmp_path):
    model = litert_models.inputs_out_of_order()
    model.root.signatureDefs[0].inputs.pop()
    interpreter = lite.Interpreter(save(model, tmp_path))
    interpreter.allocate_tensors()
    ones = np.ones((5, 3), np.float32)
    interpreter.set_tensor(1, ones)
    assert_alike(interpreter.get_signature_runner()(b=ones * 4), {"y": ones * 3})


@pytest.mark.parametrize("lite", [litert, strop.compat], ids=["LiteRT", "Strop"])
def test_a_view_follows_its_tensor_or_stops_a_resize(lite, tmp_path):
    interpreter = lite.Interpreter(save(litert_models.shared_tensors(), tmp_path))
    interpreter.allocate_tensors()
    x, y = interpreter.tensor(0)()[0], interpreter.tensor(1)()[0]
    interpreter.get_signature_runner("m")(x=ROWS + 2)
    assert (x.tolist(), y.tolist()) == ([2, 2, 2], [-2, -2, -2])
    assert is_refused(lambda: interpreter.resize_tensor_input(0, [4, 3]), RuntimeError)
    del x, y
    interpreter.resize_tensor_input(0, [4, 3])


def test_other_tensors_are_refused(tmp_path):
    model = litert_models.inputs_out_of_order()
    sign(model, "inner", {"b": 0, "a": 1}, {"difference": 2})
    interpreter = strop.compat.Interpreter(save(model, tmp_path))
    interpreter.allocate_tensors()
    assert interpreter.get_tensor_details()[3]["index"] == 3
    for mistake in (
        lambda: interpreter.get_tensor(2),
        lambda: interpreter.tensor(2)(),
        lambda: interpreter.set_tensor(2, ROWS),
        lambda: interpreter.resize_tensor_input(2, [1, 3]),
        lambda: interpreter.get_tensor_details()[2],
        lambda: interpreter.get_signature_runner("inner")(a=ROWS, b=ROWS),
    ):
        with pytest.raises(strop.Error, match="has the index 2"):
            mistake()


def test_a_variable_that_is_an_input_must_be_set_for_each_run(tmp_path):
    """LiteRT would go on from the state that it has written there."""
    model = Model()
    sums, state = running_sum(model, model.input(STEPS))
    model.graph.inputs.append(state)
    model.graph.outputs = [apply(model, "NEG", sums)]
    interpreter = strop.compat.Interpreter(save(model, tmp_path))
    interpreter.allocate_tensors()
    for _ in range(2):
        interpreter.set_tensor(state, ROWS[:1] + 1)
        interpreter.invoke()
        assert_alike(interpreter.get_tensor(model.graph.outputs[0]), STEPS - 1)
    for mistake in interpreter.invoke, lambda: interpreter.get_tensor(state):
        with pytest.raises(strop.Error, match="marked as a variable"):
            mistake()


def test_indices_are_not_guessed_for_a_model_that_has_none():
    interpreter = strop.compat.Interpreter(model_content=models.difference_and_sum())
    interpreter.allocate_tensors()
    assert is_refused(lambda: interpreter.set_tensor(0, ROWS[:1]), strop.Error)
    for port, value in zip(interpreter.get_input_details(), (5, 2), strict=True):
        interpreter.set_tensor(port["index"], ROWS[:1] + value)
    interpreter.invoke()
    assert_alike(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]), ROWS[:1] + 3)


def test_an_output_follows_a_variable_that_grows(tmp_path):
    model = Model()
    start, x = call_once(model), model.input(ROWS[0])
    assign(start, "history", number(start, [7], np.float32))
    (history,) = model.add("CONCATENATION", [read(model, "history"), x], options("Concatenation"))
    assign(model, "history", history)
    model.graph.outputs = [history]
    interpreter = strop.compat.Interpreter(save(model, tmp_path))
    interpreter.allocate_tensors()
    for run in range(1, 4):
        interpreter.invoke()
        assert interpreter.get_tensor(history).tolist() == [7] + [0, 0, 0] * run


def test_a_view_outlives_its_interpreter(tmp_path):
    interpreter = strop.compat.Interpreter(save(litert_models.shared_tensors(), tmp_path))
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, ROWS + 2)
    view = interpreter.tensor(0)()
    del interpreter
    assert_alike(view, ROWS + 2)


def test_threads_that_share_an_interpreter_take_turns(tmp_path):
    """One resizes while others run, which would free memory under them."""
    interpreter = strop.compat.Interpreter(save(litert_models.complex_numbers(), tmp_path))

    def work(rows):
        for _ in range(200):
            with suppress(strop.Error):
                interpreter.resize_tensor_input(1, [rows, 3])
                interpreter.allocate_tensors()
                interpreter.set_tensor(1, np.full((rows, 3), 2j, np.complex64))
                interpreter.invoke()
                parts = interpreter.get_tensor(interpreter.get_output_details()[1]["index"])
                assert set(parts.flat) <= {0, 2}

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [1, 300, 3000]))

"""Exceptions, termination and runs in the background, with onnxruntime and with strop.compat."""

import pickle
import queue
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import strop
from strop.compat.onnxruntime import ABSENT, _errors
from tests.python import models
from tests.support.program import TIMEOUT_SECONDS

both = pytest.mark.parametrize("ort", [onnxruntime, strop.compat], ids=["ONNX Runtime", "Strop"])

X = np.arange(12, dtype=np.float32).reshape(4, 3)


def one_node(op, *constants, **attributes):
    node = helper.make_node(op, ["x", *(each.name for each in constants)], ["y"], **attributes)
    return models.onnx_model([node], {"x": ["n", 3]}, {"y": None}, constants)


def counting_loop():
    """Adds 1 to x, `count` times."""
    info = helper.make_tensor_value_info
    body = helper.make_graph(
        [
            helper.make_node("Identity", ["go"], ["on"]),
            helper.make_node("Add", ["a", "one"], ["b"]),
        ],
        "body",
        [info("i", TensorProto.INT64, []), info("go", TensorProto.BOOL, []), info("a", 1, [])],
        [info("on", TensorProto.BOOL, []), info("b", 1, [])],
        [numpy_helper.from_array(np.float32(1), "one")],
    )
    nodes = [
        helper.make_node("Cast", ["count"], ["trips"], to=TensorProto.INT64),
        helper.make_node("Loop", ["trips", "", "x"], ["y"], body=body),
    ]
    return models.onnx_model(nodes, {"count": [], "x": []}, {"y": []})


def count_to(count):
    return {"count": np.array(count, np.float32), "x": np.array(0, np.float32)}


def run(ort, model, feed, outputs=None):
    return ort.InferenceSession(model).run(outputs, feed)


FAR = numpy_helper.from_array(np.array([9]), "far")
FIVE = numpy_helper.from_array(np.array([5]), "five")
WIDE = numpy_helper.from_array(np.ones((7, 7), np.float32), "wide")
FAILURES = {
    "no file": (lambda ort: ort.InferenceSession("missing.onnx"), strop.NotFoundError),
    "a folder": (lambda ort: ort.InferenceSession("/"), strop.FileError),
    "text": (lambda ort: ort.InferenceSession(b"no model"), strop.InvalidError),
    "truncated": (lambda ort: ort.InferenceSession(models.mirror()[:30]), strop.InvalidError),
    "operator": (lambda ort: ort.InferenceSession(one_node("Levitate")), strop.UnsupportedError),
    "domain": (
        lambda ort: ort.InferenceSession(one_node("Levitate", domain="org.example")),
        strop.UnsupportedError,
    ),
    "shapes": (lambda ort: ort.InferenceSession(one_node("MatMul", WIDE)), strop.InvalidError),
    "input": (lambda ort: run(ort, one_node("Neg"), {"x": X, "z": X}), strop.InvalidError),
    "output": (lambda ort: run(ort, one_node("Neg"), {"x": X}, ["z"]), strop.InvalidError),
    "type": (lambda ort: run(ort, one_node("Neg"), {"x": X.astype("d")}), strop.InvalidError),
    "size": (lambda ort: run(ort, one_node("Neg"), {"x": X.T}), strop.InvalidError),
    "index": (lambda ort: run(ort, one_node("Gather", FAR), {"x": X}), strop.InvalidError),
    "reshape": (lambda ort: run(ort, one_node("Reshape", FIVE), {"x": X}), strop.InvalidError),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_is_of_the_peers_kind_and_of_strops(name):
    failure, strops_kind = FAILURES[name]
    with pytest.raises(Exception, match="ONNXRuntimeError") as theirs:
        failure(onnxruntime)
    with pytest.raises(getattr(_errors, theirs.type.__name__), match="ONNXRuntimeError") as ours:
        failure(strop.compat)
    assert isinstance(ours.value, strops_kind)
    # As a worker process hands it to its parent.
    copy = pickle.loads(pickle.dumps(ours.value))
    assert (type(copy), str(copy)) == (ours.type, str(ours.value))


def test_a_refusal_has_strops_message():
    with pytest.raises(_errors.NotImplemented, match="Levitate"):
        strop.compat.InferenceSession(one_node("Levitate"))


@pytest.mark.parametrize("name", ABSENT)
def test_what_is_absent_says_its_name(name):
    with pytest.raises(strop.UnsupportedError, match=name):
        getattr(strop.compat, name)()


def test_options_that_cannot_be_honoured_say_their_names():
    options = strop.compat.SessionOptions()
    for name in ("add_initializer", "add_external_initializers", "register_custom_ops_library"):
        with pytest.raises(strop.UnsupportedError, match=name):
            getattr(options, name)("x")
    options.add_session_config_entry("ep.context_enable", "1")
    with pytest.raises(strop.UnsupportedError, match=r"ep\.context_enable"):
        strop.compat.InferenceSession(models.mirror(), options)
    options.enable_profiling = True
    with pytest.raises(strop.UnsupportedError, match="enable_profiling"):
        strop.compat.InferenceSession(models.mirror(), options)
    with pytest.warns(strop.StropWarning, match="set_seed"):
        strop.compat.set_seed(1)


def test_the_optimized_model_is_the_original_wherever_that_works(tmp_path):
    def save(source, name):
        options = strop.compat.SessionOptions()
        options.optimized_model_filepath = str(tmp_path / name)
        strop.compat.InferenceSession(source, options)
        return tmp_path / name

    whole, split = tmp_path / "in/whole.onnx", tmp_path / "in/split.onnx"
    whole.parent.mkdir()
    whole.write_bytes(models.convolutions())
    onnx.save(onnx.load(whole), split, save_as_external_data=True, location="weights")
    feed = {"x0": models.picture()}
    for source, name in [(whole.read_bytes(), "a.onnx"), (whole, "b.onnx"), (split, "in/c.onnx")]:
        with pytest.warns(strop.StropWarning, match="optimized_model_filepath"):
            saved = save(source, name)
        np.testing.assert_array_equal(run(onnxruntime, saved, feed), run(onnxruntime, whole, feed))
    for source, name in [(split, "d.onnx"), (whole, "e.ort"), (whole, "missing/f.onnx")]:
        with pytest.raises(strop.Error, match="optimized_model_filepath"):
            save(source, name)
    assert {path.name for path in tmp_path.iterdir()} == {"in", "a.onnx", "b.onnx"}


@both
def test_terminating_ends_the_runs_with_those_options_and_no_others(ort):
    session, options = ort.InferenceSession(counting_loop()), ort.RunOptions()
    with ThreadPoolExecutor(3) as pool:
        endless = [pool.submit(session.run, None, count_to(1e18), options) for _ in range(2)]
        # Whether the endless runs have begun by then makes no difference.
        assert session.run(None, count_to(2000), ort.RunOptions()) == [2000]
        other = pool.submit(session.run, None, count_to(20000))
        options.terminate = True
        for each in endless:
            error = each.exception(TIMEOUT_SECONDS)
            assert (type(error).__name__, "terminate flag" in str(error)) == ("Fail", True)
        assert other.result() == [20000]
    with pytest.raises(Exception, match="terminate flag"):
        session.run(None, count_to(1), options)
    options.terminate = False
    assert session.run(None, count_to(3), options) == [3]


@both
def test_running_in_the_background(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    session, calls = ort.InferenceSession(models.difference_and_sum(), options), queue.Queue()

    def finish(*arguments):
        calls.put(arguments)

    good, bad = {"a": X, "b": X}, {"a": X, "b": X[:3]}
    session.run_async(["sum"], good, finish, "good")
    (total,), data, error = calls.get(timeout=TIMEOUT_SECONDS)
    assert (total.tolist(), data, error) == ((2 * X).tolist(), "good", "")
    session.run_async(None, bad, finish, "bad")
    outputs, data, error = calls.get(timeout=TIMEOUT_SECONDS)
    assert (outputs, data, "broadcast" in error) == ([], "bad", True)

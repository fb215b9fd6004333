"""Calls, failing ones too, leave reference counts and Python's memory as they were."""

import gc
import sys
import tracemalloc
import warnings
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import strop
from tests.python import models

CALLS = 200
# No object is smaller, so a leak of one a call takes at least this much.
SMALLEST_OBJECT_BYTES = 16


def fail(*_):
    raise KeyboardInterrupt


def frame(given):
    given.interpreter.set_tensor(given.first, given.a)
    given.interpreter.set_tensor(given.second, given.strided)
    given.interpreter.invoke()
    return given.interpreter.get_tensor(given.output)


def load_with_a_warning(given):
    with warnings.catch_warnings(action="error"):
        strop.load(given.content, tuning_cache=given.damaged)


def convert(given, progress):
    conversion = strop._native.Conversion(None, [], None, None, ["aarch64"])
    return conversion.run(given.model._session, 0, given.target, [given.a, given.b], [], progress)


WORKING = {
    "by position": lambda given: given.model(given.a, given.b),
    "by name": lambda given: given.model(given.a, b=given.b),
    "converted": lambda given: given.model(given.strided, b=given.numbers),
    "into an array": lambda given: given.model.run_into({"sum": given.out}, given.a, b=given.b),
    "into a view": lambda given: given.model.run_into({"sum": given.flat}, given.a, given.b),
    "inspect": lambda given: given.model.inspect(given.a, b=given.b),
    "load": lambda given: strop.load(given.content, shapes={"a": (2, 3)}, copy_file=True),
    "describe": lambda given: (repr(clone := given.model.clone()), clone.metadata),
    "read state": lambda given: given.stateful.state["a"],
    "set state": lambda given: given.stateful.state.__setitem__("a", given.a),
    "convert": lambda given: convert(given, given.progress),
    "LiteRT load": lambda given: strop.compat.Interpreter(model_content=given.content),
    "LiteRT frame": frame,
    "LiteRT view": lambda given: given.interpreter.tensor(given.first)(),
    "LiteRT details": lambda given: given.interpreter.get_tensor_details(),
    "ONNX Runtime": lambda given: given.session.run(None, {"a": given.a, "b": given.b}),
}
FAILING = {
    "missing input": (strop.InvalidError, lambda given: given.model(given.a)),
    "unknown name": (strop.InvalidError, lambda given: given.model(given.a, c=given.b)),
    "repeated name": (strop.InvalidError, lambda given: given.model(given.a, a=given.b)),
    "wrong dtype": (strop.InvalidError, lambda given: given.model(given.a, given.doubles)),
    "wrong shape": (strop.InvalidError, lambda given: given.model(given.a, given.flat)),
    "small target": (
        strop.InvalidError,
        lambda given: given.model.run_into({"sum": given.flat[:1]}, given.a, given.b),
    ),
    "damaged model": (strop.InvalidError, lambda given: strop.load(given.cut)),
    "warning as error": (strop.StropWarning, load_with_a_warning),
    "interrupted": (KeyboardInterrupt, lambda given: convert(given, fail)),
    "LiteRT load": (ValueError, lambda given: strop.compat.Interpreter(model_content=given.cut)),
    "LiteRT shape": (
        ValueError,
        lambda given: given.interpreter.set_tensor(given.first, given.flat),
    ),
    "LiteRT index": (TypeError, lambda given: given.interpreter.set_tensor(None, given.a)),
}


@pytest.fixture
def given(tmp_path):
    content = models.difference_and_sum()
    a, b, out = (np.ones((2, 3), np.float32) for _ in range(3))
    model = strop.load(content)
    stateful = model.with_state({"sum": "a"})
    stateful(b)
    interpreter = strop.compat.Interpreter(model_content=content)
    first, second = (details["index"] for details in interpreter.get_input_details())
    for index in first, second:
        interpreter.resize_tensor_input(index, a.shape)
    interpreter.allocate_tensors()
    damaged = tmp_path / "tuning"
    damaged.write_text("not a cache")
    return SimpleNamespace(
        a=a,
        b=b,
        out=out,
        flat=np.ones(9, np.float32),
        strided=np.ones((3, 2), np.float32).T,
        doubles=np.ones((2, 3)),
        numbers=b.tolist(),
        content=content,
        cut=content[:-9],
        damaged=damaged,
        target=bytes(tmp_path / "model.strop"),
        progress=lambda *_: None,
        model=model,
        stateful=stateful,
        interpreter=interpreter,
        first=first,
        second=second,
        output=interpreter.get_output_details()[0]["index"],
        session=strop.compat.InferenceSession(content),
    )


def assert_leaks_nothing(call, given):
    watched = [value for value in vars(given).values() if not isinstance(value, int)]
    watched += [given.a.dtype, given.model._session, fail]
    watched += [strop.Model, strop.InvalidError, strop.StropWarning, strop._errors]
    watched += [value for value in vars(strop._native).values() if isinstance(value, type)]
    # Python 3.11 counts the references to these too, and itself holds a varying few.
    constants = [None, True, False]

    def after_calls():
        for _ in range(CALLS):
            call()
        gc.collect()
        # The cache holds on to the names of attributes.
        sys._clear_internal_caches() if sys.version_info >= (3, 13) else sys._clear_type_cache()
        return (
            np.array([sys.getrefcount(each) for each in watched]),
            np.array([sys.getrefcount(each) for each in constants]),
            tracemalloc.get_traced_memory()[0],
        )

    tracemalloc.start()
    try:
        before, after = after_calls(), after_calls()
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(after[0], before[0])
    assert max(abs(after[1] - before[1])) < CALLS / 2
    assert after[2] - before[2] < CALLS * SMALLEST_OBJECT_BYTES


@pytest.mark.parametrize("case", WORKING)
def test_a_call_leaks_nothing(case, given):
    assert_leaks_nothing(lambda: WORKING[case](given), given)


@pytest.mark.parametrize("case", FAILING)
def test_a_failing_call_leaks_nothing(case, given):
    kind, work = FAILING[case]

    def call():
        with pytest.raises(kind):
            work(given)

    assert_leaks_nothing(call, given)


def test_results_end_with_their_last_reference(given):
    results = [*given.model(given.a, given.b), frame(given), given.stateful.state["a"]]
    results += [given.interpreter.tensor(given.first)(), WORKING["into a view"](given)[1]]
    references = list(map(weakref.ref, results))
    del results
    assert [reference() for reference in references] == [None] * 6


@pytest.mark.parametrize("in_a_cycle", [False, True])
def test_a_model_lets_go_of_its_bytes(in_a_cycle):
    content = models.mirror()
    unused = sys.getrefcount(content)
    model = strop.load(content)
    model([1.0])
    assert sys.getrefcount(content) > unused
    model.itself = model if in_a_cycle else None
    del model
    if in_a_cycle:
        gc.collect()
    assert sys.getrefcount(content) == unused

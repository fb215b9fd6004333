"""Strop among threads, forks and other runtimes."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import strop
from tests.python import models
from tests.python.interpreter import run_code, run_python
from tests.support.network import Network

PRELUDE = """
import multiprocessing, threading
import numpy as np
from tests.python import models
x = models.picture()
"""
# Only there to end a hang.
FORK_TIMEOUT_SECONDS = 120


@pytest.mark.parametrize("step", ["load", "call"])
def test_other_threads_run_meanwhile(step):
    content, x = models.convolutions(), models.picture()
    model = strop.load(content, threads=1)
    work = {"load": lambda: strop.load(content), "call": lambda: model(x)}
    wanted, has_run = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: (wanted.wait(), has_run.set()))
    other.start()
    interval = sys.getswitchinterval()
    # From here on, this thread loses the GIL only by giving it up.
    sys.setswitchinterval(1000)
    try:
        wanted.set()
        ran_meanwhile = any(work[step]() and has_run.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert ran_meanwhile


@pytest.mark.parametrize("cloned", [False, True])
def test_threads_get_their_own_outputs(cloned):
    shared_model = strop.load(models.difference_and_sum())

    def count_correct_outputs(number):
        model = shared_model.clone() if cloned else shared_model
        a = np.full((number, 3), number, np.float32)
        return sum(np.array_equal(model(a, a + i)[1], 2 * a + i) for i in range(300))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_correct_outputs, range(1, 9))) == [300] * 8


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "while a thread runs the model"])
def test_forked_workers_use_the_parents_model_and_load_their_own(busy):
    code = f"""
import strop
model = strop.load(models.convolutions(), threads=2)
(expected,) = model(x)

def work(own):
    return (strop.load(models.convolutions(), threads=2) if own else model)(x)[0]

def keep_busy():
    while not done.is_set():
        model(x)

done = threading.Event()
if {busy}:
    threading.Thread(target=keep_busy, daemon=True).start()
with multiprocessing.get_context("fork").Pool(3) as pool:
    done.set()
    results = pool.map_async(work, [False, True] * 3, 1).get({FORK_TIMEOUT_SECONDS})
print([np.array_equal(y, expected) for y in [*results, model(x)[0]]].count(True))
"""
    assert run_code(PRELUDE + code) == "7\n"


def test_an_interpreter_that_a_daemon_thread_runs_survives_forks_and_exit():
    code = f"""
import strop
interpreter = strop.compat.Interpreter(model_content=models.convolutions(), num_threads=2)
interpreter.allocate_tensors()

def work(_=None):
    interpreter.set_tensor(0, x)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])

def keep_busy():
    while True:
        work()

expected = work()
threading.Thread(target=keep_busy, daemon=True).start()
with multiprocessing.get_context("fork").Pool(3) as pool:
    results = pool.map_async(work, range(6), 1).get({FORK_TIMEOUT_SECONDS})
print([np.array_equal(y, expected) for y in [*results, work()]].count(True))
"""
    assert run_code(PRELUDE + code) == "7\n"


def test_the_process_ends_cleanly_while_a_daemon_thread_runs_a_model():
    code = """
import strop
model = strop.load(models.convolutions(), threads=2)
started = threading.Event()

def run_for_ever():
    while model(x):
        started.set()

threading.Thread(target=run_for_ever, daemon=True).start()
print(started.wait())
"""
    assert run_code(PRELUDE + code) == "True\n"


def test_the_process_ends_cleanly_while_a_call_has_a_daemon_thread_in_python_code():
    code = """
import strop, sys, time
started, woken = threading.Event(), threading.Lock()
woken.acquire()

class Input:
    def __array__(self, *args, **kwargs):
        started.set()
        woken.acquire()

class Waker:
    def __del__(self, wake=woken.release, wait=time.sleep):
        wake()
        wait(0.2)

# Python drops its modules only once it has begun to end daemon threads.
sys.modules["waker"] = Waker()
threading.Thread(target=strop.load(models.mirror()), args=[Input()], daemon=True).start()
print(started.wait())
"""
    assert run_code(PRELUDE + code) == "True\n"


@pytest.mark.parametrize("imports", ["strop, onnxruntime", "onnxruntime, strop"])
def test_beside_onnx_runtime(imports):
    code = """
ours = strop.load(models.convolutions(), threads=2)
theirs = onnxruntime.InferenceSession(models.convolutions())
for _ in range(3):
    print(np.allclose(ours(x), theirs.run(None, {"x0": x}), atol=1e-4))
"""
    assert run_code(f"import {imports}" + PRELUDE + code) == "True\n" * 3


@pytest.mark.large
@pytest.mark.parametrize("imports", ["strop, torch, onnxruntime", "onnxruntime, torch, strop"])
def test_beside_pytorch(imports):
    code = """
import onnx
content = models.convolutions(1)
(constant,) = onnx.load_from_string(content).graph.initializer
weights = torch.tensor(onnx.numpy_helper.to_array(constant))
ours = strop.load(content, threads=2)
session = onnxruntime.InferenceSession(content)
torch.set_num_threads(3)
for _ in range(3):
    expected = torch.nn.functional.conv2d(torch.from_numpy(x), weights, padding=1)
    (y,) = ours(torch.from_numpy(x))
    torch.testing.assert_close(torch.from_numpy(y), expected, atol=1e-4, rtol=0)
    np.testing.assert_allclose(y, session.run(None, {"x0": x})[0], atol=1e-4)
    print(torch.get_num_threads())
"""
    assert run_code(f"import {imports}" + PRELUDE + code) == "3\n" * 3


def test_slow_bf16_is_warned_of_once_in_a_process():
    code = """
import strop, warnings
content = models.convolutions()
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    results = [strop.load(content, backend="eigen", precision="bf16")(x)[0] for _ in range(2)]
print([(each.category.__name__, "f32 will be faster" in str(each.message)) for each in caught])
# A bf16 number is the upper half of a float32.
print(results[0].dtype, np.count_nonzero(results[0].view(np.uint32) & 0xFFFF))
"""
    assert run_code(PRELUDE + code) == "[('StropWarning', True)]\nfloat32 0\n"


def test_the_fallback_from_f16_is_warned_of_once_in_a_process():
    code = """
import strop, warnings
content = models.convolutions()
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    results = [strop.load(content, backend="eigen", precision="f16")(x)[0] for _ in range(2)]
print([(each.category.__name__, "f16 falls back to f32" in str(each.message)) for each in caught])
print(np.array_equal(results[0], strop.load(content, backend="eigen")(x)[0]))
"""
    assert run_code(PRELUDE + code) == "[('StropWarning', True)]\nTrue\n"


@pytest.mark.parametrize("backend", ["auto", "onednn"])
def test_the_workers_of_an_idle_model_fall_asleep(backend):
    run_code(f"""{PRELUDE}
import pathlib, time, strop

def activity():
    others = [task for task in pathlib.Path("/proc/self/task").iterdir() if task.name not in old]
    return [(task / "schedstat").read_text() + (task / "stat").read_text() for task in others]

old = {{task.name for task in pathlib.Path("/proc/self/task").iterdir()}}
model = strop.load(models.convolutions(), threads=2, backend="{backend}")
model(x)
assert activity()
for _ in range({FORK_TIMEOUT_SECONDS}):
    before = activity()
    time.sleep(0.3)
    if activity() == before:
        break
else:
    raise SystemExit("the workers keep running")
""")


def test_one_allowed_core_means_no_workers():
    run_code(f"""{PRELUDE}
import os, strop

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
threads = len(os.listdir("/proc/self/task"))
strop.load(models.convolutions())(x)
assert len(os.listdir("/proc/self/task")) == threads
""")


COUNTING_THREADS = f"""
import os, time, strop

def await_threads(count):
    # The system lists a thread for a moment after it has been joined.
    for _ in range(100 * {FORK_TIMEOUT_SECONDS}):
        if len(os.listdir("/proc/self/task")) - old <= count:
            return
        time.sleep(0.01)
    raise SystemExit(f"more than {{count}} threads are left")

old = len(os.listdir("/proc/self/task"))
"""


@pytest.mark.parametrize(("backend", "teams"), [("auto", 1), ("onednn", 3)])
def test_many_callers_share_the_workers(backend, teams):
    run_code(f"""{PRELUDE}{COUNTING_THREADS}
model = strop.load(models.convolutions(), threads=4, backend="{backend}")
(expected,) = model(x)
have_run, may_end, results = threading.Barrier(13), threading.Event(), []

def call():
    results.append(np.array_equal(model.clone()(x)[0], expected))
    have_run.wait()
    may_end.wait()

for _ in range(12):
    threading.Thread(target=call, daemon=True).start()
have_run.wait()
assert results == [True] * 12
await_threads(12 + 3 * {teams})
""")


@pytest.mark.parametrize("backend", ["auto", "onednn"])
def test_workers_end_with_the_last_model_that_needs_them(backend):
    run_code(f"""{PRELUDE}{COUNTING_THREADS}
wide, narrow = (strop.load(models.convolutions(), threads=n, backend="{backend}") for n in (6, 2))
tiny = strop.load(models.mirror(), threads=8)
wide(x), tiny(np.ones(3, np.float32))
assert len(os.listdir("/proc/self/task")) >= old + 5
narrow(x)
del wide
await_threads(1)
narrow(x)
del narrow
await_threads(0)
""")


def test_the_shared_checks_of_a_long_lived_app(shared):
    done = run_python(shared / "tools/lifetime.py")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("backend", ["simd", "eigen", "reference"])
def test_a_thread_needs_no_more_stack_than_musl_gives(backend, tmp_path):
    net = Network()
    x = net.conv(net.input("x", [1, 32, 16, 16]), 32, 128)
    x = net.op("Reshape", x, net.constant(np.array([128, 256])))
    path = net.save(
        tmp_path / "model.onnx", net.op("MatMul", x, net.constant(net.normal(256, 128)))
    )
    code = f"""
    import threading, numpy, strop
    def work():
        model = strop.load({str(path)!r}, backend={backend!r}, threads=1)
        print(model(numpy.ones((1, 32, 16, 16), "f"))[0].shape)
    threading.stack_size(128 << 10)
    threading.Thread(target=work).start()
    """
    assert run_code(code) == "(128, 128)\n"

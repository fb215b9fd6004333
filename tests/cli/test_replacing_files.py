"""A write that is cut short leaves the old file, and one that succeeds spares its readers."""

import io
import os
import resource
import signal
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support.network import Network
from tests.support.program import TIMEOUT_SECONDS

# Many pages of weights, which a run reads straight from the file.
COUNT = 1 << 16


def adder(folder, amount):
    net = Network()
    y = net.op("Add", net.input("x", [COUNT]), amount + np.arange(COUNT, dtype=np.float32))
    return net.save(folder / f"add{amount}.onnx", y)


def matmul(folder, width):
    net = Network()
    y = net.op("MatMul", net.input("x", [4, 32]), net.normal(32, width))
    return net.save(folder / f"matmul{width}.onnx", y)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def has_unnamed_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return True


@pytest.fixture(params=["convert", "tune"])
def rewrite(request, strop, tmp_path):
    """A file in a folder of its own, the call that replaces it, and a size that stops that."""
    file = tmp_path / "out" / "file"
    file.parent.mkdir()
    if request.param == "convert":
        first, second = (["convert", adder(tmp_path, i), "-o", file] for i in (1, 2))
    else:
        flags = ["--threads", 1, "--tuning-cache", file]
        first, second = (["tune", matmul(tmp_path, width), *flags] for width in (8, 16))
    strop.succeeds(*first)
    # The cache must still fit as it is, so that the write with the new results is the one to stop.
    return file, second, file.stat().st_size // (2 if request.param == "convert" else 1)


def with_file_limit(strop, args, size, on_limit):
    """The write that passes the size gets SIGXFSZ, which kills unless it is ignored."""

    def limit():
        signal.signal(signal.SIGXFSZ, on_limit)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return strop(*args, preexec_fn=limit)


def test_a_full_disk_leaves_the_old_file_and_nothing_else(strop, rewrite):
    file, args, size = rewrite
    before = contents(file.parent)
    done = with_file_limit(strop, args, size, signal.SIG_IGN)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"{file}: cannot write: File too large" in done.stderr
    assert contents(file.parent) == before


def test_a_killed_writer_leaves_the_old_file_and_nothing_else(strop, rewrite):
    file, args, size = rewrite
    before = contents(file.parent)
    assert with_file_limit(strop, args, size, signal.SIG_DFL).returncode == -signal.SIGXFSZ
    assert file.read_bytes() == before[file.name]
    if has_unnamed_files(file.parent):
        assert contents(file.parent) == before
    strop.succeeds(*args)
    assert file.read_bytes() != before[file.name]


def test_a_private_file_stays_private(strop, rewrite):
    file, args, _ = rewrite
    file.chmod(0o600)
    strop.succeeds(*args)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_converting_over_a_model_spares_the_process_that_has_it_open(strop, tmp_path):
    model, pipe = tmp_path / "model.strop", tmp_path / "input"
    strop.succeeds("convert", adder(tmp_path, 1), "-o", model)
    zeros, array = np.zeros(COUNT, np.float32), io.BytesIO()
    np.save(array, zeros)
    os.mkfifo(pipe)
    command = [strop.path, "run", model, pipe, "--map-file", "--output-dir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        # The process opens its input once it has the model, and then waits for the data.
        with pipe.open("wb") as feed:
            strop.succeeds("convert", adder(tmp_path, 2), "-o", model)
            assert f"{model} (deleted)" in Path(f"/proc/{process.pid}/maps").read_text()
            feed.write(array.getvalue())
        assert process.wait(TIMEOUT_SECONDS) == 0
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), 1 + np.arange(COUNT))
    np.testing.assert_array_equal(strop.run_model(model, [zeros])[0], 2 + np.arange(COUNT))

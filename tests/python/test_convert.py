"""strop.convert with quantization and stored plans."""

import contextlib
import os
import pty
import subprocess
import sys
import termios
import threading

import numpy as np
import pytest

import strop as package
from tests.python import models
from tests.python.interpreter import run_code
from tests.support.network import Network
from tests.support.program import TIMEOUT_SECONDS

SHAPE = (1, 3, 12, 12)
PICTURES = np.random.default_rng(1).random((6, *SHAPE), np.float32)
EARLIER = b"an earlier file"


@pytest.fixture
def source(tmp_path):
    net = Network()
    x = net.op("Relu", net.conv(net.input("x", SHAPE), 3, 16, name="first"))
    return net.save(tmp_path / "model.onnx", net.conv(x, 16, 16, name="second"))


@pytest.fixture
def two_inputs(tmp_path):
    net = Network()
    x = net.op("Add", net.input("a", ["n", 64]), net.input("b", ["n", 64]))
    return net.save(tmp_path / "two.onnx", net.op("MatMul", x, net.normal(64, 64), name="y"))


@pytest.fixture
def out(tmp_path):
    path = tmp_path / "out" / "model.strop"
    path.parent.mkdir()
    path.write_bytes(EARLIER)
    return path


def is_untouched(out):
    return list(out.parent.iterdir()) == [out] and out.read_bytes() == EARLIER


def quantized(source, out, calibrate, **options):
    package.convert(source, out, quantize="int8", calibrate=calibrate, **options)
    return out.read_bytes()


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ""),
        ({"optimize": False}, "--no-optimize"),
        ({"weights": "f16"}, "--weights f16"),
        ({"targets": ["armhf", "aarch64"]}, "--target aarch64 --target armhf"),
        ({"quantize": "int8"}, ""),
        (
            {"quantize": "int8", "keep_float": ["second"], "weights": "int8", "targets": "x86-64"},
            "--keep-float second --weights int8 --target x86-64",
        ),
    ],
)
def test_the_file_and_the_report_are_the_command_lines(strop, source, out, options, flags):
    words = flags.split()
    if "quantize" in options:
        folder = source.with_name("samples")
        folder.mkdir()
        for i, picture in enumerate(PICTURES):
            np.save(folder / f"{i}.npy", picture)
        words += ["--quantize", "int8", "--calibrate", folder]
        options = options | {"calibrate": [(picture,) for picture in PICTURES]}
    report = package.convert(source, out, **options)
    content = out.read_bytes()
    assert report == strop.json("convert", source, "-o", out, *words)
    assert content == out.read_bytes()


def test_a_file_keeps_its_plans_when_it_gets_more(source, out):
    package.convert(source, out, targets=["armhf"])
    assert package.convert(out, out, targets=["aarch64"])["plan_count"] == 2
    plans = package.load(out).inspect()["stored_plans"]["plans"]
    assert [plan["cpu"] for plan in plans] == ["armhf", "aarch64"]


def test_a_tuned_plan_is_for_sizes_near_the_given_inputs(two_inputs, out):
    x = np.ones((5, 64), np.float32)
    report = package.convert(two_inputs, out, tune=True, threads=1, inputs={"a": x, "b": x})
    assert (report["tuning"]["tuned_layers"], report["plan_count"]) == (1, 1)
    model = package.load(out, threads=1)
    (plan,) = model.inspect(x, x)["stored_plans"]["plans"]
    assert (plan["applies"], plan["threads"]) == (True, 1)
    for rows, applies in ((1, True), (5000, False)):
        other = np.ones((rows, 64), np.float32)
        (plan,) = model.inspect(other, other)["stored_plans"]["plans"]
        assert plan["applies"] == applies


def refilling():
    """Gives the same array each time."""
    buffer = np.empty(SHAPE, np.float32)
    for picture in PICTURES:
        buffer[...] = picture
        yield buffer


@pytest.mark.parametrize(
    "samples",
    [
        lambda: PICTURES,
        lambda: list(PICTURES),
        lambda: ((picture,) for picture in PICTURES),
        lambda: ({"x": picture} for picture in PICTURES),
        lambda: map(np.asfortranarray, PICTURES),
        PICTURES.tolist,
        refilling,
    ],
)
def test_samples_come_in_any_form_that_a_call_takes(source, out, samples):
    expected = quantized(source, out, [(picture,) for picture in PICTURES])
    assert quantized(source.read_bytes(), out, samples()) == expected


def test_samples_of_several_inputs_may_differ_in_size(two_inputs, out):
    random = np.random.default_rng(2)
    pairs = [tuple(random.random((2, rows, 64), np.float32)) for rows in (1, 4, 2)]
    expected = quantized(two_inputs, out, pairs)
    assert quantized(two_inputs, out, map(list, pairs)) == expected
    assert quantized(two_inputs, out, [{"b": b, "a": a} for a, b in pairs]) == expected
    (y,), (exact,) = (package.load(path)(*pairs[1]) for path in (out, two_inputs))
    assert 0 < np.linalg.norm(y - exact) < 0.03 * np.linalg.norm(exact)


def test_the_named_signature_is_planned(tmp_path, out):
    path = models.two_signatures(tmp_path / "two.tflite")
    package.convert(path, out, targets=["x86-64"], signature="negate")
    (plan,) = package.load(out).signatures["negate"].inspect()["stored_plans"]["plans"]
    assert plan["stage"].startswith("signature 1")


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        (PICTURES[0].astype(np.float64), "input 'x' is float64, but must be float32"),
        (PICTURES[0, 0], r"input 'x' has the shape \(3, 12, 12\)"),
        (np.full(SHAPE, np.nan, np.float32), "input 'x' must not hold NaN"),
        ({"y": PICTURES[0]}, "there is no input 'y'"),
        ((), "no value is given for 'x'"),
        ((PICTURES[0], 7), "2 inputs are given"),
    ],
)
def test_a_wrong_sample_is_named(source, out, wrong, complaint):
    with pytest.raises(package.InvalidError, match=f"calibration sample 2: {complaint}"):
        quantized(source, out, [*PICTURES[:2], wrong, *PICTURES[2:]])
    assert is_untouched(out)


def test_a_sample_whose_inputs_do_not_fit_together_is_named(two_inputs, out):
    a, b = np.ones((2, 64), np.float32), np.ones((3, 64), np.float32)
    with pytest.raises(package.InvalidError, match="calibration sample 1: "):
        quantized(two_inputs, out, [(a, a), (a, b)])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"quantize": "int4"}, "'int4' is not one of int8"),
        ({"quantize": None}, "calibrate needs quantize"),
        ({"calibrate": None}, "quantize needs calibrate"),
        ({"calibrate": "folder"}, "iterable of samples, not a str"),
        ({"calibrate": len}, "iterable of samples, not a builtin"),
        ({"calibrate": []}, "no samples"),
        ({"quantize": True}, "the quantized type must be a str, not True"),
        ({"targets": [1]}, "the target must be a str"),
        ({"optimize": False}, "needs the optimizer"),
        ({"weights": "f8"}, "'f8' is not one of f16, int8"),
        ({"targets": ["z80"]}, "'z80' is not one of aarch64"),
        ({"tune": -1}, "not a positive number of seconds"),
        ({"signature": "other"}, "there is no signature 'other'"),
        ({"inputs": ()}, "inputs: no value is given for 'x'"),
    ],
)
def test_wrong_options_are_refused_before_any_sample_is_read(source, out, options, complaint):
    samples = iter(PICTURES)
    with pytest.raises(package.InvalidError, match=complaint):
        package.convert(source, out, **{"quantize": "int8", "calibrate": samples} | options)
    assert len(list(samples)) == len(PICTURES)
    assert is_untouched(out)


def test_a_wrong_shape_is_refused_before_later_samples_are_read(source, out):
    samples = iter([PICTURES[0, 0], *PICTURES])
    with pytest.raises(package.InvalidError, match="calibration sample 0: input 'x'"):
        quantized(source, out, samples)
    assert len(list(samples)) == len(PICTURES)


def test_the_source_is_not_replaced(source, tmp_path):
    content = source.read_bytes()
    (tmp_path / "link").symlink_to(source)
    for destination in (source, tmp_path / "link"):
        with pytest.raises(package.InvalidError, match="would replace the model itself"):
            package.convert(source, destination)
    assert source.read_bytes() == content


def test_quantizing_nothing_gives_a_warning(source, out):
    """An infinity leaves no range to quantize by."""
    with pytest.warns(package.StropWarning, match="no convolution or matrix product"):
        quantized(source, out, [np.full(SHAPE, np.inf, np.float32)])


def test_the_iterables_exception_arrives_as_itself(source, out):
    error = LookupError("no more pictures")

    def failing():
        yield PICTURES[0]
        raise error

    with pytest.raises(LookupError) as caught:
        quantized(source, out, failing())
    assert caught.value is error
    assert is_untouched(out)


def test_an_output_that_moves_far_gives_a_warning(tmp_path, out):
    """The output is the difference between the weights as stored and their exact copy."""
    net = Network()
    x, weights = net.input("x", [8, 64]), net.normal(64, 64)
    exact = net.op("MatMul", x, net.op("Add", weights, net.input("zero", [1])))
    path = net.save(
        tmp_path / "m.onnx", net.op("Sub", net.op("MatMul", x, weights), exact, name="y")
    )
    samples = [(net.normal(8, 64), np.float32([1e-3]))]
    with pytest.warns(package.StropWarning) as caught:
        quantized(path, out, samples, weights="int8")
    assert "output 'y' moved far" in str(caught[-1].message)
    assert caught[-1].filename == __file__


def test_other_threads_run_while_it_works(source, out, monkeypatch):
    wanted, has_run = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: (wanted.wait(), has_run.set()))
    other.start()
    seen = []

    def show(_bar, stage, _done, _total):
        # Loading is over by now, so only the conversion itself can let the other thread run.
        if stage == "measuring ranges":
            wanted.set()
            seen.append(has_run.is_set())

    monkeypatch.setattr("strop._progress.ProgressBar.show", show)
    interval = sys.getswitchinterval()
    # From here on, this thread loses the GIL only by giving it up.
    sys.setswitchinterval(1000)
    try:
        quantized(source, out, [PICTURES[0]] * 5000)
    finally:
        sys.setswitchinterval(interval)
        wanted.set()
    other.join()
    assert any(seen)


def on_a_terminal(source, out, prelude=""):
    """Quantizes in a new process. Returns its exit status, and what it wrote to the terminal."""
    code = f"""
import numpy as np, strop
{prelude}
samples = np.random.default_rng(1).random((6, *{SHAPE}), np.float32)
strop.convert({str(source)!r}, {str(out)!r}, quantize="int8", calibrate=samples)
"""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 46))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [sys.executable, "-c", code], stderr=terminal, env=environment
    ) as process:
        os.close(terminal)
        written = b""
        # Linux reports the end of a terminal's output as an error.
        with contextlib.suppress(OSError):
            while piece := os.read(screen, 4096):
                written += piece
        os.close(screen)
        return process.wait(TIMEOUT_SECONDS), written.decode()


def test_a_terminal_shows_a_bar_that_fits_and_is_erased(source, out):
    status, written = on_a_terminal(source, out)
    assert status == 0, written
    lines = written.split("\r")
    assert "reading samples 6" in lines
    assert f"measuring ranges [{'#' * 12}{'-' * 12}] 3" in lines
    assert "\n" not in written
    assert max(map(len, lines)) == 45
    assert (lines[-2].isspace(), lines[-1]) == (True, "")


def test_nothing_is_shown_elsewhere(source, out, capfd, monkeypatch):
    quantized(source, out, PICTURES)
    assert capfd.readouterr() == ("", "")
    # As under pythonw.
    monkeypatch.setattr(sys, "stderr", None)
    assert quantized(source, out, PICTURES) != EARLIER


@pytest.mark.parametrize("stage", ["reading samples", "measuring ranges", "tuning", "writing"])
def test_ctrl_c_stops_it(source, out, stage):
    said = run_code(f"""
        import io, signal, sys
        import numpy as np, strop

        class Terminal(io.StringIO):
            def isatty(self):
                return True

            def write(self, text):
                if {stage!r} in text:
                    signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.stderr = Terminal()
        samples = np.ones((6, *{SHAPE}), np.float32)
        try:
            strop.convert({str(source)!r}, {str(out)!r}, quantize="int8", calibrate=samples,
                          tune={stage == "tuning"})
        except KeyboardInterrupt:
            print("stopped")
    """)
    assert said == "stopped\n"
    assert is_untouched(out)


def test_the_process_can_end_while_a_daemon_thread_converts(source, out):
    said = run_code(f"""
        import threading
        import numpy as np, strop
        started = threading.Event()

        def samples():
            yield from np.ones((2000, *{SHAPE}), np.float32)
            started.set()

        options = {{"quantize": "int8", "calibrate": samples()}}
        paths = {str(source)!r}, {str(out)!r}
        threading.Thread(target=strop.convert, args=paths, kwargs=options, daemon=True).start()
        print(started.wait())
    """)
    assert said == "True\n"

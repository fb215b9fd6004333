"""What `./dev cross windows` leaves, under Wine."""

import contextlib
import json
import os
import pty
import re
import resource
import shutil
import signal
import stat
import subprocess
import termios
import wave
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.cli.test_replacing_files import COUNT, adder, contents, matmul
from tests.edge.machines import ROOT, Case, cases_or_all, numbered
from tests.models.test_quantized_cases import BIG, RECURRENT, SMALL
from tests.models.test_same_bytes import NearTies, differences
from tests.ports.wine import DIST, windows_path, wine_in
from tests.support.build_folder import output_of
from tests.support.configurations import flags_of
from tests.support.network import Network

pytestmark = pytest.mark.ports

TRIPLE = "x86_64-w64-mingw32"
DEMO = ROOT / "apps/examples/demo"
FLOATS = [
    "basic_pitch_onnx",
    "dtln_1_onnx",
    "mnist_lstm_f32_tflite",
    "mobilenet_v1_025_f32_tflite",
    "mp_face_short_tflite",
    "silero_vad_onnx",
    "squeezenet_f16_onnx",
    "text_sentiment_f32_tflite",
    "tiny_kws_hybrid_tflite",
    "weights_in_side_file",
    "yunet_dynamic_onnx",
]
INTEGERS = sorted({*SMALL, *BIG, RECURRENT})
LEVELS = [f"--max-isa {isa}" for isa in ("baseline", "avx2", "avx512", "avx512_vnni")]
CONFIGURATIONS = [*LEVELS, "--backend reference", "--backend eigen", "--threads 1", "--threads 2"]
NAMES = ["модель", "模型", "🦀 and 🪒", "it's 100% & more"]


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    assert DIST.is_dir(), "run ./dev cross windows"
    with wine_in(tmp_path_factory.mktemp("wine")) as launcher:
        yield launcher


@pytest.fixture(scope="module")
def cli(wine):
    return wine.with_words(DIST / "bin/strop.exe")


@pytest.fixture(scope="module")
def run(cli):
    return cli.with_words("run")


@pytest.fixture(scope="module")
def runner(wine):
    return wine.with_words(DIST / "bin/strop-run.exe")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """A folder with strop.dll and the programs of tests/ports/windows."""
    folder = tmp_path_factory.mktemp("programs")
    shutil.copy(DIST / "bin/strop.dll", folder)
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{DIST}/include", f"-L{DIST}/lib"]
    for name, more in {
        "app.exe": ["-municode", "-lstrop"],
        "plugin.dll": ["-shared", "-lstrop"],
        "host.exe": [],
        "dot.exe": [],
    }.items():
        source = (ROOT / "tests/ports/windows" / name).with_suffix(".c")
        output_of(f"{TRIPLE}-gcc-posix", source, "-o", folder / name, *flags, *more)
    return folder


@pytest.fixture(scope="module")
def app(wine, programs):
    return wine.with_words(programs / "app.exe")


def adders_sum(amount):
    return COUNT * (amount + 1) + COUNT * (COUNT - 1) // 2


def saved(path, array):
    np.save(path, array)
    return path


# The files


@pytest.mark.parametrize("name", ["strop.dll", "strop.exe", "strop-run.exe"])
def test_it_needs_only_the_dlls_of_windows(name):
    headers = output_of(f"{TRIPLE}-objdump", "-p", DIST / "bin" / name)
    needed = {dll.lower() for dll in re.findall(r"DLL Name: (\S+)\.dll", headers)}
    assert {"kernel32"} <= needed <= {"advapi32", "dbghelp", "kernel32", "msvcrt", "ntdll"}


def test_the_dll_exports_the_c_api_and_nothing_else():
    headers = output_of(f"{TRIPLE}-objdump", "-p", DIST / "bin/strop.dll")
    table = headers.partition("[Ordinal/Name Pointer] Table\n")[2].partition("\n\n")[0]
    header = (DIST / "include/strop/strop.h").read_text()
    declared = re.findall(r"^STROP_API .*?(\w+)\(", header, re.MULTILINE)
    assert "strop_session_run" in declared
    assert sorted(re.findall(r"\] (\S+)", table)) == sorted(declared)


def test_no_vector_is_moved_as_if_the_stack_were_aligned():
    """It also covers AVX-512, which the tests may not be able to run."""
    code = output_of(f"{TRIPLE}-objdump", "-d", "--no-show-raw-insn", DIST / "bin/strop.dll")
    moves = set(re.findall(r"\t(vmov\w+) (?=.*%[yz]mm).*\(%r[sb]p\)", code))
    assert "vmovups" in moves
    assert not [move for move in moves if re.match("vmov(ap|dqa)", move)]


# Results


@pytest.mark.parametrize("name", cases_or_all(FLOATS + INTEGERS))
def test_cases_pass_from_the_original_files(run, strop, shared, name, tmp_path):
    case = Case(shared / "cases" / name)
    outputs = run.run_model(case.model, case.inputs, tmp_path, "--threads=2")
    case.check(outputs)
    if name in INTEGERS:
        for ours, on_linux in zip(outputs, strop.run_model(case.model, case.inputs), strict=True):
            assert_array_equal(ours, on_linux, strict=True)


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_floats_pass_in_every_configuration(run, shared, configuration, tmp_path):
    case = Case(shared / "cases/mp_face_short_tflite")
    case.check(run.run_model(case.model, case.inputs, tmp_path, *flags_of(configuration)))


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_results_near_ties_are_the_bytes_of_linux(run, strop, configuration, tmp_path):
    network = NearTies()
    model = network.save(tmp_path / "ties.onnx", *network.outputs)
    inputs = [saved(tmp_path / f"{name}.npy", array) for name, array in network.feeds.items()]
    ours = run.run_model(model, inputs, tmp_path, *flags_of(configuration))
    on_linux = strop.run_model(model, inputs, "--backend=reference")
    by_name = [dict(zip(network.outputs, arrays, strict=True)) for arrays in (ours, on_linux)]
    assert differences(*by_name) == {}


@pytest.mark.parametrize("name", ["mobilenet_v1_025_f32_tflite", "mobilenet_v2_int8_tflite"])
def test_converted_files_and_their_plans_go_both_ways(cli, runner, strop, shared, name, tmp_path):
    case = Case(shared / "cases" / name)
    ours, theirs = tmp_path / "windows.strop", tmp_path / "linux.strop"
    cli.succeeds("convert", case.model, "-o", ours, "--target=x86-64")
    strop.succeeds("convert", case.model, "-o", theirs, "--target=x86-64")
    once = ["--max-isa=baseline", "--runs=1", "--warm-up-runs=0", "--json"]
    for model in (ours, theirs):
        case.check(runner.run_model(model, case.inputs, tmp_path, "--threads=2", once[0]))
        assert json.loads(runner.succeeds(model, "--bench", *once))["packed_while_loading"] == 0
    case.check(strop.run_model(ours, case.inputs, once[0]))
    assert strop.json("bench", ours, *once)["packed_while_loading"] == 0


def test_the_callers_x87_precision_changes_nothing(app, tmp_path):
    net = Network()
    wide = net.op("Cast", net.op("Mul", net.input("x", [COUNT]), net.normal(COUNT)), to=11)
    # Its last bits, as a float.
    rest = net.op(
        "Mod", net.op("Mul", net.op("Exp", wide), np.array(2.0**45)), np.array(1.0), fmod=1
    )
    model = net.save(tmp_path / "exp.onnx", net.op("Cast", rest, to=1))
    sums = app.succeeds("each-precision", model).split()
    assert sums == 3 * sums[:1]
    assert float(sums[0]) == pytest.approx(COUNT / 2, rel=0.05)


def test_bench_knows_the_cores_and_the_memory(cli, shared):
    model = Case(shared / "cases/mobilenet_v2_int8_tflite").model
    report = json.loads(cli.succeeds("bench", model, "--runs=1", "--json"))
    assert min(2, len(os.sched_getaffinity(0))) <= report["threads"] <= os.cpu_count()
    assert 0 < report["private_mb"] <= report["peak_rss_mb"]


# Paths


@pytest.mark.parametrize("name", NAMES)
def test_every_command_takes_paths_in_any_script(cli, runner, app, name, tmp_path):
    folder = tmp_path / name
    samples = folder / "samples" / name
    samples.mkdir(parents=True)
    model = Path(shutil.copy(DEMO / "model.onnx", folder / f"{name}.onnx"))
    picture = Path(shutil.copy(DEMO / "t_shirt.png", samples / f"{name}.png"))
    labels = folder / f"{name}.txt"
    labels.write_text("".join(f"{name} {i}\r\n" for i in range(10)))
    small, outputs = folder / f"{name}.strop", folder / "new" / name

    printed = cli.succeeds("run", model, picture, "--labels", labels, "--output-dir", outputs)
    assert f"{name} 0" in printed
    assert "\r" not in printed
    cli.succeeds("compare", model, picture, "--expected", outputs)
    cli.succeeds("convert", model, "-o", small, "--quantize=int8", "--calibrate", samples.parent)
    cli.succeeds("profile", small, "--trace", folder / f"{name}.json", "--runs=1")
    cli.succeeds(
        "inspect", small, "--dot", folder / f"{name}.dot", "--dump-graphs", folder / "dump"
    )
    assert {f"{name}.json", f"{name}.dot", "dump"} < {path.name for path in folder.iterdir()}
    array = saved(folder / f"{name}.npy", np.zeros((1, 1, 28, 28), np.float32))
    assert runner.run_model(small, [array], outputs)[0].shape == (1, 10)
    assert float(app.succeeds("run", adder(folder, 1))) == adders_sum(1)


def test_paths_may_be_longer_than_260_characters(cli, shared, tmp_path):
    case = Case(tmp_path.joinpath(*6 * [60 * "д"]))
    shutil.copytree(shared / "cases/weights_in_side_file", case.folder)
    converted, outputs = case.folder / "converted.strop", case.folder / "a" / "b"
    cli.succeeds("convert", case.model, "-o", converted)
    case.check(cli.with_words("run").run_model(converted, case.inputs, outputs))


@pytest.mark.parametrize(
    "form",
    [
        "case\\model.onnx",
        "case/model.onnx",
        "Z:case\\..\\case\\model.onnx",
        "{slashes}/case/model.onnx",
        "z:{slashes}\\CASE/Model.onnx",
        "\\\\?\\{whole}\\case\\model.onnx",
    ],
)
def test_a_side_file_is_found_however_the_model_is_named(run, shared, form, tmp_path):
    case = Case(Path(shutil.copytree(shared / "cases/weights_in_side_file", tmp_path / "case")))
    model = form.format(slashes=tmp_path, whole=windows_path(tmp_path))
    run.succeeds(model, *case.inputs, "--output-dir", "out\\", cwd=tmp_path)
    case.check([np.load(file) for file in numbered(tmp_path / "out", "output")])


def with_weights_at(location, shared, tmp_path):
    """The real weights are in the model's subfolder `веса`, and in the folder above the model."""
    original = shared / "cases/weights_in_side_file"
    (tmp_path / "model/веса").mkdir(parents=True)
    for folder in (tmp_path, tmp_path / "model/веса"):
        shutil.copy(original / "weights.bin", folder)
    model = onnx.load(original / "model.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = location.format(above=windows_path(tmp_path)[2:])
    (tmp_path / "model/model.onnx").write_bytes(model.SerializeToString())
    return tmp_path / "model/model.onnx", Case(original)


@pytest.mark.parametrize("location", ["веса/weights.bin", ".\\веса\\weights.bin"])
def test_a_side_file_may_be_in_a_subfolder(run, shared, location, tmp_path):
    model, case = with_weights_at(location, shared, tmp_path)
    case.check(run.run_model(model, case.inputs, tmp_path))


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("..\\weights.bin", "is outside the model's folder"),
        ("веса\\../..\\weights.bin", "is outside the model's folder"),
        ("Z:{above}\\weights.bin", "is outside the model's folder"),
        ("Z:weights.bin", "is outside the model's folder"),
        ("{above}\\weights.bin", "is outside the model's folder"),
        ("\\\\?\\Z:{above}\\weights.bin", "is outside the model's folder"),
        (".. \\weights.bin", "cannot open"),
        ("NUL", "cannot open"),
    ],
)
def test_a_side_file_stays_in_the_models_folder(run, shared, location, cause, tmp_path):
    model, case = with_weights_at(location, shared, tmp_path)
    assert cause in run.fails(model, *case.inputs, cwd=tmp_path)


# Messages and streams


def test_errors_name_the_file_as_it_was_given(cli, runner, app, tmp_path):
    absent = tmp_path / "нет 没有.onnx"
    message = f"{windows_path(absent)}: cannot open: File not found"
    assert cli.fails("run", absent) == f"strop: error: {message}\n"
    assert runner.fails(absent) == f"strop: error: {message}\n"
    assert app.fails("run", absent).strip() == f"3: {message}"
    assert "cannot open: Is a directory" in cli.fails("run", tmp_path)
    assert b"cannot open: Invalid name" in app("latin-1", "").stderr
    model = adder(tmp_path, 1)
    assert "cannot write: Path not found" in cli.fails("convert", model, "-o", tmp_path / "no/file")
    assert "not a regular file" in cli.fails("convert", model, "-o", "NUL")
    assert "cannot create the folder" in cli.fails("inspect", model, "--dump-graphs", model / "x")


def test_exec_is_refused_by_name(cli):
    assert "`strop exec` works only on Linux" in cli.fails("exec", "--", "cmd")


def test_the_version_has_the_bytes_of_linux(cli, strop):
    assert cli.succeeds("--version") == strop.succeeds("--version")


def test_a_console_shows_any_script(cli):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 200))
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(cli.command("run", "модель模型.onnx"), env=cli.environment, **streams):
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while piece := terminal.read(4096):
                shown += piece
    assert "модель模型.onnx" in shown.decode()


def test_sound_is_read_as_on_linux(run, strop, tmp_path):
    net = Network()
    model = net.save(tmp_path / "mirror.onnx", net.op("Identity", net.input("x", [1, "samples"])))
    sound = tmp_path / "звук.wav"
    with wave.open(str(sound), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(range(256)) * 8)
    ours = run.run_model(model, [sound], tmp_path, "--sample-rate=16000")[0]
    assert_allclose(ours, strop.run_model(model, [sound], "--sample-rate=16000")[0], atol=1e-6)


def test_a_report_is_drawn_by_the_dot_on_the_path_alone(cli, programs, tmp_path):
    folder = tmp_path / "программы x"
    folder.mkdir()
    shutil.copy(programs / "dot.exe", folder)
    page, drawing = tmp_path / "report.html", "drawn with -Tsvg from a digraph"
    args = ["profile", DEMO / "model.onnx", "--runs=1", "--report", page]
    cli.with_variables(WINEPATH=windows_path(folder)).succeeds(*args)
    assert drawing in page.read_text()
    assert "the report leaves out a graph" in cli.fails(*args, status=0, cwd=folder)
    assert drawing not in page.read_text()


# Replacing files


def test_an_output_may_not_be_the_model_by_another_name(cli, tmp_path):
    model = adder(tmp_path, 1)
    error = cli.fails("convert", model, "-o", model.name.upper(), cwd=tmp_path)
    assert "would replace the model itself" in error
    error = cli.fails("convert", model, "-o", "new", "--list-kernels", "./NEW", cwd=tmp_path)
    assert "must be different files" in error


def test_saving_over_a_mapped_model_spares_its_user(app, strop, tmp_path):
    model = tmp_path / "out/model.strop"
    model.parent.mkdir()
    strop.succeeds("convert", adder(tmp_path, 1), "-o", model)
    sums = app.succeeds("replace", model, adder(tmp_path, 2)).split()
    assert list(map(float, sums)) == [adders_sum(1), adders_sum(2)]
    assert list(model.parent.iterdir()) == [model]


@pytest.mark.parametrize("on_limit", [signal.SIG_IGN, signal.SIG_DFL], ids=["full", "killed"])
def test_a_write_that_is_cut_short_leaves_the_old_file_alone(cli, on_limit, tmp_path):
    model = tmp_path / "out/model.strop"
    model.parent.mkdir()
    cli.succeeds("convert", adder(tmp_path, 1), "-o", model)
    before, size = contents(model.parent), model.stat().st_size // 2

    def limit():
        signal.signal(signal.SIGXFSZ, on_limit)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    status = 1 if on_limit == signal.SIG_IGN else -signal.SIGXFSZ
    cli.fails("convert", adder(tmp_path, 2), "-o", model, status=status, preexec_fn=limit)
    # Wine's server has tidied up after one program before it starts the next.
    cli.succeeds("--version")
    assert contents(model.parent) == before


def test_a_private_file_stays_private_and_a_read_only_one_stays(cli, tmp_path):
    model = tmp_path / "model.strop"
    for mode in (0o644, 0o600):
        model.touch()
        model.chmod(mode)
        cli.succeeds("convert", adder(tmp_path, 1), "-o", model)
        assert model.stat().st_mode & stat.S_IROTH == mode & stat.S_IROTH
    model.chmod(0o400)
    before = model.read_bytes()
    assert "cannot write: Access denied" in cli.fails("convert", adder(tmp_path, 2), "-o", model)
    assert model.read_bytes() == before


# Tuning


def test_the_tuning_cache_is_in_the_users_folder(cli, tmp_path):
    plain = {name: text for name, text in cli.environment.items() if name != "STROP_TUNING_CACHE"}
    model = matmul(tmp_path, 8)
    replace(cli, environment=plain).succeeds("tune", model, "--threads=1")
    assert list(Path(plain["WINEPREFIX"]).glob("drive_c/users/*/AppData/Local/strop/tuning.txt"))
    named = tmp_path / "кэш/缓存.txt"
    cli.with_variables(STROP_TUNING_CACHE=windows_path(named)).succeeds("tune", model)
    assert named.is_file()


def test_tuners_that_share_a_cache_lose_nothing(cli, tmp_path):
    def tune(width, cache):
        cli.succeeds("tune", matmul(tmp_path, width), "--threads=1", "--tuning-cache", cache)

    widths, together, in_turn = [8, 16, 24, 32], tmp_path / "together", tmp_path / "in turn"
    with ThreadPoolExecutor(len(widths)) as pool:
        list(pool.map(tune, widths, len(widths) * [together]))
    for width in widths:
        tune(width, in_turn)
    assert together.read_text().count("\n") == in_turn.read_text().count("\n") > len(widths)


# The DLL's life


def test_each_thread_has_its_own_message_until_it_ends(app):
    assert app.succeeds("fail-on-threads", "").startswith("101 first: cannot open")


@pytest.mark.parametrize(("how", "printed"), [("exit", "freed"), ("unload", "plugin 0, strop 1")])
def test_a_plugin_may_go_while_workers_wait(wine, programs, how, printed, tmp_path):
    net = Network()
    model = net.save(tmp_path / "conv.onnx", net.conv(net.input("x", [1, 32, 64, 64]), 32, 32))
    assert wine.succeeds(programs / "host.exe", how, model).strip() == printed

"""What `./dev wheel --target NAME` leaves in build/dist, on a system of each platform.

STROP_WHEEL_TARGETS names some of the targets, with spaces between them.
"""

import io
import json
import os
import re
import shlex
import sys
import tarfile
import wave
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from tests.cli.test_input_files import EXIF_ORIENTATION, PIXELS, mirror
from tests.drop_in.onnxruntime_c.builder import HEADER as ONNXRUNTIME_HEADER
from tests.drop_in.tflite_c.clients import HEADERS as LITERT_HEADERS
from tests.edge.machines import ROOT, Case, numbered
from tests.models.test_same_bytes import NearTies, differences
from tests.packaging.test_c_packages import APP, MODEL, expected_scores
from tests.support.build_folder import output_of

pytestmark = pytest.mark.ports

HERE = Path(__file__).with_name("wheels")
NAMES = os.environ.get(
    "STROP_WHEEL_TARGETS", "x86-64 aarch64 armhf x86-64-musl aarch64-musl"
).split()
FLOATS = ["mnist_onnx", "mobilenet_v1_025_f32_tflite"]
INTEGERS = ["mobilenet_v2_int8_tflite", "shufflenet_v2_int8_onnx", "tiny_kws_int8_tflite"]
# With these, every set of microkernels that qemu has is used.
CPUS = {
    "aarch64": ["cortex-a53", "cortex-a76", "max,sve=off,sme=off,pauth=off"],
    "arm": ["cortex-a7"],
}
C_LIBRARY = re.compile(r"ld-linux.*|lib(c|dl|m|pthread|rt)\.so(\.\d)?")
SIXTEEN_KB = 16 << 10


@pytest.fixture(scope="module")
def systems():
    """It needs Zig, which is not there when the other tests are collected."""
    from tests.ports.wheels import systems

    return systems


@pytest.fixture(scope="module", params=NAMES)
def target(systems, request):
    return systems.TARGETS[request.param]


@pytest.fixture(scope="module")
def system(systems, target):
    return systems.system_for(target)


@pytest.fixture(scope="module")
def programs(system, tmp_path_factory):
    return system.install(tmp_path_factory.mktemp("venv"))


@pytest.fixture(scope="module")
def package(programs):
    (folder,) = programs.parent.glob("lib/*/site-packages/strop")
    return folder


@pytest.fixture(scope="module")
def prefix(target, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    with tarfile.open(target.archive) as archive:
        archive.extractall(folder, filter="data")
    (top,) = folder.iterdir()
    return top


@pytest.fixture(scope="module")
def check(strop, shared):
    """Floats are within the case's tolerance, and integers are the x86-64 build's."""

    def check(name, outputs):
        case = Case(shared / "cases" / name)
        case.check(outputs)
        if name in INTEGERS:
            expected = strop.run_model(case.model, case.inputs)
            assert [y.tobytes() for y in outputs] == [y.tobytes() for y in expected], name

    return check


def run_model(system, program, model, inputs, folder, *flags, **variables):
    system.output_of(program, "run", model, *inputs, "--output-dir", folder, *flags, **variables)
    return [np.load(file) for file in numbered(folder, "output")]


def assert_python_runs_the_cases(system, programs, way, shared, check, folder):
    cases = [shared / "cases" / name for name in FLOATS + INTEGERS]
    start = [programs / "strop", "exec", "--"] if way == "peers" else []
    system.output_of(*start, programs / "python", HERE / "run_cases.py", way, folder, *cases)
    for case in cases:
        check(case.name, list(np.load(folder / f"{case.name}.npz").values()))


def binaries_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return {
        name: ELFFile(io.BytesIO(data)) for name, data in files.items() if data[:4] == b"\x7fELF"
    }


def needs_of(elf):
    return [tag.needed for tag in elf.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")]


def exports_of(elf):
    symbols = elf.get_section_by_name(".dynsym").iter_symbols()
    return {s.name for s in symbols if s.name and s["st_shndx"] not in ("SHN_UNDEF", "SHN_ABS")}


def newest_glibc_of(elf):
    section = elf.get_section_by_name(".gnu.version_r")
    names = [each.name for _, needs in section.iter_versions() for each in needs] if section else []
    numbers = [name.removeprefix("GLIBC_") for name in names if name.startswith("GLIBC_")]
    return max((tuple(map(int, number.split("."))) for number in numbers), default=())


def assert_is_portable(target, name, elf):
    newest = newest_glibc_of(elf)
    assert newest == () if target.is_musl else newest <= (2, 17), name
    for segment in elf.iter_segments("PT_LOAD"):
        assert segment["p_align"] >= SIXTEEN_KB, name
        assert (segment["p_vaddr"] - segment["p_offset"]) % SIXTEEN_KB == 0, name


# The wheel as a file


def test_the_wheel_deserves_its_tag(target):
    assert "-cp311-abi3-" in target.wheel.name
    verdict = output_of(sys.executable, "-m", "auditwheel", "show", target.wheel)
    assert f'platform tag: "{target.tag}"' in " ".join(verdict.split())
    own = {name: elf for name, elf in binaries_in(target.wheel).items() if name[:6] == "strop/"}
    assert {"strop/_native.abi3.so", "strop/bin/strop", "strop/lib/libstrop.so.0"} <= own.keys()
    for name, elf in own.items():
        assert_is_portable(target, name, elf)


def test_only_a_wheel_with_onednn_is_large(target):
    has_onednn = any("libdnnl" in name for name in binaries_in(target.wheel))
    assert has_onednn == (target.name == "x86-64")
    assert target.wheel.stat().st_size < (25e6 if has_onednn else 8e6)


def test_no_library_exports_what_it_has_linked_in(target):
    binaries = binaries_in(target.wheel)
    for name, starts in {
        "_native.abi3.so": ("PyInit__native",),
        "lib/libstrop.so.0": ("strop_",),
        "lib/strop/libonnxruntime.so": ("Ort",),
        "lib/strop/libtensorflowlite_c.so": ("TfLite",),
    }.items():
        exports = exports_of(binaries[f"strop/{name}"])
        assert exports
        assert {symbol for symbol in exports if not symbol.startswith(starts)} == set(), name


def test_what_is_linked_in_has_its_notice(target, prefix):
    pins = (ROOT / "cmake/dependencies/pins.cmake").read_text()
    expected = {f"{n}-{v}.txt" for n, v in re.findall(r"^strop_pin\((\S+) (\S+)", pins, re.M)}
    expected -= {name for name in expected if name.startswith("googletest")}
    assert {file.name for file in (prefix / "share/doc/strop/third-party").iterdir()} == expected
    if target.name == "x86-64":
        expected |= {"libgomp.txt", "onednn.txt"}
    with zipfile.ZipFile(target.wheel) as wheel:
        found = re.findall(r"dist-info/licenses/third-party/(.+)", "\n".join(wheel.namelist()))
    assert set(found) == expected


# Installed


@pytest.mark.parametrize("way", ["strop", "peers"])
def test_python_runs_models(system, programs, way, shared, check, tmp_path):
    assert_python_runs_the_cases(system, programs, way, shared, check, tmp_path)


@pytest.mark.skipif("aarch64" not in NAMES, reason="it takes that wheel")
def test_a_later_python_takes_the_same_wheel(systems, shared, check, tmp_path):
    system = systems.system_for(systems.TARGETS["aarch64"], "trixie")
    programs = system.install(tmp_path / "venv")
    assert system.output_of(programs / "python", "--version").startswith("Python 3.13.")
    assert_python_runs_the_cases(system, programs, "strop", shared, check, tmp_path)


def test_python_converts_raises_and_ends_beside_a_running_thread(system, programs, tmp_path):
    code = """
import sys, threading, numpy, strop
source, converted = sys.argv[1:]
x = numpy.ones((1, 1, 28, 28), "f")
strop.convert(source, converted, weights="int8")
try:
    strop.load(b"no model at all")
except strop.Error:
    print("refused")
model, started = strop.load(converted, threads=2), threading.Event()

def run_for_ever():
    while model(x):
        started.set()

print(model(x)[0].argmax())
threading.Thread(target=run_for_ever, daemon=True).start()
started.wait()
"""
    printed = system.output_of(programs / "python", "-c", code, MODEL, tmp_path / "x.strop")
    assert printed.split() == ["refused", str(expected_scores(pixel=1).argmax())]


@pytest.mark.parametrize("name", FLOATS + INTEGERS)
def test_the_command_line_runs_models(system, programs, name, shared, check, tmp_path):
    case = Case(shared / "cases" / name)
    check(name, run_model(system, programs / "strop", case.model, case.inputs, tmp_path))


def test_each_set_of_microkernels_is_right(strop, system, package, shared, tmp_path):
    network, floats = NearTies(), Case(shared / "cases/mobilenet_v1_025_f32_tflite")
    model = network.save(tmp_path / "model.onnx", *network.outputs)
    inputs = [tmp_path / f"{name}.npy" for name in network.feeds]
    for file, array in zip(inputs, network.feeds.values(), strict=True):
        np.save(file, array)
    expected = dict(enumerate(strop.run_model(model, inputs, "--backend", "reference")))

    run = partial(run_model, system, package / "bin/strop")
    ways = [([], cpu) for cpu in CPUS.get(system.target.processor, [])]
    ways = ways or [(["--max-isa", isa], "") for isa in ("baseline", "avx2", "avx512_vnni")]
    for flags, cpu in [*ways, (["--backend", "eigen"], system.target.cpu)]:
        outputs = run(model, inputs, tmp_path / "bytes", *flags, QEMU_CPU=cpu)
        assert differences(outputs, expected) == {}, (flags, cpu)
        floats.check(run(floats.model, floats.inputs, tmp_path / "floats", *flags, QEMU_CPU=cpu))


def test_turned_photos_and_sound_are_read_as_by_other_builds(strop, system, package, tmp_path):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    Image.fromarray(PIXELS[..., 0]).save(tmp_path / "x.png", exif=exif)
    for width in (1, 2, 3):
        with wave.open(str(tmp_path / f"{width}.wav"), "wb") as file:
            file.setparams((2, width, 44100, 0, "NONE", ""))
            file.writeframes(np.random.default_rng(0).bytes(6000))
    program = package / "bin/strop"

    model, inputs = mirror(tmp_path, [1, "h", "w", 1]), [tmp_path / "x.png"]
    (picture,) = run_model(system, program, model, inputs, tmp_path)
    assert picture.shape == (1, 8, 6, 1)
    assert_array_equal(picture, strop.run_model(model, inputs)[0])

    model = mirror(tmp_path, ["n"])
    for name, flags in [("1", []), ("2", []), ("3", []), ("2", ["--sample-rate", 16000])]:
        inputs = [tmp_path / f"{name}.wav"]
        (sound,) = run_model(system, program, model, inputs, tmp_path, *flags)
        # The resampler sums floats.
        assert_allclose(sound, strop.run_model(model, inputs, *flags)[0], 0, 1e-6 if flags else 0)
    (tmp_path / "cut.wav").write_bytes((tmp_path / "2.wav").read_bytes()[:3000])
    assert "is truncated" in system.call(program, "run", model, tmp_path / "cut.wav").stderr
    # Its format tag says that the 16-bit samples are floats.
    content = bytearray((tmp_path / "2.wav").read_bytes())
    content[20] = 3
    (tmp_path / "half.wav").write_bytes(content)
    assert "floats of 16 bits" in system.call(program, "run", model, tmp_path / "half.wav").stderr


@pytest.mark.parametrize(
    ("app", "headers", "library", "name"),
    [
        ("litert_app", LITERT_HEADERS, "tensorflowlite_c", "tiny_kws_int8_tflite"),
        ("onnxruntime_app", ONNXRUNTIME_HEADER.parent, "onnxruntime", "mnist_onnx"),
    ],
    ids=["litert", "onnxruntime"],
)
def test_c_apps_run_on_the_drop_in_libraries(
    system, programs, package, app, headers, library, name, shared, check, tmp_path
):
    case = Case(shared / "cases" / name)
    flags = ["-isystem", headers, f"-L{package}/lib/strop", f"-l{library}"]
    program = system.target.compile(tmp_path / app, HERE / f"{app}.c", *flags)
    np.load(case.inputs[0]).tofile(tmp_path / "x")
    command = [program, case.model, tmp_path / "x", tmp_path / "y"]
    assert f"lib{library}.so" in system.call(*command).stderr
    system.output_of(programs / "strop", "exec", "--", *command)
    like = np.load(case.folder / "output_0.npy")
    check(name, [np.fromfile(tmp_path / "y", like.dtype).reshape(like.shape)])


def test_with_glibc_even_a_full_path_leads_to_the_drop_in_library(system, programs):
    if system.target.is_musl:
        pytest.skip("musl takes no audit library")
    code = "import ctypes; ctypes.CDLL('/elsewhere/libonnxruntime.so.1').OrtGetApiBase"
    system.output_of(programs / "strop", "exec", "--", programs / "python", "-c", code)


@pytest.mark.skipif("x86-64" not in NAMES, reason="it takes that wheel")
def test_onednn_runs_on_glibc_2_17(systems, shared, tmp_path):
    with zipfile.ZipFile(systems.TARGETS["x86-64"].wheel) as wheel:
        wheel.extractall(tmp_path)
    gcc = ROOT / ".cache/wheel-gcc"
    old = gcc / "x86_64-conda-linux-gnu/sysroot/lib64"
    program = [old / "ld-linux-x86-64.so.2", "--library-path", f"{old}:{gcc}/lib"]
    program.append(tmp_path / "strop/bin/strop")
    case = Case(shared / "cases/mobilenet_v1_025_f32_tflite")
    words = [case.model, *case.inputs, "--backend=onednn", "--threads=2"]
    output_of(*program, "run", *words, "--output-dir", tmp_path)
    case.check([np.load(tmp_path / "output_0.npy")])
    nodes = json.loads(output_of(*program, "inspect", *words, "--json"))["nodes"]
    assert "onednn.Conv" in {node["kernel"] for node in nodes}


# The C archive


def test_the_archive_needs_only_the_c_library(target, prefix):
    for name in ("lib/libstrop.so", "bin/strop"):
        elf = ELFFile(io.BytesIO((prefix / name).read_bytes()))
        assert needs_of(elf)
        assert [need for need in needs_of(elf) if not C_LIBRARY.fullmatch(need)] == []
        assert_is_portable(target, name, elf)
    header = re.sub(r"/\*.*?\*/", "", (prefix / "include/strop/strop.h").read_text(), flags=re.S)
    library = ELFFile(io.BytesIO((prefix / "lib/libstrop.so").read_bytes()))
    assert exports_of(library) == set(re.findall(r"\b(strop_\w+)\(", header))


def test_c_programs_run_on_the_archive(system, prefix, shared, check, tmp_path):
    flags = output_of(
        "pkg-config", "--cflags", "--libs", "strop", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
    )
    app = system.target.compile(tmp_path / "app", APP / "main.c", *shlex.split(flags))
    case = Case(shared / "cases/tiny_kws_int8_tflite")
    pages = {}
    if system.target.processor == "aarch64":
        pages = {"QEMU_PAGESIZE": SIXTEEN_KB}
        code = "import os; print(os.sysconf('SC_PAGESIZE'))"
        assert int(system.output_of(system.python, "-c", code, **pages)) == SIXTEEN_KB
    scores = system.output_of(app, MODEL, LD_LIBRARY_PATH=prefix / "lib", **pages)
    assert_allclose([*map(float, scores.split())], expected_scores(pixel=1), atol=1e-5)
    outputs = run_model(system, prefix / "bin/strop", case.model, case.inputs, tmp_path, **pages)
    check(case.folder.name, outputs)


def test_cmake_finds_the_archive(systems, system, prefix, tmp_path):
    settings = [f"-DSTROP_TRIPLE={system.target.triple}", f"-Dstrop_DIR={prefix}/lib/cmake/strop"]
    settings += ["--toolchain", ROOT / "toolchains/zig.cmake", "-DLIBRARIES=strop"]
    output_of("cmake", "-S", APP, "-B", tmp_path, "-G", "Ninja", *settings, STROP_ZIG=systems.ZIG)
    output_of("cmake", "--build", tmp_path, STROP_ZIG=systems.ZIG)
    scores = system.output_of(tmp_path / "app_strop", MODEL)
    assert_allclose([*map(float, scores.split())], expected_scores(pixel=1), atol=1e-5)

"""The run-only library and strop-run."""

import json
import re

import numpy as np
import pytest

from tests.edge.machines import ARM, HOST, MACHINES, declared_functions, exported_symbols
from tests.support.build_folder import output_of
from tests.support.network import Network

pytestmark = pytest.mark.edge

# What has been reached. The file grows in steps of 64 KB.
MOST_LIBRARY_BYTES = 1_852_000
ONE_OF_EACH_BUILD = ["host", "cortex-a53", "cortex-a7"]
KEYWORDS = "tiny_kws_int8_tflite"


def needed_libraries(file):
    names = re.findall(r"NEEDED.*\[(.+?)\.so", output_of("readelf", "--dynamic", file))
    return {name for name in names if not name.startswith("ld-linux")}


def test_the_library_with_every_operator_is_small():
    assert (ARM["cortex-a53"].folder / "lib/libstrop_run.so").stat().st_size <= MOST_LIBRARY_BYTES


@pytest.mark.parametrize("cpu", ["cortex-a53", "cortex-a7"])
def test_a_board_needs_nothing_installed(cpu):
    dist = ARM[cpu].folder
    assert needed_libraries(dist / "bin/strop-run") == set()
    assert needed_libraries(dist / "lib/libstrop_run.so") - {"libm", "libgcc_s"} == {
        "libc",
        "libstdc++",
    }


@pytest.mark.parametrize("cpu", ONE_OF_EACH_BUILD)
def test_the_library_exports_the_c_api_and_nothing_else(cpu):
    assert exported_symbols(MACHINES[cpu].library) == declared_functions()


@pytest.mark.parametrize("cpu", ONE_OF_EACH_BUILD)
def test_an_app_runs_a_model_and_is_told_what_is_left_out(strop, convert, cpu, tmp_path):
    unwritten = tmp_path / "unwritten"
    case, model = convert(KEYWORDS)
    done = MACHINES[cpu].run_app("main.c", tmp_path, model, unwritten)
    said = dict(line.split(": ", 1) for line in done.stdout.splitlines())

    (expected,) = strop.run_model(model, [np.zeros_like(np.load(case.inputs[0]))])
    assert said.pop("output").split() == [str(value) for value in expected.flat]
    assert said.keys() == {"save", "profile", "passes", "tuning", "inspect", "tune", "convert"}
    assert all(text.startswith("the run-only library cannot") for text in said.values()), said
    assert not unwritten.exists()


def test_the_runner_says_what_strop_run_says(strop, convert, tmp_path):
    case, model = convert(KEYWORDS)
    (tmp_path / "labels").write_text("".join(f"word {i}\n" for i in range(12)))
    name = strop.json("run", model, *case.inputs)["inputs"][0]["name"]
    words = [model, "--input", f"{name}={case.inputs[0]}", "--labels", tmp_path / "labels"]
    words += ["--top=3", "--threads", 1, "--backend", "simd", "--layout", "plain", "--json"]
    ours, full = json.loads(HOST.runner(*words)), strop.json("run", *words)
    assert ours.keys() == full.keys()
    assert (ours["inputs"], ours["outputs"]) == (full["inputs"], full["outputs"])
    assert len(ours["outputs"][0]["top"]) == 3


def test_the_runner_benchmarks(strop, convert):
    _, model = convert(KEYWORDS)
    counts = ["--warm-up-runs", 2, "--runs", 3]
    report = json.loads(ARM["cortex-a7"].runner(model, "--bench", *counts, "--json"))
    assert report.keys() == strop.json("bench", model, *counts).keys()
    assert (report["warm_up_runs"], report["runs"]) == (2, 3)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "a model is required"),
        ("m --fit crop", "--fit is not an option"),
        ("m --threads", "--threads needs a value"),
        ("m --threads -1", "--threads: '-1' is not a number from 0"),
        ("m --backend gpu", "'gpu' is not one of auto"),
        ("m --shape x=1y2", "is not like NAME=1x3x224x224"),
        ("m --input x", "is not like NAME=FILE"),
        ("m --runs 2", "--runs needs --bench"),
        ("m --warm-up-runs 0", "--warm-up-runs needs --bench"),
        ("m --bench --top 2", "--bench excludes"),
    ],
)
def test_the_runner_refuses_a_wrong_call(words, complaint):
    assert complaint in HOST.runner(*words.split(), status=2)


def test_other_formats_are_refused(convert, shared):
    case, model = convert(KEYWORDS)
    assert "`strop convert` makes one" in HOST.runner(case.model, *case.inputs, status=1)
    assert "not a .npy file" in HOST.runner(model, case.folder / "case.json", status=1)


def test_a_damaged_graph_is_refused(convert, tmp_path):
    content = bytearray(convert(KEYWORDS)[1].read_bytes())
    content[100] ^= 1
    (tmp_path / "damaged").write_bytes(content)
    assert "does not match its checksum" in HOST.runner(tmp_path / "damaged", status=1)


def branching_model(strop, folder, branches):
    """Its input has a dynamic length, and each branch holds a tensor as long."""
    network = Network()
    x = network.input("x", ["length"])
    parts = [
        network.op("Softmax", network.op("Add", x, network.normal(1))) for _ in range(branches)
    ]
    source = network.save(folder / "model.onnx", *parts)
    strop.succeeds("convert", source, "-o", folder / "model.strop")
    return folder / "model.strop"


@pytest.mark.parametrize(
    ("branches", "gibibytes", "complaint"),
    [(1, 4, "limit of 1 GiB on a 32-bit CPU"), (4, 1, "more than a 32-bit CPU can address")],
    ids=["one tensor", "their sum"],
)
def test_32_bits_refuse_tensors_past_their_reach(strop, branches, gibibytes, complaint, tmp_path):
    model = branching_model(strop, tmp_path, branches)
    words = [model, "--bench", "--shape", f"x={gibibytes << 28}"]
    assert complaint in ARM["cortex-a7"].runner(*words, status=1)


def test_32_bits_refuse_a_file_past_their_reach(tmp_path):
    with (tmp_path / "huge.strop").open("wb") as file:
        file.truncate((1 << 32) + 4096)
    complaint = ARM["cortex-a7"].runner(tmp_path / "huge.strop", status=1)
    assert "more than a 32-bit CPU can address" in complaint

"""The shared model cases, through the command line."""

import json
import re
import subprocess
import sys

import pytest

HEAVY_OPERATORS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
LAYOUTS = [f"--layout {layout}" for layout in ("plain", "channels-last", "blocked")]
# As in "ref:any", "ref_int8:any" and "gemm:ref".
ONEDNN_REFERENCE = re.compile(r"(?<![a-z])ref(?![a-z])")


def check_cases(strop, shared, group, flags, *options, folder="cases"):
    words = ["--convert"] if flags == "--convert" else ["--", *flags.split()]
    command = [sys.executable, shared / "tools/check_cases.py", strop.path, shared / folder]
    done = subprocess.run(
        [*command, "--group", group, *options, *words], capture_output=True, text=True, check=False
    )
    problems = [line for line in done.stdout.splitlines() if not line.startswith("ok ")]
    assert done.returncode == 0, "\n".join([*problems, done.stderr])


def planned_nodes(strop, shared, flags):
    """Yields the name of each float case with each node of its plan for the case's inputs."""
    for file in sorted(shared.glob("cases/*/case.json")):
        if json.loads(file.read_text())["group"] != "float":
            continue
        model = next(file.parent.glob("model.*"))
        inputs = sorted(
            file.parent.glob("input_*.npy"), key=lambda path: int(path.stem.split("_")[1])
        )
        for node in strop.json("inspect", model, *inputs, *flags.split())["nodes"]:
            yield file.parent.name, node


def describe(flags):
    return flags or "default"


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--convert",
        "--backend eigen",
        "--backend onednn",
        "--no-optimize",
        "--max-isa avx2",
        "--max-isa baseline",
        "--threads 1",
        *LAYOUTS,
    ],
    ids=describe,
)
@pytest.mark.parametrize("group", ["float", "dynamic", "graph"])
def test_cases_give_the_expected_outputs(strop, shared, group, flags):
    check_cases(strop, shared, group, flags)


@pytest.mark.parametrize(
    "flags",
    ["", "--convert", "--max-isa avx2", "--backend onednn", "--backend eigen", "--no-optimize"],
    ids=describe,
)
def test_graphs_that_tempt_a_wrong_output_give_the_expected_one(strop, shared, flags):
    check_cases(strop, shared, "graph", flags, folder="faults")


@pytest.mark.parametrize("flags", ["", "--convert"], ids=describe)
@pytest.mark.parametrize("group", ["graph", "dynamic"])
def test_cases_get_the_expected_rewrites(strop, shared, group, flags):
    check_cases(strop, shared, group, flags, "--structure")


# Without the optimizer their operators run in float, whose last digits flip some roundings.
@pytest.mark.parametrize(
    "flags", ["", "--convert", "--backend eigen", "--max-isa avx2"], ids=describe
)
def test_quantized_cases_give_the_expected_outputs(strop, shared, flags):
    check_cases(strop, shared, "quantized", flags)


def test_eigen_runs_every_heavy_operator(strop, shared):
    heavy = [
        (case, node["name"], node["kernel"])
        for case, node in planned_nodes(strop, shared, "--backend eigen")
        if node["op"] in HEAVY_OPERATORS
    ]
    assert heavy
    assert [entry for entry in heavy if not entry[-1].startswith("eigen")] == []


@pytest.mark.parametrize(
    "flags", ["", "--backend onednn", "--max-isa avx2", *LAYOUTS], ids=describe
)
def test_no_node_runs_on_a_reference_kernel_of_onednn(strop, shared, flags):
    details = [
        (case, node["name"], node.get("detail", ""))
        for case, node in planned_nodes(strop, shared, flags)
    ]
    assert details
    assert [entry for entry in details if ONEDNN_REFERENCE.search(entry[-1])] == []

"""Quantized models on CPUs that Strop has no microkernels for, under qemu."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.edge.machines import Case, Machine, numbered
from tests.models.test_quantized_cases import BIG, MIXED, RECURRENT, SMALL, backends_of_gemms

pytestmark = pytest.mark.edge

WITHOUT_SSE4 = Machine("release", ("qemu-x86_64", "-cpu", "qemu64"))
WITHOUT_VFPV4 = Machine("armhf", ("qemu-arm", "-cpu", "cortex-a9"))
INTEGERS_THROUGHOUT = [*SMALL, RECURRENT, *BIG]


def check(strop, case, outputs):
    case.check(outputs)
    if case.folder.name in INTEGERS_THROUGHOUT:
        for ours, full in zip(outputs, strop.run_model(case.model, case.inputs), strict=True):
            assert_array_equal(ours, full, strict=True)


@pytest.mark.parametrize("name", INTEGERS_THROUGHOUT + MIXED)
def test_without_sse4_gemms_and_pools_run_on_eigen(strop, shared, name, tmp_path):
    case = Case(shared / "cases" / name)

    def emulated(command, *flags):
        done = WITHOUT_SSE4.execute(strop.path, command, case.model, *case.inputs, *flags)
        assert done.returncode == 0, done.stderr
        return done.stdout

    nodes = json.loads(emulated("inspect", "--json"))["nodes"]
    assert backends_of_gemms(nodes) == {"eigen"}
    assert all(node["kernel"].startswith("eigen") for node in nodes if node["op"] == "MaxPool")
    emulated("run", "--output-dir", tmp_path)
    check(strop, case, [np.load(file) for file in numbered(tmp_path, "output")])


@pytest.mark.parametrize("name", INTEGERS_THROUGHOUT + MIXED)
def test_without_vfpv4_the_results_are_the_same(strop, convert, name, tmp_path):
    case, model = convert(name)
    check(strop, case, WITHOUT_VFPV4.run_model(model, case.inputs, tmp_path))

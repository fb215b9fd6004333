"""Libraries that are built from what `strop convert --list-kernels` writes."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.edge.machines import ARM, ROOT, THOROUGH, Machine, cases_or_all
from tests.edge.networks import inverted_residual_network
from tests.support.build_folder import output_of
from tests.support.network import Network

pytestmark = pytest.mark.edge

# What has been reached, and a little room. docs/edge.md has the figures.
MOST_FLOAT_BYTES = 796_000
MOST_INT8_BYTES = 862_000


def build_small(cpu, kernels):
    output_of(ROOT / "dev", "cross", ARM[cpu].build, "--kernels", kernels)
    return replace(ARM[cpu], build=f"{ARM[cpu].build}-small")


def library_bytes(machine):
    return (machine.folder / "lib/libstrop_run.so").stat().st_size


def test_the_library_for_a_float_mobilenet(strop, convert, tmp_path):
    model, kernels, image = tmp_path / "model.strop", tmp_path / "kernels", tmp_path / "image.npy"
    source = inverted_residual_network(tmp_path / "model.onnx")
    strop.succeeds("convert", source, "-o", model, "--target=aarch64", "--list-kernels", kernels)
    small = build_small("cortex-a53", kernels)
    assert library_bytes(small) <= MOST_FLOAT_BYTES
    assert small.packed_while_loading(model) == 0

    np.save(image, np.random.default_rng(0).random((1, 3, 32, 32), np.float32))
    expected = strop.run_model(source, [image], "--backend", "reference")
    assert_allclose(small.run_model(model, [image], tmp_path), expected, atol=1e-4)

    symbols = output_of("nm", "--demangle", ROOT / "build" / small.build / "lib/libstrop_run.so")
    assert "InferConvolution" in symbols
    assert re.findall(r"\w*(?:Winograd|Recurren|InferResize|Eigen::|Int16Math)\w*", symbols) == []

    complaint = small.runner(convert("mnist_lstm_f32_tflite")[1], "--bench", status=1)
    assert "built from a kernel list" in complaint
    assert re.search(r"^  LSTM \(node ", complaint, re.MULTILINE)
    # It is defined together with ReduceMean, but has no kernel here.
    network = Network()
    total = network.op("CumSum", network.input("x", [4, 4]), np.array(0), name="sums")
    strop.succeeds("convert", network.save(tmp_path / "sums.onnx", total), "-o", model)
    assert "CumSum (node 'sums')" in small.runner(model, "--bench", status=1)


def test_a_fused_chain_brings_the_loops_of_its_steps(strop, tmp_path):
    network = Network()
    x = network.op("Add", network.input("x", [8, 64]), np.array(1, np.float32))
    source = network.save(tmp_path / "chain.onnx", network.op("Erf", network.op("Log", x)))
    model, kernels, numbers = tmp_path / "chain.strop", tmp_path / "kernels", tmp_path / "x.npy"
    strop.succeeds("convert", source, "-o", model, "--target=aarch64", "--list-kernels", kernels)
    listed = kernels.read_text().split()
    assert "simd/chain" in listed
    assert "simd/long_functions" not in listed

    np.save(numbers, np.random.default_rng(0).random((8, 64), np.float32))
    expected = strop.run_model(source, [numbers], "--backend", "reference")
    small = build_small("cortex-a53", kernels)
    assert_allclose(small.run_model(model, [numbers], tmp_path), expected, atol=1e-6)


def test_the_library_for_an_int8_mobilenet(convert, tmp_path):
    case, model = convert("mobilenet_v2_int8_tflite", "--list-kernels", tmp_path / "kernels")
    small = build_small("cortex-a76", tmp_path / "kernels")
    assert library_bytes(small) <= MOST_INT8_BYTES
    case.check(small.run_model(model, case.inputs, tmp_path))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("\ufeffsimd/products\r\nsimd/magic\r\n", "no family 'simd/magic'"),
        ("# simd/products\n", "nothing"),
    ],
)
def test_cmake_refuses_a_wrong_list(text, complaint, tmp_path):
    (tmp_path / "kernels").write_text(text)
    flags = ["-DSTROP_RUN_ONLY=ON", f"-DSTROP_KERNELS={tmp_path / 'kernels'}"]
    command = ["cmake", "-S", ROOT, "-B", tmp_path / "build", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode != 0
    assert complaint in " ".join(done.stderr.split())


def build_for_host(kernels, *targets):
    folder = "build/run-only-small"
    output_of("cmake", "--preset=run-only", "-B", folder, f"-DSTROP_KERNELS={kernels}", cwd=ROOT)
    output_of("ninja", "-C", ROOT / folder, *targets)
    return Machine("run-only-small")


def families(file):
    return re.findall(r'IfListed\("(.+?)"', (ROOT / file).read_text())


thorough = pytest.mark.skipif(not THOROUGH, reason="one build each: set STROP_TEST_THOROUGHLY=1")


@thorough
@pytest.mark.parametrize("name", cases_or_all(["every case"]))
def test_each_case_runs_on_its_own_list(convert, name, tmp_path):
    case, model = convert(name, "--list-kernels", tmp_path / "kernels")
    small = build_for_host(tmp_path / "kernels", "strop-run")
    case.check(small.run_model(model, case.inputs, tmp_path))


@thorough
def test_each_simd_family_brings_its_loops(tmp_path):
    every = families("schema/ops/families.cc") + families("kernels/families.cc")
    plain = [family for family in every if family.startswith(("operators/", "reference/"))]
    # That one only calls the kernels of others.
    every.remove("simd/widened")
    for family in (family for family in every if family.startswith("simd/")):
        (tmp_path / "kernels").write_text("\n".join([*plain, family]))
        small = build_for_host(tmp_path / "kernels", "kernels_test")
        done = small.execute(small.folder / "bin/kernels_test", "--gtest_filter=Registry/*simd*")
        assert done.returncode == 0, f"{family}: {done.stdout[-2000:]}"

"""The shared cases that are integers throughout: their plans, and the same bytes everywhere."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support.configurations import CONFIGURATIONS, flags_of
from tests.support.network import Network

SMALL = [
    "micro_speech_int8_tflite",
    "okay_nabu_int8_tflite",
    "tiny_ad_int8_tflite",
    "tiny_kws_int8_tflite",
    "tiny_resnet8_int8_tflite",
    "tiny_vww_int8_tflite",
]
# The reference back end takes seconds for each of these.
BIG = ["mobilenet_v2_int8_tflite", "mobilenet_v2_uint8_tflite", "shufflenet_v2_int8_onnx"]
# Its gates and cell state have 16 bits.
RECURRENT = "dtln_lstm_int8_tflite"
# These compute in float too.
MIXED = ["ssd_mobilenet_v1_uint8_tflite", "tiny_kws_hybrid_tflite", "yamnet_int8_tflite"]
HEAVY_OPERATORS = {"Conv", "MatMul"}


def files_of(shared, case):
    folder = shared / "cases" / case
    return next(folder.glob("model.*")), sorted(folder.glob("input_*.npy"))


def plan_of(strop, shared, case, *flags):
    model, inputs = files_of(shared, case)
    return strop.json("inspect", model, *inputs, *flags)["nodes"]


def backends_of_gemms(nodes):
    return {node["kernel"].split(".")[0] for node in nodes if node["op"] in HEAVY_OPERATORS}


@pytest.mark.parametrize("case", SMALL + BIG)
def test_values_stay_bytes_and_gemms_run_on_vector_kernels(strop, shared, case):
    nodes = plan_of(strop, shared, case)
    if nodes[-1]["op"] == "DequantizeLinear":
        nodes.pop()
    assert {node["type"] for node in nodes} <= {"int8", "uint8"}
    kernels = [node["kernel"] for node in nodes if node["op"] in HEAVY_OPERATORS]
    assert kernels
    assert [kernel for kernel in kernels if kernel.startswith("reference")] == []


@pytest.mark.parametrize("case", [*SMALL, *BIG, RECURRENT, *MIXED])
def test_eigen_takes_every_gemm_if_it_is_preferred(strop, shared, case):
    assert backends_of_gemms(plan_of(strop, shared, case, "--backend", "eigen")) == {"eigen"}


def test_eigen_takes_no_gemm_that_a_vector_kernel_takes(strop, tmp_path):
    """Not even one row by computed weights, which it has no need to pack."""
    network = Network()
    a, b = network.input("a", [1, 200], np.uint8), network.input("b", [200, 100], np.int8)
    model = network.save(tmp_path / "model.onnx", network.op("MatMulInteger", a, b))
    nodes = strop.json("inspect", model, "--max-isa", "baseline")["nodes"]
    assert backends_of_gemms(nodes) == {"simd"}


@pytest.mark.parametrize("case", [case for case in SMALL + BIG if case.endswith("tflite")])
def test_bias_activation_residual_and_padding_are_fused(strop, shared, case):
    operators = {node["op"] for node in plan_of(strop, shared, case)}
    assert operators & {"Add", "Relu", "Clip", "Pad"} == set()


@cache
def outputs_of(strop, shared, case, *flags):
    return strop.run_model(*files_of(shared, case), *flags)


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_every_configuration_gives_the_same_bytes(strop, shared, configuration):
    for case in [*SMALL, RECURRENT, *BIG]:
        expected = outputs_of(
            strop, shared, case, "--backend", "auto" if case in BIG else "reference"
        )
        actual = outputs_of(strop, shared, case, *flags_of(configuration))
        for ours, theirs in zip(actual, expected, strict=True):
            assert_array_equal(ours, theirs, case, strict=True)

"""The TFLite reader writes quantized layers as integer nodes, with the bytes of QDQ fusion."""

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import ActivationFunctionType as Activation
from numpy.testing import assert_array_equal

from tests.conformance.tflite_models import Model, Scale, options
from tests.models.test_quantized_cases import BIG, SMALL, files_of

# With any pass disabled, the reader writes QDQ. This one has nothing to do in these models.
BY_FUSION = ("--disable-pass", "recognize-phase")
CHANNELS = 8
ACTIVATIONS = [Activation.NONE, Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1]


class Layers(Model):
    """Scales are near powers of two, so that many results lie near a tie."""

    def __init__(self, dtype, seed=0):
        super().__init__()
        self.dtype, self.random = dtype, np.random.default_rng(seed)
        self.feed = self.bytes(1, 9, 11, CHANNELS)
        self.x = self.input(self.feed, scale=self.scale(2**-5))

    def bytes(self, *shape):
        limits = np.iinfo(self.dtype)
        return self.random.integers(limits.min, limits.max, shape, self.dtype, endpoint=True)

    def scale(self, step):
        middle = 128 if self.dtype is np.uint8 else 0
        return Scale(step * self.random.choice([1, 1.5, 1.1]), middle + self.integer(-9, 9))

    def integer(self, low, high):
        return int(self.random.integers(low, high))

    def apply(self, op, inputs, settings):
        (y,) = self.add(op, inputs, settings, [self.dtype], [self.scale(2**-4)])
        return y

    def layer(self, op, x, activation=Activation.NONE, largest_bias=5000):
        window = {"strideH": 1, "strideW": 1}
        shape, axis, table, fields = {
            "CONV_2D": ((CHANNELS, 3, 3, CHANNELS), 0, "Conv2D", window),
            "DEPTHWISE_CONV_2D": ((1, 3, 3, CHANNELS), 3, "DepthwiseConv2D", window),
            "FULLY_CONNECTED": ((CHANNELS, CHANNELS), 0, "FullyConnected", {"keepNumDims": True}),
        }[op]
        per_channel = Scale(2**-9 * self.random.choice([1, 1.5, 2], CHANNELS), 0, axis)
        scale = per_channel if self.dtype is np.int8 else self.scale(2**-9)
        bias = self.random.integers(-5000, 5000, CHANNELS, np.int32)
        bias[0] = largest_bias
        inputs = [x, self.constant(self.bytes(*shape), scale), self.constant(bias)]
        return self.apply(op, inputs, options(table, fusedActivationFunction=activation, **fields))

    def combine(self, op, a, b, activation=Activation.NONE):
        return self.apply(op, [a, b], options(op.title(), fusedActivationFunction=activation))


def assert_same_both_ways(strop, model, inputs):
    fused = strop.run_model(model, inputs, *BY_FUSION)
    for direct, expected in zip(strop.run_model(model, inputs), fused, strict=True):
        assert_array_equal(direct, expected, strict=True)


def passes_that_rewrote(strop, model, *flags):
    passes = strop.json("inspect", model, *flags)["optimizer"]["passes"]
    return {each["name"] for each in passes if each["rewrites"] > 0}


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_layers_and_arithmetic(strop, tmp_path, dtype, activation):
    model = Layers(dtype, seed=activation)
    a = model.layer("CONV_2D", model.x, activation)
    b = model.layer("DEPTHWISE_CONV_2D", a, activation)
    c = model.layer("FULLY_CONNECTED", b, activation)
    results = [model.combine(op, a, y, activation) for op in ("ADD", "SUB", "MUL") for y in (b, c)]
    path = model.save(tmp_path / "model.tflite", [a, b, c, *results])
    assert_same_both_ways(strop, path, [model.feed])
    assert "fuse-quantized" not in passes_that_rewrote(strop, path)
    assert "fuse-quantized" in passes_that_rewrote(strop, path, *BY_FUSION)


def test_a_chain_of_convolutions_leaves_the_passes_only_its_weights(strop, tmp_path):
    model = Layers(np.int8)
    y = model.x
    for op in ["CONV_2D", "DEPTHWISE_CONV_2D"] * 5:
        y = model.layer(op, y, Activation.RELU6)
    path = model.save(tmp_path / "model.tflite", [y])
    assert passes_that_rewrote(strop, path) == {"fold-constants"}


UNUSUAL = {
    "saturated bias": lambda m, a: m.layer("CONV_2D", a, largest_bias=2**31 - 1),
    "tanh": lambda m, a: m.layer("FULLY_CONNECTED", a, Activation.TANH),
    "one tensor twice": lambda m, a: m.combine("ADD", a, a),
    "scalar": lambda m, a: m.combine("MUL", a, m.constant(m.bytes(1), m.scale(2**-6))),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_unusual_operators_are_left_to_the_passes(strop, tmp_path, name):
    model = Layers(np.int8)
    y = UNUSUAL[name](model, model.layer("CONV_2D", model.x))
    assert_same_both_ways(strop, model.save(tmp_path / "model.tflite", [y]), [model.feed])


@pytest.mark.parametrize(
    "case",
    [
        *(case for case in SMALL + BIG if case.endswith("tflite")),
        "ssd_mobilenet_v1_uint8_tflite",
        "yamnet_int8_tflite",
    ],
)
def test_published_models_get_the_same_plan_and_bytes(strop, shared, case):
    model, inputs = files_of(shared, case)
    assert_same_both_ways(strop, model, inputs)
    direct, fused = (
        sorted(node["kernel"] for node in strop.json("inspect", model, *inputs, *flags)["nodes"])
        for flags in ((), BY_FUSION)
    )
    assert direct == fused

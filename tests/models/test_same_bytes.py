"""Integer operators give the bytes that docs/quantization.md specifies, however they are run.

The multipliers are near 1/n for small even n. So about one result in n is within a rounding error
of a tie, where any other order or width of arithmetic shows.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.support.configurations import CONFIGURATIONS, flags_of
from tests.support.network import Network

SHAPE = (1, 24, 41, 43)
CHANNELS = SHAPE[1]
PADS = [1] * 4


@dataclass
class Grid:
    scale: float
    zero_point: int
    dtype: type = np.int8

    def operands(self):
        return np.array(self.scale, np.float32), np.array(self.zero_point, self.dtype)

    def over(self, other):
        return np.float32(self.scale) / np.float32(other.scale)

    def centred(self, stored):
        return stored.astype(np.int64) - self.zero_point

    def saturate(self, scaled):
        limits = np.iinfo(self.dtype)
        return np.clip(np.rint(scaled) + self.zero_point, limits.min, limits.max).astype(self.dtype)


A, B = Grid(0.03, 131, np.uint8), Grid(0.07, -9)
Y = Grid(0.1, 3)


class NearTies(Network):
    """`specified` has, by output, a function from the float type to work in to the bytes."""

    def __init__(self):
        super().__init__()
        a = self.random.integers(0, 256, SHAPE, np.uint8)
        b = self.random.integers(-128, 128, SHAPE, np.int8)
        halves = ((self.random.integers(-120, 120, SHAPE) + 0.5) * Y.scale).astype(np.float32)
        self.feeds = {"a": a, "b": b, "halves": halves}
        for name, array in self.feeds.items():
            self.input(name, SHAPE, array.dtype)
        self.a, self.b = self.dequantize("a", A), self.dequantize("b", B)
        self.centred_a, self.centred_b = A.centred(a), B.centred(b)
        self.specified = {}
        self.outputs = []

        self.output("quantize", "halves", Y, lambda f: halves.astype(f) / f(np.float32(Y.scale)))
        self.add_convs_and_matmul()
        self.add_light_operators()

    def dequantize(self, stored, grid):
        return self.op("DequantizeLinear", stored, *grid.operands())

    def output(self, name, real, grid, scaled=None):
        self.outputs.append(self.op("QuantizeLinear", real, *grid.operands(), name=name))
        if scaled:
            self.specified[name] = lambda f: grid.saturate(scaled(f))

    def conv_or_matmul(self, op, shape, sums, **attributes):
        """Returns a Conv or MatMul of `a`, and its scaled accumulators for the grid Y."""
        axis = 0 if op == "Conv" else 1
        # Every fourth channel has weights large enough to overflow 16-bit sums of pairs.
        largest = np.where(np.arange(CHANNELS) % 4 == 0, 127, 2)
        each = [-1 if i == axis else 1 for i in range(len(shape))]
        bounds = largest.reshape(each)
        weights = self.random.integers(-bounds, bounds + 1, shape).astype(np.int8)
        n = 2 * (int(np.sqrt(weights.size / CHANNELS)) * largest // 2 + np.arange(CHANNELS) % 5)
        scales = (Y.scale / A.scale / n).astype(np.float32)
        units = np.float32(A.scale) * scales
        multipliers = units / np.float32(Y.scale)
        operands = [self.a, self.op("DequantizeLinear", weights, scales, axis=axis)]
        accumulators = sums(weights.astype(np.int64))
        if op == "Conv":
            bias = self.random.integers(-99, 99, CHANNELS, np.int32)
            operands.append(self.op("DequantizeLinear", bias, units, axis=0))
            accumulators = accumulators + bias[:, None, None]
            multipliers = multipliers[:, None, None]
        y = self.op(op, *operands, **attributes)
        return y, lambda f: accumulators.astype(f) * multipliers.astype(f)

    def add_convs_and_matmul(self):
        a = self.centred_a
        windows = sliding_window_view(np.pad(a, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))

        def pointwise():
            sums = partial(np.einsum, "nchw,ocyx->nohw", a)
            return self.conv_or_matmul("Conv", (CHANNELS, CHANNELS, 1, 1), sums)

        sums = partial(np.einsum, "nchwyx,ocyx->nohw", windows)
        y, dense = self.conv_or_matmul("Conv", (CHANNELS, CHANNELS, 3, 3), sums, pads=PADS)
        self.output("dense", self.op("Relu", y), Y, lambda f: np.maximum(dense(f), 0))
        sums = partial(np.einsum, "nchwyx,ciyx->nchw", windows)
        y, scaled = self.conv_or_matmul(
            "Conv", (CHANNELS, 1, 3, 3), sums, pads=PADS, group=CHANNELS
        )
        self.output("depthwise", y, Y, scaled)
        y, scaled = self.conv_or_matmul("MatMul", (SHAPE[3], CHANNELS), lambda w: a @ w)
        self.output("matrix", y, Y, scaled)

        def b_on(grid, f):
            return self.centred_b.astype(f) * f(B.over(grid))

        y, unrounded = pointwise()
        self.output("residual", self.op("Add", y, self.b), Y, lambda f: unrounded(f) + b_on(Y, f))
        y, rounded = pointwise()
        y = self.dequantize(self.op("QuantizeLinear", y, *Y.operands()), Y)
        wide = Grid(0.14, 120, np.uint8)
        self.output(
            "rounded_residual",
            self.op("Add", y, self.b),
            wide,
            lambda f: Y.centred(Y.saturate(rounded(f))).astype(f) * f(Y.over(wide)) + b_on(wide, f),
        )

    def add_light_operators(self):
        a, b = self.centred_a, self.centred_b
        self.output(
            "add",
            self.op("Add", self.a, self.b),
            Y,
            lambda f: a.astype(f) * f(A.over(Y)) + b.astype(f) * f(B.over(Y)),
        )
        product = Grid(A.scale * B.scale * 50, -5)
        multiplier = np.float32(A.scale) * np.float32(B.scale) / np.float32(product.scale)
        y = self.op("Mul", self.a, self.b)
        self.output("multiply", y, product, lambda f: (a * b).astype(f) * f(multiplier))
        pooled = Grid(0.11, 0)
        totals = sliding_window_view(a, (2, 3), (2, 3)).sum((4, 5))
        self.output(
            "pool",
            self.op("AveragePool", self.a, kernel_shape=[2, 3]),
            pooled,
            lambda f: totals.astype(f) * f(A.over(pooled)) / f(6),
        )
        averaged = Grid(0.0275, 0)
        y = self.op("ReduceMean", self.a, axes=[1])
        self.output(
            "mean",
            y,
            averaged,
            lambda f: a.sum(1, keepdims=True).astype(f) * f(A.over(averaged)) / f(CHANNELS),
        )

        # These are compared only with the reference back end.
        shares = Grid(1 / 256, -128)
        self.output("softmax", self.op("Softmax", self.a, axis=1), shares)
        self.output("table", self.op("Sigmoid", self.b), shares)
        self.output("concat", self.op("Concat", self.a, self.b, axis=1), Y)
        for name, sizes in {"doubled": [82, 86], "stretched": [50, 60]}.items():
            y = self.op("Resize", self.b, "", "", np.array([*SHAPE[:2], *sizes]), mode="linear")
            self.output(name, y, B)


@pytest.fixture(scope="module")
def network():
    return NearTies()


@pytest.fixture(scope="module")
def run(strop, network, tmp_path_factory):
    model = network.save(tmp_path_factory.mktemp("ties") / "model.onnx", *network.outputs)

    def run(*flags):
        outputs = strop.run_model(model, network.feeds.values(), *flags)
        return dict(zip(network.outputs, outputs, strict=True))

    return run


@pytest.fixture(scope="module")
def reference(run):
    return run("--backend", "reference")


def differences(actual, expected):
    counts = {name: np.count_nonzero(actual[name] != array) for name, array in expected.items()}
    return {name: count for name, count in counts.items() if count}


def test_the_reference_follows_the_specification(network, reference):
    specified = {name: rule(np.float32) for name, rule in network.specified.items()}
    assert differences(reference, specified) == {}


def test_other_arithmetic_would_show_in_every_output(network, reference):
    in_float64 = {name: rule(np.float64) for name, rule in network.specified.items()}
    assert differences(reference, in_float64).keys() == in_float64.keys()


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_every_configuration_gives_the_bytes_of_the_reference(run, reference, configuration):
    assert differences(run(*flags_of(configuration)), reference) == {}

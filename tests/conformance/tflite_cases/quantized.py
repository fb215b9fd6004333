"""Operators without state on int8, uint8 and int16, and with 8- or 4-bit weights alone.

LiteRT rounds in fixed point, and often twice, so a result may lie one step from Strop's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from tests.conformance.tflite_cases.case import (
    CLAMPS,
    INT32_CODE,
    NONE,
    RELU,
    RELU6,
    SAME,
    VALID,
    Case,
    Fed,
    Fixed,
    Input,
    fed_integers,
    fixed,
    floats,
    integer_bias,
    ints,
    listed,
    symmetric_weights,
    weights,
)
from tests.conformance.tflite_models import Options, Scale, options


@dataclass
class Kind:
    """A type of activations."""

    dtype: type[np.integer]

    def scale(self, reach: float, shift: int = 0) -> Scale:
        """For real numbers from about -reach to reach. int16 has no zero point to shift."""
        if self.dtype is np.int16:
            return Scale(reach / 2**15)
        return Scale(reach / 2**7, shift + (128 if self.dtype is np.uint8 else 0))

    def data(self, *shape: int, reach: float = 3, shift: int = -11) -> Fed:
        return fed_integers(*shape, dtype=self.dtype, scale=self.scale(reach, shift))

    def probabilities(self) -> Scale:
        return self.scale(1) if self.dtype is np.int16 else self.scale(0.5, -128)

    def weights(self, *shape: int, axis: int | None, bits: int = 8) -> Fixed:
        if self.dtype is np.uint8:
            return Fixed(ints(*shape, low=0, high=255, dtype=np.uint8), Scale(0.004, 141))
        return symmetric_weights(*shape, axis=axis, bits=bits, reach=0.5)

    def bias(self, size: int, x: Fed, factors: Fixed) -> Fixed:
        wide = np.int64 if self.dtype is np.int16 else np.int32
        return integer_bias(size, x.scale, factors.scale, wide)

    def case(
        self, op: str, inputs: Sequence[Input], settings: Options | None = None, reach: float = 4.1
    ) -> Case:
        return Case(op, inputs, settings, scales=[self.scale(reach, 7)], slack=1)


INT8, UINT8, INT16 = KINDS = Kind(np.int8), Kind(np.uint8), Kind(np.int16)
WINDOWS = (
    {"padding": SAME, "strideH": 1, "strideW": 1, "dilationWFactor": 2},
    {"padding": SAME, "strideH": 2, "strideW": 3, "fusedActivationFunction": RELU6},
    {"padding": VALID, "strideH": 2, "strideW": 1, "fusedActivationFunction": RELU},
)


def convs_and_gemms() -> Iterator[Case]:
    forms = ((INT8, 8), (INT8, 4), (UINT8, 8), (INT16, 8), (INT16, 4))
    for (kind, bits), (i, window) in product(forms, enumerate(WINDOWS)):
        x, first, last = kind.data(2, 6, 7, 3), 0 if i else None, 3 if i else None
        factors = kind.weights(5, 3, 3, 3, axis=first, bits=bits)
        yield kind.case(
            "CONV_2D", [x, factors, kind.bias(5, x, factors)], options("Conv2D", **window)
        )
        if (kind, bits) != (INT16, 4):
            factors = kind.weights(1, 3, 3, 3 * (i + 1), axis=last, bits=bits)
            settings = options("DepthwiseConv2D", depthMultiplier=i + 1, **window)
            yield kind.case(
                "DEPTHWISE_CONV_2D", [x, factors, kind.bias(3 * (i + 1), x, factors)], settings
            )
        x, factors = kind.data(2, 3, 10), kind.weights(5, 10, axis=first, bits=bits)
        settings = options("FullyConnected", fusedActivationFunction=i, keepNumDims=i % 2)
        yield kind.case(
            "FULLY_CONNECTED", [x, factors, kind.bias(5, x, factors) if i < 2 else None], settings
        )
    for kind, (padding, size) in product(KINDS, ((SAME, 6), (VALID, 7))):
        x, factors = kind.data(2, 3, 3, 4), kind.weights(5, 3, 3, 4, axis=0)
        inputs: list[Input] = [listed([2, size, size, 5]), factors, x, kind.bias(5, x, factors)]
        settings = options(
            "TransposeConv", padding=padding, strideH=2, strideW=2, fusedActivationFunction=padding
        )
        yield kind.case("TRANSPOSE_CONV", inputs, settings)
    for kind, flipped in product((INT8, INT16), (False, True)):
        inputs = [kind.data(2, 4, 4, reach=1), kind.data(4, 4, shift=20)]
        yield kind.case("BATCH_MATMUL", inputs, options("BatchMatMul", adjX=flipped, adjY=flipped))
    x, factors = INT8.data(1, 5, 5, 6), INT8.weights(4, 2, 2, 3, axis=0)
    yield INT8.case(
        "CONV_2D", [x, factors, INT8.bias(4, x, factors)], options("Conv2D", **WINDOWS[0])
    )


def hybrids() -> Iterator[Case]:
    # Each image has a scale of its own, and one of them is all zeros.
    images = floats(3, 6, 7, 4, low=-1) * np.array([1, 0, 0.1], np.float32).reshape(3, 1, 1, 1)
    for window, axis in product(WINDOWS, (None, 0)):
        inputs: list[Input] = [images, symmetric_weights(5, 3, 2, 4, axis=axis), weights(5)]
        yield Case("CONV_2D", inputs, options("Conv2D", **window))
    for window in WINDOWS:
        inputs = [images, symmetric_weights(1, 3, 2, 4, axis=3), weights(4)]
        yield Case(
            "DEPTHWISE_CONV_2D", inputs, options("DepthwiseConv2D", depthMultiplier=1, **window)
        )
    rows = images[:, 0, :, 0]
    for asymmetric, axis, bits in product((False, True), (None, 0), (8, 4)):
        settings = options(
            "FullyConnected",
            asymmetricQuantizeInputs=asymmetric,
            fusedActivationFunction=RELU6 if asymmetric else NONE,
        )
        yield Case(
            "FULLY_CONNECTED",
            [rows, symmetric_weights(5, 7, axis=axis, bits=bits), weights(5)],
            settings,
        )
    for asymmetric, flipped in product((False, True), repeat=2):
        settings = options("BatchMatMul", adjY=flipped, asymmetricQuantizeInputs=asymmetric)
        yield Case("BATCH_MATMUL", [floats(2, 3, 4, low=-1), symmetric_weights(4, 4)], settings)
    inputs = [listed([3, 12, 14, 5]), symmetric_weights(5, 3, 3, 4, axis=0), images, weights(5)]
    yield Case("TRANSPOSE_CONV", inputs, options("TransposeConv", strideH=2, strideW=2))
    for axis, bits in product((None, 0), (8, 4)):
        inputs = [ints(6, low=0, high=3), symmetric_weights(4, 6, axis=axis, bits=bits)]
        yield Case("EMBEDDING_LOOKUP", inputs, types=[np.float32])


def conversions() -> Iterator[Case]:
    for kind in KINDS:
        yield Case("DEQUANTIZE", [kind.data(4, 9)], types=[np.float32])
        yield Case("QUANTIZE", [floats(4, 9)], types=[kind.dtype], scales=[kind.scale(2, 7)])
    for old, new in (
        *product((INT8, UINT8), repeat=2),
        (INT8, INT16),
        (INT16, INT8),
        (INT16, INT16),
    ):
        yield Case(
            "QUANTIZE", [old.data(4, 9)], types=[new.dtype], scales=[new.scale(2.3, 7)], slack=1
        )
    for axis, bits in product((None, 0, 1), (8, 4)):
        yield Case(
            "DEQUANTIZE", [symmetric_weights(3, 5, axis=axis, bits=bits)], types=[np.float32]
        )


def arithmetic() -> Iterator[Case]:
    for kind in KINDS:
        pair = [kind.data(2, 3, 8), kind.data(3, 1, reach=1.3, shift=30)]
        for op, activation in zip(("ADD", "SUB", "MUL", "ADD"), CLAMPS, strict=True):
            general = {} if op == "MUL" else {"potScaleInt16": False}
            yield kind.case(
                op, pair, options(op.title(), fusedActivationFunction=activation, **general)
            )
        alike = [kind.data(4, 8), kind.data(8)]
        for op in ("MAXIMUM", "MINIMUM"):
            yield Case(op, alike, scales=[kind.scale(3, -11)])
        for op in ("RELU", "RELU6", "RELU_N1_TO_1")[: 1 if kind is INT16 else 3]:
            yield kind.case(op, [kind.data(64, reach=8)], reach=7)
        yield kind.case("LEAKY_RELU", [kind.data(64)], options("LeakyRelu", alpha=0.3))
        yield Case("LOGISTIC", [kind.data(64, reach=8)], scales=[kind.probabilities()], slack=1)
        yield Case("TANH", [kind.data(64, reach=8)], scales=[kind.scale(1)], slack=1)
        yield Case(
            "SOFTMAX",
            [kind.data(6, 7)],
            options("Softmax", beta=0.8),
            scales=[kind.probabilities()],
            slack=1,
        )
    for kind in (INT8, UINT8):
        pair = [kind.data(4, 8), kind.data(8, reach=1.3, shift=30)]
        for op in ("GREATER", "LESS_EQUAL", "EQUAL"):
            yield Case(op, pair, types=[bool])
        yield kind.case("PRELU", [kind.data(2, 4, 8), pair[1]])
        for op in ("HARD_SWISH", "GELU"):
            yield kind.case(op, [kind.data(64, reach=5)])
        yield Case("LOG_SOFTMAX", [kind.data(6, 7)], scales=[kind.scale(8, 127)], slack=1)
        yield Case(
            "L2_NORMALIZATION",
            [kind.data(6, 7)],
            options("L2Norm"),
            scales=[kind.scale(1)],
            slack=1,
        )
    for op in ("ABS", "ELU", "EXP"):
        yield INT8.case(op, [INT8.data(64)])
    yield INT8.case("RSQRT", [Fed(ints(64, low=-120, high=127, dtype=np.int8), Scale(0.02, -128))])
    yield INT8.case("SQUARED_DIFFERENCE", [INT8.data(4, 8), INT8.data(8, shift=9)], reach=20)


def totals() -> Iterator[Case]:
    for kind in KINDS:
        x = kind.data(2, 6, 7, 3)
        same = [kind.scale(3, -11)]
        for op, padding in product(("AVERAGE", "MAX"), (SAME, VALID)):
            settings = options(
                "Pool2D",
                padding=padding,
                fusedActivationFunction=padding,
                strideH=2,
                strideW=3,
                filterHeight=3,
                filterWidth=2,
            )
            yield Case(f"{op}_POOL_2D", [x], settings, scales=same, slack=op == "AVERAGE")
        for axes, keep in (([1, 2], True), ([-1], False)):
            yield kind.case("MEAN", [x, listed(axes)], options("Reducer", keepDims=keep), reach=2)
        yield kind.case("SUM", [x, listed([1])], options("Reducer"), reach=11)
        for op in ("REDUCE_MAX", "REDUCE_MIN"):
            yield Case(op, [x, listed([1])], options("Reducer"), scales=same)
        for half in (False, True):
            settings = options("ResizeBilinear", halfPixelCenters=half)
            yield Case("RESIZE_BILINEAR", [x, listed([12, 14])], settings, scales=same, slack=1)
        yield Case(
            "RESIZE_NEAREST_NEIGHBOR",
            [x, listed([9, 4])],
            options("ResizeNearestNeighbor"),
            scales=same,
        )
    yield Case(
        "ARG_MAX", [INT8.data(5, 9), fixed(1)], options("ArgMax", outputType=INT32_CODE), [np.int32]
    )
    yield Case(
        "TOPK_V2",
        [UINT8.data(5, 9), listed(3)],
        types=[np.uint8, np.int32],
        scales=[UINT8.scale(3, -11)],
    )


def movements() -> Iterator[Case]:
    for kind in KINDS:
        x, same = kind.data(2, 4, 4, 3), [kind.scale(3, -11)]
        pads = listed([[0, 0], [1, 2], [0, 1], [0, 0]])
        yield Case("PAD", [x, pads], scales=same)
        yield Case("PADV2", [x, pads, kind.data()], scales=same)
        yield Case(
            "CONCATENATION",
            [x, kind.data(2, 4, 4, 2)],
            options("Concatenation", axis=3),
            scales=same,
        )
        yield Case("TRANSPOSE", [x, fixed([0, 3, 1, 2])], scales=same)
        yield Case("GATHER", [x, ints(5, low=0, high=3)], options("Gather", axis=1), scales=same)
        yield Case("SPACE_TO_BATCH_ND", [x, fixed([3, 2]), listed([[1, 1], [0, 2]])], scales=same)
    inputs = [UINT8.data(3, 4), UINT8.data(3, 5, reach=5, shift=20)]
    yield UINT8.case("CONCATENATION", inputs, options("Concatenation", axis=1))


FAMILIES = (convs_and_gemms, hybrids, conversions, arithmetic, totals, movements)

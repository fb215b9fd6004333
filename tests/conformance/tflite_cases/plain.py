"""Operators without state on floats and plain integers, whose output shapes no data decides."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from tests.conformance.tflite_cases.case import (
    CLAMPS,
    INT32_CODE,
    INT64_CODE,
    NONE,
    RELU6,
    SAME,
    VALID,
    Case,
    Input,
    Listed,
    bools,
    fixed,
    floats,
    ints,
    listed,
    weights,
)
from tests.conformance.tflite_models import options


def unary() -> Iterator[Case]:
    ties = np.array([-2.5, -1.5, -0.5, 0, 0.5, 1.5, 2.5, 7], np.float32)
    for op in (
        *("ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "HARD_SWISH", "LOGISTIC", "NEG", "RELU"),
        *("RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "ROUND", "SIGN", "SIN", "SQUARE", "TANH"),
    ):
        yield Case(op, [np.stack([ties, floats(8, low=-7, high=7)])])
    for op in ("LOG", "RSQRT", "SQRT"):
        yield Case(op, [floats(2, 5, low=0.1)])
    for op in ("ABS", "NEG", "SIGN"):
        yield Case(op, [ints(7)])
    yield Case("LOGICAL_NOT", [bools(2, 3)])
    yield Case("LEAKY_RELU", [floats(9)], options("LeakyRelu", alpha=0.3))
    yield Case("LEAKY_RELU", [floats(9)])
    for approximate in (False, True):
        yield Case("GELU", [floats(9)], options("Gelu", approximate=approximate))
    for value, to in (
        (floats(9), np.int32),
        (ties, bool),
        (ints(9, dtype=np.int64), np.float32),
        (bools(9), np.float32),
        (ints(9, high=999), np.uint8),
        (floats(9), np.float32),
        (np.array([-np.inf, -1.5, 127.9, 255.9, 256, 300], np.float32), np.uint8),
        (np.array([-4e4, -32768.5, 32767.5, 4e4], np.float32), np.int16),
        (np.array([-np.inf, -3e9, 2e9], np.float32), np.int32),
    ):
        yield Case("CAST", [value], types=[to])
    yield Case("DEQUANTIZE", [floats(9).astype(np.float16)], types=[np.float32])
    for low, high, bits in ((-1.1, 2.3, 8), (0, 2, 3)):
        yield Case(
            "FAKE_QUANT", [floats(40)], options("FakeQuant", min=low, max=high, numBits=bits)
        )


def binary() -> Iterator[Case]:
    for op, activation in product(("ADD", "SUB", "MUL", "DIV"), CLAMPS):
        settings = options(op.title(), fusedActivationFunction=activation)
        yield Case(op, [floats(2, 1, 4, high=8), floats(3, 1, low=0.5)], settings)
        if activation in (NONE, RELU6):
            yield Case(op, [ints(3, 4), np.array([-4, 1, 2, 3], np.int32)], settings)
    for op in ("FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"):
        yield Case(op, [floats(5, 4), np.array([-1.5, -0.5, 0.75, 2], np.float32)])
        yield Case(op, [ints(5, 4), np.array([-4, -1, 2, 3], np.int32)])
    for op in ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"):
        for dtype in (np.float32, np.int64):
            pair = [ints(*shape, low=0, high=2, dtype=dtype) for shape in ((4, 5), (5,))]
            yield Case(op, pair, types=[bool])
    for op in ("EQUAL", "LOGICAL_AND", "LOGICAL_OR"):
        yield Case(op, [bools(4, 5), bools(5)])
    for op in ("ADD", "MAXIMUM", "MINIMUM", "MULTIPLY"):
        yield Case(f"STABLEHLO_{op}", [floats(2, 3), floats(2, 3)], reference=False)
    yield Case("ATAN2", [floats(3, 4), floats(3, 4)])
    yield Case("POW", [floats(3, 4, low=0.1), floats(4)])
    yield Case("POW", [ints(3, 4), ints(4, low=0, high=3)])
    yield Case("PRELU", [floats(2, 3, 3, 4), weights(1, 1, 4)])
    yield Case("BITWISE_XOR", [ints(3, 4), ints(4)])
    for narrow in (np.int8, np.uint8, np.int32):
        distances = np.array([0, 1, 3, 7, 8, 40, -1]).astype(narrow)
        yield Case("RIGHT_SHIFT", [ints(6, 1, low=-128, high=127, dtype=narrow), distances])
    yield Case("ADD_N", [floats(2, 3), floats(2, 3), floats(2, 3)])
    yield Case("ADD_N", [ints(4), ints(4)])
    for shape in ((3, 3), (3,), ()):
        yield Case("SELECT", [bools(*shape), floats(3, 3), floats(3, 3)], types=[np.float32])
    yield Case("SELECT_V2", [bools(3), ints(3, 3), ints(2, 1, 1)], types=[np.int32])


def convolutions() -> Iterator[Case]:
    windows = ((1, 1, 1, 1), (2, 3, 1, 1), (1, 1, 2, 3), (2, 1, 3, 1))
    for padding, (activation, (sh, sw, dh, dw)) in product((SAME, VALID), enumerate(windows)):
        fields = {"padding": padding, "fusedActivationFunction": activation}
        fields |= {"strideH": sh, "strideW": sw, "dilationHFactor": dh, "dilationWFactor": dw}
        x = floats(2, 8, 9, 4)
        yield Case("CONV_2D", [x, weights(6, 3, 2, 4), weights(6)], options("Conv2D", **fields))
        settings = options("DepthwiseConv2D", depthMultiplier=sh, **fields)
        yield Case("DEPTHWISE_CONV_2D", [x, weights(1, 3, 2, 4 * sh), weights(4 * sh)], settings)
        settings = options("Conv3D", strideD=sw, dilationDFactor=dw, **fields)
        bias = weights(3) if activation else None
        yield Case("CONV_3D", [floats(1, 5, 8, 6, 2), weights(2, 3, 2, 2, 3), bias], settings)

        def shrunk(size: int, span: int, stride: int, valid: int = padding) -> int:
            return -((valid * (span - 1) - size) // stride)

        x = floats(1, shrunk(5, dw + 1, sw), shrunk(8, 2 * dh + 1, sh), shrunk(6, dw + 1, sw), 2)
        inputs: list[Input] = [listed([1, 5, 8, 6, 3]), weights(2, 3, 2, 3, 2), x, bias]
        yield Case("CONV_3D_TRANSPOSE", inputs, settings)
    unit = {"strideH": 1, "strideW": 1}
    grouped: list[Input] = [floats(1, 4, 5, 6), weights(4, 2, 2, 3), weights(4)]
    yield Case("CONV_2D", grouped, options("Conv2D", **unit))
    computed = [floats(1, 4, 5, 3), floats(4, 2, 2, 3), floats(4)]
    yield Case("CONV_2D", computed, options("Conv2D", **unit))

    for padding, stride, kernel, size in product((SAME, VALID), (1, 2, 3), (2, 3), (6, 7)):
        height, width = (-((padding * (k - 1) - size) // s) for k, s in ((kernel, stride), (4, 2)))
        inputs = [listed([2, size, size, 3]), weights(3, kernel, 4, 2), floats(2, height, width, 2)]
        fields = {"strideH": stride, "strideW": 2, "fusedActivationFunction": stride - 1}
        settings = options("TransposeConv", padding=padding, **fields)
        yield Case("TRANSPOSE_CONV", inputs + [weights(3)] * (size % 2), settings)


def images() -> Iterator[Case]:
    for op, padding, stride in product(("AVERAGE", "MAX", "L2"), (SAME, VALID), (1, 2)):
        fields = {"strideH": stride, "strideW": 3, "filterHeight": 3, "filterWidth": 2}
        settings = options("Pool2D", padding=padding, fusedActivationFunction=stride, **fields)
        yield Case(f"{op}_POOL_2D", [floats(2, 6, 7, 3)], settings)
    for op, table in (("BILINEAR", "Bilinear"), ("NEAREST_NEIGHBOR", "NearestNeighbor")):
        for (corners, half), size in product(((0, 0), (1, 0), (0, 1)), ((8, 9), (3, 4), (1, 11))):
            settings = options(f"Resize{table}", alignCorners=corners, halfPixelCenters=half)
            yield Case(f"RESIZE_{op}", [floats(2, 4, 6, 3), listed(size)], settings)
    # Scales that are exact, and scales at which the order of rounding decides the pixel.
    for corners, half, size in product((0, 1), (0, 1), ((7, 8), (2, 82), (23, 83), (1, 41))):
        settings = options("ResizeNearestNeighbor", alignCorners=corners, halfPixelCenters=half)
        yield Case("RESIZE_NEAREST_NEIGHBOR", [floats(1, 14, 2, 2), listed(size)], settings)
    # The reference kernel leaves out the last channel of the window, unlike TensorFlow.
    for radius in (0, 2, 9):
        settings = options("LocalResponseNormalization", radius=radius, bias=2, alpha=0.3, beta=0.6)
        yield Case("LOCAL_RESPONSE_NORMALIZATION", [floats(1, 2, 3, 6)], settings, reference=False)
    yield Case("DEPTH_TO_SPACE", [floats(2, 2, 3, 12)], options("DepthToSpace", blockSize=2))
    yield Case("SPACE_TO_DEPTH", [floats(2, 6, 3, 2)], options("SpaceToDepth", blockSize=3))
    margins = listed([[1, 0], [2, 3]])
    yield Case("SPACE_TO_BATCH_ND", [floats(2, 3, 4, 2), fixed([2, 3]), margins])
    yield Case("SPACE_TO_BATCH_ND", [floats(2, 5, 3), fixed([3]), listed([[0, 1]])])
    yield Case("BATCH_TO_SPACE_ND", [floats(12, 2, 3, 2), fixed([2, 3]), margins])
    yield Case("BATCH_TO_SPACE_ND", [floats(6, 2, 3), fixed([3]), listed([[0, 0]])])


def matrices() -> Iterator[Case]:
    for activation, shape in enumerate(((3, 4), (2, 3, 4), (4,), (1, 2, 2, 4))):
        for keep in (False, True):
            settings = options(
                "FullyConnected", fusedActivationFunction=activation, keepNumDims=keep
            )
            bias = weights(5) if activation != RELU6 else None
            yield Case("FULLY_CONNECTED", [floats(*shape), weights(5, 4), bias], settings)
    for shape in ((3, 8), (2, 3, 2)):
        yield Case("FULLY_CONNECTED", [floats(*shape), floats(5, 4)], options("FullyConnected"))
    for left, right in product((False, True), repeat=2):
        a = floats(2, 1, *((4, 3) if left else (3, 4)))
        b = floats(3, *((5, 4) if right else (4, 5)))
        yield Case("BATCH_MATMUL", [a, b], options("BatchMatMul", adjX=left, adjY=right))
    yield Case("MATRIX_DIAG", [floats(2, 3)])
    yield Case("MATRIX_DIAG", [np.array([1, np.inf], np.float32)])
    for rows, columns in ((3, 3), (2, 4), (4, 2)):
        yield Case("MATRIX_SET_DIAG", [ints(2, rows, columns), ints(2, min(rows, columns))])


def reductions() -> Iterator[Case]:
    for op in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
        yield Case(op, [floats(2, 3, 4, 2), listed([1, 2])], options("Reducer", keepDims=True))
        yield Case(op, [floats(2, 3, 4), fixed([-1, 0, 2])], options("Reducer"))
        yield Case(op, [ints(3, 4), listed(1)], options("Reducer"))
    yield Case("SUM", [floats(2, 3), listed([])], options("Reducer"))
    yield Case("SUM", [floats(), fixed([0])], options("Reducer"))
    for op, keep in product(("REDUCE_ALL", "REDUCE_ANY"), (False, True)):
        yield Case(op, [bools(9, 2), listed([1])], options("Reducer", keepDims=keep))
    for op, table in (("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin")):
        narrow, wide = (options(table, outputType=code) for code in (INT32_CODE, INT64_CODE))
        yield Case(op, [floats(2, 3, 4), fixed(1)], narrow, [np.int32])
        yield Case(op, [ints(4, 9, low=0, high=2), fixed([-1])], wide, [np.int64])
        yield Case(op, [bools(4, 5), fixed(0)], narrow, [np.int32])
    for exclusive, reverse in product((False, True), repeat=2):
        settings = options("Cumsum", exclusive=exclusive, reverse=reverse)
        yield Case("CUMSUM", [floats(3, 4), listed(-reverse)], settings)
    for beta in (1, 0.4):
        yield Case("SOFTMAX", [floats(2, 3, 4)], options("Softmax", beta=beta))
    yield Case("SOFTMAX", [floats(2, 4)])
    yield Case("LOG_SOFTMAX", [floats(2, 3, 4)])
    scales = np.array([[1], [0], [1e-8]], np.float32)
    yield Case("L2_NORMALIZATION", [floats(2, 3, 4) * scales], options("L2Norm"))
    yield Case("TOPK_V2", [floats(2, 7), listed(3)], types=[np.float32, np.int32])
    yield Case("TOPK_V2", [ints(9, low=0, high=2), listed(9)], types=[np.int32, np.int32])
    for x in (floats(3, 5), ints(12, low=-3, high=3)):
        yield Case("BUCKETIZE", [x], options("Bucketize", boundaries=[-1, 0.5, 2]), [np.int32])


def shapes() -> Iterator[Case]:
    x = floats(2, 3, 4)
    yield Case("SHAPE", [x], options("Shape", outType=INT32_CODE), [np.int32])
    yield Case("SHAPE", [x], options("Shape", outType=INT64_CODE), [np.int64])
    yield Case("RANK", [x], types=[np.int32])
    yield Case("RESHAPE", [x, listed([4, -1])], options("Reshape", newShape=[24]))
    yield Case("RESHAPE", [x], options("Reshape", newShape=[-1, 2, 2]))
    yield Case("RESHAPE", [x, fixed([[4, 6]])], options("Reshape", newShape=[3, 8]))
    yield Case("RESHAPE", [floats(1, 1)], options("Reshape", newShape=[0]))
    yield Case("RESHAPE", [floats(2, 0), listed([0, 5])])
    yield Case("RESHAPE", [floats(2, 0, 4), listed([0, -1, 2])])
    for axes in ([], [2], [-2, 0, 2]):
        yield Case("SQUEEZE", [floats(1, 3, 1, 2)], options("Squeeze", squeezeDims=axes))
    for axis in (0, [-1], 2):
        yield Case("EXPAND_DIMS", [x, listed(axis)])
    for order in ([2, 0, 1], [0, 1, 2], [-1, 1, 0]):
        yield Case("TRANSPOSE", [x, fixed(order)])
    yield Case("TILE", [x, listed([2, 1, 3])])
    yield Case("BROADCAST_TO", [floats(3, 1), listed([2, 3, 4], np.int64)])
    yield Case("BROADCAST_ARGS", [listed([3, 1]), listed([2, 1, 4])], types=[np.int32])
    yield Case("FILL", [listed([2, 3]), floats()])
    yield Case("FILL", [listed([4], np.int64), bools()])
    yield Case("ZEROS_LIKE", [np.array([[1, np.inf, np.nan]], np.float32)])
    for limits, dtype in (((2, 11, 3), np.int32), ((5, -2, -2), np.int32), ((0, 1, 0.3), "f4")):
        yield Case("RANGE", [listed(limit, dtype) for limit in limits], types=[dtype])
    yield Case("RANGE", [listed(limit, "f4") for limit in (0, 0.3, 0.1)], types=["f4"])
    yield Case("DILATE", [x, fixed([1, 2, 3]), floats()], reference=False)


def pieces() -> Iterator[Case]:
    x = floats(2, 3, 4)
    yield Case("CONCATENATION", [x, floats(2, 1, 4), x], options("Concatenation", axis=1))
    yield Case("CONCATENATION", [ints(2, 3), ints(2, 0)], options("Concatenation", axis=-1))
    for axis in (0, 2, -1):
        yield Case("PACK", [x, floats(2, 3, 4)], options("Pack", valuesCount=2, axis=axis))
        count = x.shape[axis]
        yield Case("UNPACK", [x], options("Unpack", num=count, axis=axis), [x.dtype] * count)
        yield Case("SPLIT", [fixed(axis), x], options("Split", numSplits=2), [x.dtype] * 2)
    yield Case("PACK", [ints(), ints(), ints()], options("Pack", valuesCount=3))
    for sizes in ([1, 2, 1], [1, -1, 1], [-1, 3, 0]):
        settings = options("SplitV", numSplits=3)
        yield Case("SPLIT_V", [x, listed(sizes), fixed(-1)], settings, [x.dtype] * 3)
    pads = [[0, 1], [2, 0], [1, 3]]
    yield Case("PAD", [x, listed(pads)])
    yield Case("PAD", [ints(2, 3, 4), listed(pads, np.int64)])
    yield Case("PADV2", [x, listed(pads), floats()])
    yield Case("PADV2", [x, listed(pads), fixed([7], np.float32)])
    for mode in (0, 1):
        yield Case("MIRROR_PAD", [x, listed(np.add(pads, mode))], options("MirrorPad", mode=mode))


def slices() -> Iterator[Case]:
    x = floats(4, 5, 6)
    for begin, size in (([1, 0, 2], [2, 5, 3]), ([1, 2, 0], [-1, 1, -1]), ([0, 5, 0], [4, -1, 6])):
        yield Case("SLICE", [x, listed(begin), listed(size)])
    yield Case("SLICE", [ints(7), listed([2], np.int64), listed([3], np.int64)])

    def strided(begin: list[int], end: list[int], step: list[int], **masks: int) -> Case:
        inputs: list[Input] = [x, listed(begin), listed(end), fixed(step)]
        return Case("STRIDED_SLICE", inputs, options("StridedSlice", **masks))

    yield strided([1, -4, 0], [3, -1, 99], [1, 2, 4])
    yield strided([3, -1, 99], [0, -99, 1], [-1, -2, -3])
    yield strided([-99, 0, 0], [-99, 5, 6], [-1, 1, 1])
    yield strided([3, 0, 0], [1, 5, 6], [1, 1, 1])
    yield strided([1], [3], [1])
    yield strided([1, 1, 1], [2, 3, 4], [1, -1, 2], beginMask=0b011, endMask=0b110)
    yield strided([0, 0, 0], [0, 0, 0], [1, 1, 1], beginMask=0b111, endMask=0b111)
    yield strided([-1, 1, 2], [0, 4, 3], [1, 1, 1], shrinkAxisMask=0b101)
    yield strided([1, 2, 3], [2, 3, 4], [1, 1, 1], shrinkAxisMask=0b111)
    yield strided([2, 2], [3, 3], [1, 1], shrinkAxisMask=0b11, beginMask=0b01)
    yield strided([0, 2], [0, 5], [1, 1], ellipsisMask=0b01)
    yield strided([1, 0, 2], [3, 0, 3], [1, 1, 1], ellipsisMask=0b010, shrinkAxisMask=0b100)
    yield strided([0, 1, 0, 2], [0, 2, 0, 4], [1, 1, 1, 1], newAxisMask=0b101, shrinkAxisMask=0b10)
    yield strided([1, 0, 0], [3, 0, 0], [1, 1, 1], ellipsisMask=0b010, newAxisMask=0b110)
    yield strided([0, 0, 1], [0, 0, 3], [1, 1, 1], ellipsisMask=0b001, newAxisMask=0b010)
    yield strided([1, -3, 4], [2, 3, -3], [1, 2, -1], offset=1)

    for axes in ([1], [-1], [0, 1]):
        yield Case("REVERSE_V2", [x, listed(axes)])
    for batch, sequence in ((0, 1), (2, 0), (1, 2)):
        lengths = ints(x.shape[batch], low=0, high=x.shape[sequence])
        settings = options("ReverseSequence", batchDim=batch, seqDim=sequence)
        yield Case("REVERSE_SEQUENCE", [x, Listed(lengths)], settings)
    for shape, corner in (((2, 5, 3), [1, 0, 2]), ((2, 2, 2), [-1, 9, 4]), ((4, 5, 6), [1, 1, 1])):
        yield Case("DYNAMIC_UPDATE_SLICE", [x, floats(*shape), listed(corner)])


def indexing() -> Iterator[Case]:
    x = floats(3, 4, 5, 3)
    for axis, batch, shape in (
        *((0, 0, (2, 2)), (-1, 0, ()), (2, 0, (6,))),
        *((1, 1, (3, 2)), (2, 1, (3, 2, 6)), (3, 2, (3, 4, 2)), (2, -1, (3, 2)), (2, 1, (3,))),
    ):
        indices = ints(*shape, low=0, high=2, dtype=np.int64 if axis == 2 else np.int32)
        yield Case("GATHER", [x, indices], options("Gather", axis=axis, batchDims=batch))
    for shape in ((5, 2), (2, 3, 4), (1,)):
        yield Case("GATHER_ND", [x, ints(*shape, low=0, high=2)])
    yield Case("EMBEDDING_LOOKUP", [ints(6, low=0, high=3), weights(4, 5)], types=[np.float32])
    for axis in (-1, 0, 1):
        inputs: list[Input] = [ints(3, 4, low=-2, high=4), listed(4), floats(), floats()]
        yield Case("ONE_HOT", inputs, options("OneHot", axis=axis), [np.float32])
    points = ints(7, 2, low=0, high=1)
    yield Case("SCATTER_ND", [points, floats(7, 3), listed([2, 3, 3])], types=[np.float32])
    for places, shape, values in (
        (2, (5,), ()),
        ([0, 3], (5,), (2,)),
        ([[0, 1], [2, 0]], (3, 2), ()),
    ):
        inputs = [listed(places), listed(shape), floats(*values), floats()]
        yield Case("SPARSE_TO_DENSE", inputs, options("SparseToDense"))
    yield Case("SEGMENT_SUM", [floats(5, 2), listed([0, 0, 1, 2, 2])])
    for op in ("MAX", "MIN", "PROD", "SUM"):
        yield Case(f"UNSORTED_SEGMENT_{op}", [floats(5, 2), listed([2, 0, -3, 2, 0]), listed(4)])
        yield Case(f"UNSORTED_SEGMENT_{op}", [ints(2, 2, 3), listed([[1, 0], [1, 1]]), listed([3])])


FAMILIES = (
    *(unary, binary, convolutions, images, matrices),
    *(reductions, shapes, pieces, slices, indexing),
)

"""Operators that choose among elements or boxes, and those on complex numbers."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from flatbuffers import flexbuffers

from tests.conformance.tflite_cases.case import (
    INT32_CODE,
    INT64_CODE,
    Case,
    Fed,
    Fixed,
    Input,
    bools,
    fed_integers,
    fixed,
    floats,
    ints,
    listed,
    random,
)
from tests.conformance.tflite_models import Array, Scale, options


def elements() -> Iterator[Case]:
    for x in (bools(9), bools(2, 3, 4), ints(3, 4, low=-1, high=1), np.zeros((2, 2), np.float32)):
        yield Case("WHERE", [x], types=[np.int64])
    for dtype, (index, code) in product(
        (np.float32, np.int8, np.int64), ((np.int32, INT32_CODE), (np.int64, INT64_CODE))
    ):
        x = ints(12, low=-3, high=3, dtype=dtype)
        yield Case("UNIQUE", [x], options("Unique", idxOutType=code), [dtype, index])


def suppressions() -> Iterator[Case]:
    # Corners come in either order.
    crowd = floats(20, 4, low=0, high=1), floats(20, low=0, high=1)
    # The first two overlap by exactly a half, and the last score is exactly a half.
    edge = (
        np.array([[0, 0, 2, 2], [0, 0, 2, 1], [5, 5, 6, 6]], np.float32),
        np.array([1, 0.75, 0.5], np.float32),
    )
    for (boxes, scores), most, overlap, least in (
        *((crowd, 4, 0.3, 0.1), (crowd, 25, 0.1, 0.4), (crowd, 6, 0, 0), (crowd, 6, 1, 0)),
        *((crowd, 3, 0.5, 2), (crowd, 0, 0.5, 0), (edge, 3, 0.5, 0.5)),
    ):
        inputs: list[Input] = [
            boxes,
            scores,
            listed(most),
            listed(overlap, np.float32),
            listed(least, np.float32),
        ]
        yield Case("NON_MAX_SUPPRESSION_V4", inputs, types=[np.int32] * 2)
        for sigma in (0, 0.4):
            yield Case(
                "NON_MAX_SUPPRESSION_V5",
                [*inputs, listed(sigma, np.float32)],
                types=[np.int32, np.float32, np.int32],
            )


def detections() -> Iterator[Case]:
    count, classes = 40, 3
    anchors = Fixed(floats(count, 4, low=0.2, high=0.8))
    usual = {"num_classes": classes, "nms_iou_threshold": 0.4, "max_classes_per_detection": 1}
    usual |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    usual |= {"max_detections": 5, "nms_score_threshold": 0.1}
    regular: dict[str, float] = {"use_regular_nms": True}
    # The fast form leaves rows past the count unwritten, so there all rows are filled.
    variants: tuple[dict[str, float], ...] = (
        {},
        {"max_classes_per_detection": 2},
        regular,
        regular | {"detections_per_class": 1},
        regular | {"nms_score_threshold": 0.97, "max_detections": 9},
    )
    for changes, background in product(variants, (0, 1)):
        scores = floats(1, count, classes + background, low=0, high=1)
        inputs: list[Input] = [floats(1, count, 4 + 2 * background), scores, anchors]
        yield Case(
            "TFLite_Detection_PostProcess",
            inputs,
            bytes(flexbuffers.Dumps(usual | changes)),
            [np.float32] * 4,
        )
    distinct = random.permutation(256)[: count * classes].astype(np.uint8)
    inputs = [
        fed_integers(1, count, 4, dtype=np.uint8, scale=Scale(0.02, 130)),
        Fed(distinct.reshape(1, count, classes), Scale(1 / 256)),
        Fixed(ints(count, 4, low=50, high=200, dtype=np.uint8), Scale(1 / 256)),
    ]
    yield Case(
        "TFLite_Detection_PostProcess", inputs, bytes(flexbuffers.Dumps(usual)), [np.float32] * 4
    )


def complex_numbers(*shape: int) -> Array:
    return (floats(*shape) + 1j * floats(*shape)).astype(np.complex64)


def signals() -> Iterator[Case]:
    for shape, lengths in (
        ((3, 1, 16), (1, 16)),
        ((2, 4, 8), (4, 8)),
        ((3, 5), (4, 8)),
        ((5, 9), (2, 4)),
    ):
        yield Case("RFFT2D", [floats(*shape), listed(lengths)], types=[np.complex64])
    z = complex_numbers(2, 3)
    for op in ("COMPLEX_ABS", "IMAG", "REAL", "CAST"):
        yield Case(op, [z], types=[np.float32])
    yield Case("CAST", [floats(2, 3)], types=[np.complex64])
    yield Case("RESHAPE", [z, fixed([3, 1, 2])])
    yield Case("SQUEEZE", [complex_numbers(2, 1, 3)], options("Squeeze", squeezeDims=[-2]))


FAMILIES = (elements, suppressions, detections, signals)

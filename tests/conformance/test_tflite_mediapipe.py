"""MediaPipe's custom operators, which LiteRT lacks, against their definitions."""

import struct
from itertools import product

import numpy as np
import pytest

from tests.conformance.tflite_cases.case import NONE, RELU, floats
from tests.conformance.tflite_models import Model, assert_same

SAME, VALID = 1, 2


def pool_options(padding, strides, window, activation=NONE):
    """The struct has widths before heights, and ends in 8 bytes that mean nothing."""
    return struct.pack("<8i", padding, *strides[::-1], *window[::-1], activation, 99, 99)


def image(rows):
    return np.array(rows, np.float32)[None, :, :, None]


@pytest.mark.parametrize(
    ("padding", "strides", "size", "dynamic"),
    list(product((SAME, VALID), ((2, 2), (3, 1), (1, 4)), (3, 4), (False, True))),
)
def test_transposed_convolution(strop, tmp_path, padding, strides, size, dynamic):
    x, weights, bias = floats(2, size, 3, 2), floats(4, 3, 2, 2), floats(4)
    sizes, window, steps = np.array(x.shape[1:3]), np.array(weights.shape[1:3]), np.array(strides)
    full = np.zeros((2, *(steps * (sizes - 1) + window), 4)) + bias
    for place in np.ndindex(*sizes):
        (top, left), (bottom, right) = steps * place, steps * place + window
        full[:, top:bottom, left:right] += np.einsum("ni,ohwi->nhwo", x[:, *place], weights)
    cut = np.maximum(0, window - (sizes - 1) % steps - 1) * (padding == SAME)
    (top, left), (bottom, right) = cut // 2, full.shape[1:3] - (cut - cut // 2)

    model = Model()
    inputs = [model.input(x, dynamic), model.constant(weights), model.constant(bias)]
    settings = struct.pack("<3i", padding, *strides[::-1])
    y = model.add("Convolution2DTransposeBias", inputs, settings)
    path = model.save(tmp_path / "model.tflite", y)
    assert_same(strop.run_model(path, [x]), [full[:, top:bottom, left:right].astype(np.float32)])


@pytest.mark.parametrize(
    ("settings", "maxima", "places"),
    [
        (pool_options(VALID, (2, 2), (2, 2)), [[5, -1]], [[1, 2]]),
        (pool_options(SAME, (2, 2), (2, 2), RELU), [[5, 0], [7, 9]], [[1, 2], [0, 1]]),
        (pool_options(VALID, (1, 2), (3, 2)), [[7, 9]], [[4, 5]]),
        # The first windows start in the padding, which counts in their places.
        (pool_options(SAME, (2, 4), (3, 4)), [[5], [9]], [[5], [7]]),
    ],
    ids=["valid", "same", "tall", "padded"],
)
def test_max_pooling_gives_the_first_place_in_the_window(strop, tmp_path, settings, maxima, places):
    model, x = Model(), image([[1, 5, -4, -3], [5, 2, -1, -2], [7, 7, 8, 9]])
    outputs = model.add("MaxPoolingWithArgmax2D", [model.input(x)], settings, [np.float32] * 2)
    path = model.save(tmp_path / "model.tflite", outputs)
    assert_same(strop.run_model(path, [x]), [image(maxima), image(places) + np.float32(0.1)])


def test_max_unpooling(strop, tmp_path):
    model, feeds = Model(), [image([[5, -1]]), image([[1.1, 5.9]])]
    inputs = [model.input(value) for value in feeds]
    y = model.add("MaxUnpooling2D", inputs, pool_options(SAME, (2, 3), (2, 3)))
    expected = image([[0, 5, 0, 0, 0, 0], [0, 0, 0, 0, 0, -1]])
    assert_same(strop.run_model(model.save(tmp_path / "model.tflite", y), feeds), [expected])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (bytes(8), "its options have 8 bytes"),
        (pool_options(0, (2, 2), (2, 2)), "neither SAME nor VALID"),
        (pool_options(SAME, (0, 2), (2, 2)), "strides holds 0"),
    ],
    ids=["short", "padding", "stride"],
)
def test_refuses_bad_options(strop, tmp_path, settings, cause):
    model = Model()
    x = model.input(floats(1, 4, 4, 1))
    outputs = model.add("MaxPoolingWithArgmax2D", [x], settings, [np.float32] * 2)
    assert cause in strop.fails("run", model.save(tmp_path / "model.tflite", outputs))

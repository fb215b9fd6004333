"""Fused operators that ONNX Runtime runs only on GPUs, beside their definitions."""

import numpy as np
import pytest

from tests.conformance.onnx_models import Fed, OneNode, assert_same, floats

MS = "com.microsoft."


def test_bias_add(strop, tmp_path):
    x, bias, skip = floats(2, 3, 4), floats(4), floats(2, 3, 4) ** 2
    node = OneNode(MS + "BiasAdd", 17, Fed(x), bias, Fed(skip))
    assert_same(node.run(strop, tmp_path), [x + bias + skip])


def test_bias_split_gelu(strop, tmp_path):
    x, bias = floats(2, 3, 8), floats(8)
    left, right = np.split(x + bias, 2, -1)
    [gate] = OneNode("Gelu", 20, Fed(right)).oracle()
    assert_same(OneNode(MS + "BiasSplitGelu", 17, Fed(x), bias).run(strop, tmp_path), [left * gate])


def test_convolution_with_channels_last(strop, tmp_path):
    x, w, bias = floats(2, 4, 6, 5), floats(6, 2, 3, 2), floats(6)
    window = {"group": 2, "pads": [1, 0, 1, 1], "strides": [2, 1]}
    [y] = OneNode("Conv", 17, Fed(x), w, bias, **window).oracle()
    x, w, y = (np.ascontiguousarray(np.moveaxis(each, 1, -1)) for each in (x, w, y))
    assert_same(OneNode(MS + "NhwcConv", 17, Fed(x), w, bias, **window).run(strop, tmp_path), [y])


GAMMA, BETA = floats(6) + 1, floats(6)


def normalized(x):
    """In three groups, with the channels last."""
    groups = x.reshape(len(x), -1, 3, 2)
    centred = groups - groups.mean((1, 3), keepdims=True)
    return (centred / np.sqrt(centred.var((1, 3), keepdims=True) + 1e-5)).reshape(
        x.shape
    ) * GAMMA + BETA


@pytest.mark.parametrize("channels_last", [0, 1])
def test_group_norm_with_silu(strop, tmp_path, channels_last):
    x = floats(2, 4, 5, 6)
    y = normalized(x) / (1 + np.exp(-normalized(x)))
    if not channels_last:
        x, y = (np.ascontiguousarray(np.moveaxis(each, -1, 1)) for each in (x, y))
    settings = {"groups": 3, "activation": 1, "channels_last": channels_last}
    node = OneNode(MS + "GroupNorm", 17, Fed(x), GAMMA, BETA, **settings)
    assert_same(node.run(strop, tmp_path), [y])


@pytest.mark.parametrize("shape", [(2, 4, 5, 6), (2, 1, 1, 6), (2, 6)])
def test_skip_group_norm(strop, tmp_path, shape):
    x, skip, bias = floats(2, 4, 5, 6), floats(*shape) ** 2, floats(6) / 2
    total = x + (skip[:, None, None] if skip.ndim == 2 else skip) + bias
    operands = (Fed(x), GAMMA, BETA, Fed(skip), bias)
    node = OneNode(MS + "SkipGroupNorm", 17, *operands, outputs=2, groups=3, activation=0)
    assert_same(node.run(strop, tmp_path), [normalized(total), total])


@pytest.mark.parametrize(
    ("both_ways", "behind", "ahead"),
    [
        (1, {0: 0, 7: 7, 11: 8, 12: 9, 16: 10, 64: 14, 90: 14, 91: 15, 139: 15}, {1: 17, 32: 28}),
        (0, {0: 0, 15: 15, 18: 16, 19: 17, 112: 30, 113: 31, 139: 31}, {1: 0, 139: 0}),
    ],
)
def test_relative_position_bias(strop, tmp_path, both_ways, behind, ahead):
    """The cases give the bucket of a key at some distances from its query."""
    table = np.arange(64, dtype=np.float32).reshape(32, 2)
    lengths = [Fed(np.array(140))] * 2
    settings = {"max_distance": 128, "is_bidirectional": both_ways}
    [y] = OneNode(MS + "RelativePositionBias", 17, table, *lengths, **settings).run(strop, tmp_path)
    assert y.shape == (1, 2, 140, 140)
    assert {distance: y[0, 0, distance, 0] for distance in behind} == behind
    assert {distance: y[0, 0, 0, distance] for distance in ahead} == ahead
    np.testing.assert_array_equal(y[0, 1], y[0, 0] + 32)

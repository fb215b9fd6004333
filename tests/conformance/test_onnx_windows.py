"""Convolutions and pools in one to three dimensions, against ONNX Runtime."""

import pytest

from tests.conformance.onnx_models import Fed, OneNode, assert_same, floats

AUTO_PADS = ["SAME_UPPER", "SAME_LOWER", "VALID"]


class Window:
    """Sizes and attributes that differ from axis to axis."""

    def __init__(self, rank):
        self.sizes = [9, 8, 7][:rank]
        self.x = Fed(floats(2, 4, *self.sizes))
        self.kernel = [3, 2, 3][:rank]
        self.strides = [2, 1, 3][:rank]
        self.dilations = [2, 3, 1][:rank]
        self.pads = [2, 0, 1][:rank] + [1, 1, 2][:rank]


def convolutions(w):
    weights = floats(6, 4, *w.kernel)
    yield OneNode("Conv", 7, w.x, weights)
    yield OneNode("Conv", 11, w.x, Fed(weights), Fed(floats(6)), kernel_shape=w.kernel)
    yield OneNode("Conv", 22, w.x, weights, floats(6), strides=w.strides, pads=w.pads)
    yield OneNode("Conv", 11, w.x, weights, dilations=w.dilations, pads=w.pads, auto_pad="")
    for group, outputs in [(2, 6), (4, 4), (4, 8)]:
        grouped = floats(outputs, 4 // group, *w.kernel)
        yield OneNode("Conv", 11, w.x, grouped, floats(outputs), group=group, pads=w.pads)
    for auto_pad in AUTO_PADS:
        yield OneNode("Conv", 11, w.x, weights, auto_pad=auto_pad, strides=w.strides)


def transposed_convolutions(w):
    def case(opset, *bias, **attributes):
        weights = floats(4, 3, *w.kernel)
        return OneNode("ConvTranspose", opset, w.x, weights, *bias, strides=w.strides, **attributes)

    yield case(7, floats(3), pads=w.pads)
    yield case(11, floats(6), group=2, dilations=w.dilations)
    yield case(11, pads=w.pads, output_padding=[stride - 1 for stride in w.strides])
    whole = [(n - 1) * s + k for n, s, k in zip(w.sizes, w.strides, w.kernel, strict=True)]
    for opset in [7, 11]:
        for auto_pad in AUTO_PADS:
            yield case(opset, auto_pad=auto_pad)
        yield case(opset, output_shape=[size - 1 for size in whole])
    yield case(11, output_shape=[size - 1 for size in whole], auto_pad="SAME_UPPER")


def pools(w):
    def case(op, opset, **more):
        return OneNode(op, opset, w.x, kernel_shape=w.kernel, strides=w.strides, **more)

    for op in ["MaxPool", "AveragePool", "LpPool"]:
        yield case(op, 7, pads=w.pads)
        yield case(op, 19, pads=w.pads, ceil_mode=1)
        yield case(op, 19, dilations=w.dilations)
        for auto_pad in AUTO_PADS:
            yield case(op, 11, auto_pad=auto_pad)
    yield case("AveragePool", 7, pads=w.pads, count_include_pad=1)
    yield case("AveragePool", 19, pads=w.pads, count_include_pad=1, ceil_mode=1)
    yield case("LpPool", 18, p=3)
    for order in [0, 1]:
        yield case("MaxPool", 12, outputs=2, pads=w.pads, storage_order=order)


CASES = [
    pytest.param(case, id=f"{rank}d-{case}")
    for rank in [1, 2, 3]
    for family in [convolutions, transposed_convolutions, pools]
    for case in family(Window(rank))
]


@pytest.mark.parametrize("known", ["shapes", "ranks"])
@pytest.mark.parametrize("case", CASES)
def test_matches_onnx_runtime(strop, tmp_path, case, known):
    assert_same(case.run(strop, tmp_path, known), case.oracle())

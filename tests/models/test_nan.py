"""NaN and infinities come out of fused activations, pools and reductions as they do unoptimized."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support.network import Network

CHANNELS = 19
NUMBERS = np.float32(
    [np.nan, 1, -np.inf, -np.inf, -200, -2, 0, 0.5, 200, np.inf, 2**100, -(2**100)]
)


def activations(net):
    """Functions of a value, as single operators and as exporters decompose them."""

    def op(name, *operands):
        return net.op(name, *(x if isinstance(x, str) else np.array(x, "f") for x in operands))

    names = ["Relu", "LeakyRelu", "Elu", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish", "Gelu"]
    return [
        *(lambda x, name=name: op(name, x) for name in names),
        lambda x: net.op("Gelu", x, approximate="tanh"),
        lambda x: op("Clip", x, 0, 6),
        lambda x: op("PRelu", x, 0.25),
        lambda x: op("PRelu", x, 0),
        lambda x: op("Max", x, 0),
        lambda x: op("Max", 0, op("Min", 6, x)),
        lambda x: op("Mul", x, op("Sigmoid", x)),
        lambda x: op("Div", 1, op("Add", 1, op("Exp", op("Neg", x)))),
        lambda x: op("Div", op("Clip", op("Add", x, 3), 0, 6), 6),
        lambda x: op("Mul", x, op("Div", op("Clip", op("Add", x, 3), 0, 6), 6)),
        lambda x: op("Mul", op("Mul", x, 0.5), op("Add", 1, op("Erf", op("Div", x, 2**0.5)))),
    ]


@pytest.fixture(scope="module")
def case(strop, tmp_path_factory):
    """A model, its input, and the outputs that it gives as written."""
    net = Network(opset=20)
    x = net.input("x", [1, CHANNELS, 2, len(NUMBERS)])
    outputs = []
    for i, activation in enumerate(activations(net)):
        # Each has weights of its own, or the layers would be merged and nothing fused.
        weights = np.zeros((CHANNELS, CHANNELS, 1, 1), np.float32)
        weights[:, 0], weights[:, 1:] = 1, i + 1
        outputs.append(activation(net.op("Conv", x, weights)))
        outputs.append(
            activation(
                net.op("MatMul", net.op("Transpose", x, perm=[0, 2, 3, 1]), weights[..., 0, 0].T)
            )
        )
    y = net.op("Conv", x, np.ones((CHANNELS, CHANNELS, 1, 1), np.float32) / 2)
    outputs += [net.op(pool, y, kernel_shape=[2, 2]) for pool in ("MaxPool", "AveragePool")]
    for reduction in ("ReduceMax", "ReduceMin", "ReduceSum"):
        outputs += [net.op(reduction, y, np.int64(axes)) for axes in ([1], [2], [2, 3])]
    model = net.save(tmp_path_factory.mktemp("nan") / "m.onnx", *outputs)
    picture = np.zeros((1, CHANNELS, 2, len(NUMBERS)), np.float32)
    picture[0, 0] = NUMBERS
    expected = strop.run_model(model, [picture], "--no-optimize", "--backend", "reference")
    assert all(np.isnan(output.flat[0]) for output in expected)
    return model, picture, dict(zip(outputs, expected, strict=True))


@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-5), ("bf16", 2**-7)])
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--max-isa baseline",
        "--backend eigen",
        "--backend reference",
        *(f"--backend onednn --layout {name}" for name in ("plain", "channels-last", "blocked")),
    ],
)
def test_every_configuration_gives_what_the_model_says(strop, case, flags, precision, tolerance):
    model, picture, expected = case
    outputs = strop.run_model(model, [picture], "--precision", precision, *flags.split())
    for actual, (name, wanted) in zip(outputs, expected.items(), strict=True):
        assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance, err_msg=name)

from pathlib import Path

import numpy as np

from tests.support.network import Network


def inverted_residual_network(path: Path) -> Path:
    """The kinds of node that the float MobileNetV2 has, and so its list of kernels."""
    network = Network()

    def relu6(x: str) -> str:
        return network.op("Clip", x, np.array(0, np.float32), np.array(6, np.float32))

    image = network.input("image", [1, 3, 32, 32])
    x = relu6(network.op("Conv", image, network.normal(16, 3, 3, 3), strides=[2, 2]))
    wide = relu6(network.conv(x, 16, 48, side=1))
    wide = relu6(network.op("Conv", wide, network.normal(48, 1, 3, 3), group=48, pads=[1] * 4))
    x = network.op("Add", x, network.conv(wide, 48, 16, side=1))
    # Wide enough that the last GEMM goes to the vector kernels, as the real one does.
    x = relu6(network.conv(x, 16, 256, side=1))
    x = network.op("Flatten", network.op("GlobalAveragePool", x))
    return network.save(path, network.op("Gemm", x, network.normal(100, 256), transB=1))

"""A scale after a count must leave the count exact."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support.network import Network


@pytest.mark.parametrize("backend", ["auto", "eigen", "onednn"])
@pytest.mark.parametrize(("channels", "side"), [(64, 3), (1, 5), (3, 7)])
def test_the_mean_of_ones_is_one(strop, tmp_path, backend, channels, side):
    network = Network()
    ones = np.ones((1, channels, 24, 24), np.float32)
    weights = np.ones((8, channels, side, side), np.float32)
    count = network.op("Conv", network.input("x", list(ones.shape)), weights)
    mean = network.op("Div", count, np.array(weights[0].size, np.float32))
    (actual,) = strop.run_model(
        network.save(tmp_path / "m.onnx", mean), [ones], "--backend", backend
    )
    assert_array_equal(actual, 1)

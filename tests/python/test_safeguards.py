"""The limits on memory and time."""

import numpy as np
import pytest

import strop
from tests.cli.test_limits import endless_loop
from tests.python import models


def test_a_call_past_the_memory_limit_fails_and_the_next_one_works():
    model = strop.load(models.difference_and_sum(), memory_limit=1 << 20)
    large, small = np.ones((1 << 18, 3), np.float32), np.ones((1, 3), np.float32)
    with pytest.raises(strop.OutOfMemoryError, match=r"past the memory limit of 1\.0 MiB"):
        model(large, large)
    assert model(small, small)[1].tolist() == [[2, 2, 2]]


def test_the_time_limit_reaches_clones(tmp_path):
    model = strop.load(endless_loop(tmp_path, stacks=False), time_limit=0.01)
    for each in (model, model.clone()):
        with pytest.raises(strop.TimeLimitError, match=r"time limit of 0\.01 s"):
            each(np.ones(4096, np.float32))


@pytest.mark.parametrize(
    "option", [{"memory_limit": -1}, {"time_limit": -1}, {"time_limit": np.nan}]
)
def test_a_wrong_limit_is_refused(option):
    with pytest.raises(strop.InvalidError, match="limit"):
        strop.load(models.mirror(), **option)

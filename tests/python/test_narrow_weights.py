"""float32 weights that fit 16 bits are kept in 16 bits, at every number of rows."""

import platform

import ml_dtypes
import numpy as np
import pytest

import strop
from tests.conformance.onnx_models import Fed, OneNode, floats
from tests.support.cpu import require_isa

DEPTH, COLUMNS = 600, 300


def open_product(weights, **options):
    model = OneNode("MatMul", 18, Fed(floats(1, DEPTH)), weights).model("ranks")
    return strop.load(model.SerializeToString(), **options)


def detail(model, rows):
    (node,) = model.inspect(floats(rows, DEPTH))["nodes"]
    return node.get("detail", "")


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("narrow", [np.float16, ml_dtypes.bfloat16])
def test_a_prompt_and_a_token_read_the_same_narrow_weights(narrow, threads):
    if platform.machine() == "x86_64":
        require_isa("avx2")
    weights = floats(DEPTH, COLUMNS).astype(narrow).astype(np.float32)
    model = open_product(weights, threads=threads)
    for rows in [500, 1, 2, 25, 241]:
        x = floats(rows, DEPTH)
        np.testing.assert_allclose(model(x)[0], x.astype(float) @ weights, rtol=0, atol=1e-4)
        assert f"{np.dtype(narrow).name} weights" in detail(model, rows)
    # No weight has changed by a bit.
    np.testing.assert_array_equal(model(np.eye(DEPTH, dtype=np.float32))[0], weights)


@pytest.mark.parametrize("misfit", [0.1, 1e-30, np.inf, np.nan])
def test_one_weight_that_does_not_fit_keeps_all_in_float32(misfit):
    weights = floats(DEPTH, COLUMNS).astype(np.float16).astype(np.float32)
    weights[-1, -1] = misfit
    model = open_product(weights)
    last = np.eye(DEPTH, dtype=np.float32)[-1:]
    np.testing.assert_array_equal(model(last)[0], weights[-1:])
    assert "16 weights" not in detail(model, 1)

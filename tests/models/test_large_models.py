"""Real ResNets. `./dev test-large` exports them and runs these tests."""

from collections import Counter

import pytest

from tests.models.export_models import FOLDER, MODELS
from tests.models.oracle import assert_matches_onnxruntime

pytestmark = pytest.mark.large


@pytest.fixture(params=MODELS)
def model(request):
    path = FOLDER / f"{request.param}.onnx"
    assert path.exists(), "./dev test-large exports the models"
    return path


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("backend", ["auto", "eigen"])
def test_matches_onnxruntime(strop, model, backend, threads):
    assert_matches_onnxruntime(strop, model, threads, "--backend", backend)


def test_batch_norms_are_folded_and_layouts_seldom_converted(strop, model):
    def count_operators(*flags):
        return Counter(node["op"] for node in strop.json("inspect", model, *flags)["nodes"])

    assert count_operators("--no-optimize")["BatchNormalization"] > 0
    optimized = count_operators()
    assert optimized["BatchNormalization"] == 0
    assert optimized["ConvertLayout"] <= 3

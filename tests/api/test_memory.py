"""What the shared library allocates in a warmed-up run, and what its sessions share."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.models.export_models import FOLDER
from tests.support.build_folder import BuildFolder, output_of

SESSIONS = 8
# The weights, generated code and one session's working memory.
ONE_COPY = 1.35
# Seven sessions' working memory.
NO_COPY = 0.8


@pytest.fixture(scope="module")
def probe(strop):
    build = BuildFolder(strop)
    if build.is_sanitized:
        pytest.skip("the sanitizer has its own malloc")
    return lambda *words: json.loads(output_of(build.path / "bin/memory_probe", *words))


def raw_inputs(case, folder):
    for i in range(len(list(case.glob("input_*.npy")))):
        array = np.load(case / f"input_{i}.npy")
        array.tofile(folder / f"{i}.raw")
        yield from (" ".join(map(str, array.shape)), folder / f"{i}.raw")


def assert_warm_runs_allocate_nothing(probe, cases, folder, *settings):
    """oneDNN and OpenMP do allocate. The probe tells their calls apart by the stack."""
    counts = {
        case.name: probe(
            "allocations", next(case.glob("model.*")), *settings, *raw_inputs(case, folder)
        )
        for case in cases
    }
    assert min(each["new_session"]["strop"] for each in counts.values()) > 0
    warm = {name: each["warm_runs"]["strop"] for name, each in counts.items()}
    assert {name: count for name, count in warm.items() if count > 0} == {}


def all_cases(shared):
    return [file.parent for file in sorted(shared.glob("cases/*/case.json"))]


def small_cases(shared):
    def is_small(case):
        group = json.loads((case / "case.json").read_text())["group"]
        return group in ("graph", "dynamic") or case.name.startswith(("tiny", "mnist", "dtln"))

    return filter(is_small, all_cases(shared))


@pytest.mark.parametrize(("backend", "threads"), [("auto", 2), ("onednn", 1), ("eigen", 1)])
def test_a_warmed_up_run_allocates_nothing(probe, shared, tmp_path, backend, threads):
    assert_warm_runs_allocate_nothing(probe, all_cases(shared), tmp_path, backend, "auto", threads)


@pytest.mark.parametrize(("backend", "precision"), [("eigen", "bf16"), ("reference", "auto")])
def test_the_slow_kernels_allocate_nothing(probe, shared, tmp_path, backend, precision):
    assert_warm_runs_allocate_nothing(probe, small_cases(shared), tmp_path, backend, precision, 1)


def private_memory(probe, model, backend):
    """With one session, and what seven more add, as shares of the weights' size."""
    private = probe("sessions", model, backend, "auto", SESSIONS)
    weights = model.stat().st_size
    return private[0] / weights, (private[-1] - private[0]) / weights


@pytest.fixture(scope="module")
def convolutions(tmp_path_factory):
    """38 MB of weights, which are folded with batch norms and then packed, like a ResNet's."""
    layers, channels = 16, 768
    random = np.random.default_rng(0)
    nodes = []
    constants = [numpy_helper.from_array(np.ones(channels, np.float32), "ones")]
    for i in range(layers):
        weights = random.standard_normal((channels, channels, 1, 1), np.float32) / channels
        constants.append(numpy_helper.from_array(weights, f"w{i}"))
        nodes += [
            helper.make_node("Conv", [f"x{i}", f"w{i}"], [f"c{i}"]),
            helper.make_node("BatchNormalization", [f"c{i}", *["ones"] * 4], [f"n{i}"]),
            helper.make_node("Relu", [f"n{i}"], [f"x{i + 1}"]),
        ]
    first, last = (
        helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, [1, channels, 7, 7])
        for i in (0, layers)
    )
    graph = helper.make_graph(nodes, "convolutions", [first], [last], constants)
    path = tmp_path_factory.mktemp("models") / "convolutions.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


@pytest.mark.parametrize("backend", ["auto", "onednn", "eigen"])
def test_eight_sessions_hold_the_weights_once(probe, convolutions, backend):
    first, added = private_memory(probe, convolutions, backend)
    assert first < ONE_COPY
    assert added < NO_COPY


@pytest.mark.large
@pytest.mark.parametrize("backend", ["auto", "onednn", "eigen"])
def test_eight_sessions_hold_resnet50_once(probe, backend):
    first, added = private_memory(probe, FOLDER / "resnet50.onnx", backend)
    # By default 3x3 weights are held in Winograd's form, whose size is not the file's.
    assert backend == "auto" or first < ONE_COPY
    assert added < NO_COPY

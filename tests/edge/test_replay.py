"""The replay-only library. tests/replay has its steps, sessions and damaged files."""

import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.edge.machines import (
    ARM,
    ROOT,
    THOROUGH,
    Case,
    declared_functions,
    exported_symbols,
    numbered,
)
from tests.edge.networks import inverted_residual_network
from tests.support.build_folder import output_of

pytestmark = pytest.mark.edge

MOST_BYTES = 300_000
CLASSES = ("--target=aarch64", "--target=aarch64-dot", "--target=aarch64-i8mm")
INT8 = "mobilenet_v2_int8_tflite"


def replaying(cpu):
    return replace(ARM[cpu], build=f"{ARM[cpu].build}-replay")


def build(cpu, *flags):
    output_of(ROOT / "dev", "cross", ARM[cpu].build, *flags, "--replay")
    return replaying(cpu)


def test_the_library_for_a_float_mobilenet(strop, tmp_path):
    model, kernels, image = tmp_path / "model.strop", tmp_path / "kernels", tmp_path / "image.npy"
    source = inverted_residual_network(tmp_path / "model.onnx")
    strop.succeeds("convert", source, "-o", model, "--target=aarch64", "--list-kernels", kernels)
    machine = build("cortex-a53", "--kernels", kernels)
    assert machine.library.stat().st_size <= MOST_BYTES
    np.save(image, np.random.default_rng(0).random((1, 3, 32, 32), np.float32))
    expected = strop.run_model(source, [image], "--backend", "reference")
    assert_allclose(machine.run_model(model, [image], tmp_path), expected, atol=1e-4)


class TestForAnInt8Mobilenet:
    @pytest.fixture(scope="class")
    @staticmethod
    def machine(convert, tmp_path_factory):
        kernels = tmp_path_factory.mktemp("list") / "kernels"
        convert(INT8, "--target=aarch64", "--list-kernels", kernels)
        return build("cortex-a76", "--kernels", kernels)

    def test_it_is_small_and_has_the_whole_api(self, machine):
        assert machine.library.stat().st_size <= MOST_BYTES
        assert exported_symbols(machine.library) == declared_functions()

    def test_it_has_no_graph_shape_rule_or_planner(self, machine):
        symbols = output_of("nm", "--demangle", ROOT / "build/aarch64-replay/lib/libstrop_run.so")
        assert "DirectConvolution" in symbols
        left_out = r"strop::(?:Graph|Node|Inference|Problem|Planner|Executor|KernelDef)\b.*"
        assert re.findall(left_out, symbols) == []

    @pytest.mark.parametrize("cpu", ["cortex-a53", "cortex-a76", "max"])
    def test_it_gives_the_same_bytes(self, machine, strop, convert, cpu, tmp_path):
        case, model = convert(INT8, *CLASSES)
        outputs = replaying(cpu).run_model(model, case.inputs, tmp_path, "--threads=2")
        assert_array_equal(outputs, strop.run_model(case.model, case.inputs))

    def test_an_app_sees_no_difference_but_in_allocations(self, machine, convert, tmp_path):
        _, model = convert("mobilenet_v2_uint8_tflite", "--target=aarch64-dot")
        replayed = machine.run_app("tour.c", tmp_path, model)
        assert replayed.stdout == ARM["cortex-a76"].run_app("tour.c", tmp_path, model).stdout
        assert "goldfish" in replayed.stdout
        counts = {phase: int(n) for phase, n in map(str.split, replayed.stderr.splitlines())}
        assert (counts["session"], counts["run"]) == (1, 0)
        # The model's block; and the file's path, its bytes and the count of their holders.
        assert counts["load"] == 4

    @pytest.mark.parametrize(
        ("case", "flags", "complaint"),
        [
            (INT8, [], "no stored plan, .* `--target aarch64-dot`"),
            (INT8, ["--target=aarch64-i8mm"], "no stored plan for this CPU"),
            ("mnist_lstm_f32_tflite", ["--target=aarch64"], "LSTM.*a replay has no step for it"),
            ("mobilenet_v1_025_f32_tflite", ["--target=aarch64"], "Conv.*kernel list leaves out"),
        ],
    )
    def test_it_refuses_other_files_by_name(self, machine, convert, case, flags, complaint):
        model = convert(case, *flags)[1]
        assert re.search(f"{re.escape(str(model))}: .*{complaint}", machine.runner(model, status=1))

    def test_it_refuses_an_original_model(self, machine, convert):
        assert "not a .strop file" in machine.runner(convert(INT8)[0].model, status=1)


@pytest.mark.skipif(not THOROUGH, reason="a build for each CPU: set STROP_TEST_THOROUGHLY=1")
@pytest.mark.parametrize(("cpu", "target"), [("cortex-a76", "aarch64-dot"), ("cortex-a7", "armhf")])
def test_every_case_is_replayed_or_refused(strop, convert, shared, cpu, target, tmp_path):
    machine, replayed = build(cpu), 0
    for file in sorted(shared.glob("cases/*/case.json")):
        case, folder = Case(file.parent), tmp_path / file.parent.name
        ports = strop.json("run", case.model, *case.inputs)["inputs"]
        sizes = ["x".join(map(str, np.load(array).shape)) for array in case.inputs]
        pins = [f"--shape={p['name']}={size}" for p, size in zip(ports, sizes, strict=True) if size]
        _, model = convert(folder.name, *case.inputs, *pins, f"--target={target}")
        runner = machine.folder / "bin/strop-run"
        done = machine.execute(runner, model, *case.inputs, "--output-dir", folder)
        if done.returncode != 0:
            assert re.search(
                "cannot run this model: .*(no step for it|depends on data)", done.stderr
            )
            continue
        case.check([np.load(output) for output in numbered(folder, "output")])
        replayed += 1
    assert replayed >= 40

"""`convert --tune` and `convert --target`, and what `inspect` says of their plans."""

import platform
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from tests.cli.helpers import assert_refused
from tests.support.network import Network

X86_CLASSES = {
    "baseline": "x86-64",
    "avx2": "x86-64-avx2",
    "avx_vnni": "x86-64-avx-vnni",
    "avx512": "x86-64-avx512",
    "avx512_vnni": "x86-64-avx512-vnni",
}
ARM64_CLASSES = ["aarch64", "aarch64-fp16", "aarch64-dot", "aarch64-i8mm", "aarch64-bf16"]
CLASSES = [*ARM64_CLASSES, "armhf", "wasm", *X86_CLASSES.values()]
EVERY_TARGET = [word for cpu in CLASSES for word in ("--target", cpu)]


@pytest.fixture
def model(tmp_path):
    net = Network()
    x = net.conv(net.input("x", [1, 16, "height", "width"]), 16, 40)
    return net.save(tmp_path / "model.onnx", net.conv(net.op("Relu", x), 40, 96, side=1))


def picture(folder: Path, side: int) -> Path:
    path = folder / f"picture{side}.npy"
    np.save(path, np.random.default_rng(0).normal(size=(1, 16, side, side)).astype(np.float32))
    return path


def applying(report: dict[str, Any]) -> list[tuple[str, int | None]]:
    return [(p["cpu"], p["threads"]) for p in report["stored_plans"]["plans"] if p["applies"]]


def test_a_tuned_file_packs_nothing_and_serves_every_size(strop, model, tmp_path):
    tuned, sample = tmp_path / "tuned.strop", picture(tmp_path, 12)
    result = strop.json("convert", model, sample, "-o", tuned, "--tune", "--threads", 1)
    assert (result["plan_count"], result["tuning"]["tuned_layers"]) == (1, 2)
    report = strop.json("inspect", tuned, sample, "--threads", 1)
    assert applying(report) == [(report["stored_plans"]["cpu"], 1)]
    assert (report["optimizer"], report["packed_while_loading"]) == (None, 0)
    assert [node["tuned"] for node in report["nodes"] if node["op"] == "Conv"] == [True, True]

    other = picture(tmp_path, 9)
    report = strop.json("inspect", tuned, other, "--threads", 1)
    assert applying(report) == [(report["stored_plans"]["cpu"], 1)]
    far = picture(tmp_path, 90)
    assert "does not apply: it is for far other" in strop.succeeds("inspect", tuned, far)
    assert "pinned shapes" in strop.succeeds("inspect", tuned, "--shape", "x=1x16x12x12")
    for file in (sample, other):
        expected = strop.run_model(model, [file], "--backend", "reference")[0]
        np.testing.assert_allclose(strop.run_model(tuned, [file])[0], expected, atol=1e-4)


def test_converting_again_adds_plans_or_drops_them(strop, model, tmp_path):
    files = [model, *(tmp_path / f"{i}.strop" for i in range(4))]
    steps = [(8, "armhf"), (8, "armhf"), (9, "armhf"), None]
    counts = []
    for source, output, step in zip(files, files[1:], steps, strict=False):
        flags = [picture(tmp_path, step[0]), "--target", step[1]] if step else []
        counts.append(strop.json("convert", source, "-o", output, *flags)["plan_count"])
    assert counts == [1, 1, 2, 0]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="imitates lesser x86-64 CPUs")
@pytest.mark.parametrize("compression", [[], ["--weights", "f16"]])
def test_plans_for_other_cpus_are_the_same_wherever_they_are_made(
    strop, model, tmp_path, compression
):
    sample = picture(tmp_path, 12)
    files = {isa: tmp_path / f"{isa}.strop" for isa in ("baseline", "all")}
    for isa, file in files.items():
        flags = [*EVERY_TARGET, *compression, "--max-isa", isa]
        strop.succeeds("convert", model, sample, "-o", file, *flags)
    assert files["baseline"].read_bytes() == files["all"].read_bytes()

    expected = strop.run_model(files["all"], [sample], "--backend", "reference")[0]
    for isa in X86_CLASSES:
        report = strop.json("inspect", files["all"], sample, "--max-isa", isa)
        assert applying(report) == [(report["stored_plans"]["cpu"], None)]
        assert report["packed_while_loading"] == 0
        actual = strop.run_model(files["all"], [sample], "--max-isa", isa)[0]
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_inspect_says_whether_a_plan_holds_a_replay(strop, model, tmp_path):
    fixed, dynamic = tmp_path / "fixed.strop", tmp_path / "dynamic.strop"
    convert = ["convert", model, "--target", "armhf", "-o"]
    strop.succeeds(*convert, fixed, "--shape", "x=1x16x12x12")
    (plan,) = strop.json("inspect", fixed)["stored_plans"]["plans"]
    assert (plan["replay"], plan["why_no_replay"]) == (True, None)
    assert "replay for armhf: stored\n" in strop("inspect", fixed).stdout

    sample = picture(tmp_path, 12)
    strop.succeeds(*convert, dynamic, sample)
    (plan,) = strop.json("inspect", dynamic, sample)["stored_plans"]["plans"]
    assert not plan["replay"]
    assert "--shape" in plan["why_no_replay"]
    text = strop("inspect", dynamic, sample).stdout
    assert f"replay for armhf: none; {plan['why_no_replay']}\n" in text


def test_wrong_calls(strop, model, tmp_path):
    convert = ["convert", model, "-o", tmp_path / "out.strop"]
    assert_refused(strop, [*convert, "--target", "riscv"], "aarch64-dot", status=2)
    assert_refused(strop, [*convert, "--budget", 5], "--tune", status=2)
    assert_refused(strop, [*convert, "--tune", "--backend", "eigen"], "--backend", status=2)
    assert_refused(strop, [*convert, picture(tmp_path, 8)], "only with --tune", status=2)
    assert not (tmp_path / "out.strop").exists()

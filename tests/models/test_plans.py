"""Arenas and stored plans of the published models."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np


def published(shared: Path) -> Iterator[tuple[str, Path, list[Path]]]:
    """Yields each case's name, model and inputs."""
    for file in sorted(shared.glob("cases/*/case.json")):
        if json.loads(file.read_text())["group"] == "graph":
            continue
        inputs = sorted(file.parent.glob("input_*.npy"), key=lambda p: int(p.stem.split("_")[1]))
        yield file.parent.name, next(file.parent.glob("model.*")), inputs


def test_every_arena_is_within_a_tenth_of_its_lower_bound(strop, shared):
    ratios = {}
    for name, model, inputs in published(shared):
        for threads in (1, 2):
            report = strop.json("inspect", model, *inputs, "--threads", threads)
            ratios[name, threads] = report["arena_bytes"] / report["least_arena_bytes"]
    assert ratios
    assert {case: ratio for case, ratio in ratios.items() if not 1 <= ratio <= 1.1} == {}


def test_a_targets_plans_pack_nothing_and_give_the_expected_outputs(strop, shared, tmp_path):
    converted = tmp_path / "model.strop"
    cpu = strop.json("inspect", next(published(shared))[1])["stored_plans"]["cpu"]
    faults = []
    for name, model, inputs in published(shared):
        strop.succeeds("convert", model, *inputs, "-o", converted, "--target", cpu)
        for threads in (1, 2, 7):
            report = strop.json("inspect", converted, *inputs, "--threads", threads)
            reasons = {plan["reason"] for plan in report["stored_plans"]["plans"]}
            if report["packed_while_loading"] > 0 or reasons != {None}:
                faults.append((name, threads, report["packed_while_loading"], reasons))
        limits = json.loads((model.parent / "case.json").read_text())["outputs"]
        outputs = strop.run_model(converted, inputs, "--threads", 1)
        for i, (actual, limit) in enumerate(zip(outputs, limits, strict=True)):
            expected = np.load(model.parent / f"output_{i}.npy").astype(np.float64)
            wrong = ~np.isclose(actual, expected, rtol=0, atol=limit["atol"])
            assert wrong.sum() <= limit["outliers"] * wrong.size, (name, i)
    assert faults == []

"""The race's checks and arithmetic. Nothing here is timed."""

import json

import numpy as np
import pytest

from tests.benchmarks.race.heat import Heat, check_outputs
from tests.benchmarks.race.report import latency, to_markdown
from tests.benchmarks.race.results import Figures, Results, Row
from tests.benchmarks.race.runners import STROP


def figures(*medians):
    return Figures.of([Heat(1, 50, 4, 2, [median]) for median in medians])


def test_outputs_must_match_in_any_order(tmp_path):
    expected = [np.zeros(4, np.float32), np.ones(4, np.float32)]
    for i, array in enumerate(expected):
        np.save(tmp_path / f"output_{i}.npy", array)
    rule = {"atol": 0.1, "outliers": 0}
    (tmp_path / "case.json").write_text(json.dumps({"outputs": [rule, rule]}))

    check_outputs(tmp_path, expected[::-1])
    for wrong in (expected[0], expected[1] + 0.2, expected[1] * np.nan, expected[1][None]):
        with pytest.raises(SystemExit, match="output 1 is wrong"):
            check_outputs(tmp_path, [expected[0], wrong])


def test_speed_is_the_fastest_peers_median_over_ours():
    won = Row(
        "won", 1, False, {STROP: figures(2, 1, 9), "LiteRT": figures(16), "ncnn": figures(20)}
    )
    lost = Row("lost", 1, True, {STROP: figures(4), "LiteRT": figures(2)}, {"ncnn": "wrong"})
    alone = Row("alone", 1, False, {STROP: figures(1)})
    assert [row.lead(STROP, latency) for row in (won, lost, alone)] == [8, 0.5, None]

    text = to_markdown(Results("", "", [won, lost, alone]))
    assert "| speed, geometric mean | 2.00 | - |" in text
    assert "| the same, quantized models | 0.50 | - |" in text
    assert "| the same, models over 1 ms | 2.00 | - |" in text
    assert "| private memory, geometric mean | 1.00 |" in text
    assert "| speed, worst model | 0.50 (lost) | - |" in text
    assert "| lost | 4 / 4 | 2 / 2 | wrong | 0.50 | - |" in text

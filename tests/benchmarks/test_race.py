"""The race's checks and arithmetic. Nothing here is timed."""

import json
import math
import os
import subprocess
import sys
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from tests.benchmarks.race import field
from tests.benchmarks.race.__main__ import default_runtimes, installed
from tests.benchmarks.race.changing import checks, heat
from tests.benchmarks.race.changing.workloads import MEMORY_SIZES, WORKLOADS
from tests.benchmarks.race.decoders import heat as decoder_heat
from tests.benchmarks.race.decoders.rounds import check_agreement
from tests.benchmarks.race.heat import Heat, check_outputs
from tests.benchmarks.race.loops import write_lstm_case
from tests.benchmarks.race.process import ROOT, run_module
from tests.benchmarks.race.report import to_json, to_markdown
from tests.benchmarks.race.results import (
    ChangingFigures,
    ChangingRow,
    DecoderFigures,
    DecoderRow,
    Figures,
    Results,
    Row,
    latency,
)
from tests.benchmarks.race.runners import (
    IN_BF16,
    IN_F16,
    LITERT,
    ONNX_RUNTIME,
    OPENVINO_BF16,
    STROP,
    TUNED,
)


def figures(*medians, start_up=40):
    return Figures.of([Heat(1, median + start_up, 4, 2, [median]) for median in medians])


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


def test_a_narrow_type_may_round_floats_only(tmp_path):
    (tmp_path / "case.json").write_text(json.dumps({"outputs": [{"atol": 0, "outliers": 0}]}))
    np.save(tmp_path / "output_0.npy", np.float32([0, -100]))
    check_outputs(tmp_path, [np.float32([4, -100])], rounding=0.05)
    for dtype, error in ((np.float32, 6), (np.int32, 4)):
        np.save(tmp_path / "output_0.npy", dtype([0, -100]))
        with pytest.raises(SystemExit, match="output 0 is wrong"):
            check_outputs(tmp_path, [dtype([error, -100])], rounding=0.05)


def test_f16_is_set_against_f32_where_it_was_right():
    right = Row("right", 1, False, {STROP: figures(4), IN_F16: figures(2), LITERT: figures(6)})
    wrong = Row("wrong", 1, False, {STROP: figures(1), LITERT: figures(1)}, {IN_F16: "wrong"})
    assert "| Strop, f16 | 1 | 2.00 | 3.00 |" in to_markdown(Results("", "", [right, wrong]))
    assert "over Strop in f32" not in to_markdown(Results("", "", [wrong]))


def test_what_a_board_lacks_is_left_out_with_a_note(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ncnn", None)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    monkeypatch.setattr(field, "FOLDER", tmp_path)
    assert installed([STROP, "ncnn", LITERT]) == [STROP, LITERT]
    assert field.large_models(tmp_path, lambda name: name == "resnet18") == []
    assert field.convert_for_ncnn(tmp_path / "resnet50.onnx", tmp_path) == []
    notes = capsys.readouterr().err
    for note in ("ncnn is left out:", "resnet18 is left out", "ncnn is left out on resnet50"):
        assert note in notes


def test_speed_is_the_fastest_peers_median_over_ours():
    won = Row(
        "won", 1, False, {STROP: figures(2, 1, 9), "LiteRT": figures(16), "ncnn": figures(20)}
    )
    lost = Row("lost", 1, True, {STROP: figures(4), "LiteRT": figures(2)}, {"ncnn": "wrong"})
    alone = Row("alone", 1, False, {STROP: figures(1)})
    assert [row.lead(STROP, latency) for row in (won, lost, alone)] == [8, 0.5, None]

    text = to_markdown(Results("", "", [won, lost, alone]))
    assert "| over 1 ms | 1 | 2 | 2.00 | 0.50 (lost) |" in text
    assert "| over 1 ms | 1 | 1 | 0.50 | 0.50 (lost) |" in text.partition("The quantized")[2]
    assert "| private memory, geometric mean | 1.00 |" in text
    assert "| lost | 4 / 4 | 2 / 2 | wrong | 0.50 | - |" in text


def test_classes_are_summed_up_apart_with_default_options_first():
    def row(model, threads, ours, start_up):
        ways = {STROP: figures(ours, start_up=start_up), TUNED: figures(ours / 2)}
        return Row(model, threads, False, ways | {LITERT: figures(3)})

    # A second thread takes 'near' under a millisecond, but not out of its class.
    rows = [row("tiny", 1, 0.1, 4), row("near", 1, 1.5, 80), row("large", 1, 6, 5)]
    results = Results("", "", [*rows, row("near", 2, 0.75, 40)])
    default, tuned = to_markdown(results).split("### ")[1:3]
    assert default.startswith("Default options")
    assert default.splitlines()[4:7] == [
        "| over 1 ms | 1 | 2 | 1.00 | 0.50 (large) | 2.00 | 0.50 (near) |",
        "| over 1 ms | 2 | 1 | 4.00 | 4.00 (near) | 1.00 | 1.00 (near) |",
        "| under 1 ms | 1 | 1 | 30.00 | 30.00 (tiny) | 10.00 | 10.00 (tiny) |",
    ]
    assert "| over 1 ms | 1 | 2 | 2.00 | 1.00 (large) |" in tuned
    first = json.loads(to_json(results))["classes"][0]
    assert (first["class"], first["threads"], first["speed"]["worst"]) == ("over 1 ms", 1, 0.5)


def test_bf16_races_openvinos_and_neither_counts_in_float32():
    times = {STROP: 8, IN_BF16: 4, "OpenVINO": 10, OPENVINO_BF16: 6}
    row = Row("net", 1, False, {runtime: figures(ms) for runtime, ms in times.items()})
    default, narrow = to_markdown(Results("", "", [row])).split("### ")[1:3]
    assert "| over 1 ms | 1 | 1 | 1.25 |" in default
    assert narrow.startswith("Strop, bf16, against OpenVINO, bf16")
    assert "| over 1 ms | 1 | 1 | 1.50 |" in narrow
    assert {IN_BF16, OPENVINO_BF16} <= {*default_runtimes(["avx2", "avx512_bf16"])}
    assert not {IN_BF16, OPENVINO_BF16} & {*default_runtimes(["avx2"])}


def test_each_row_of_an_output_can_have_its_own_tolerance(tmp_path):
    rule = {"atol": [[0.3], [0.001]], "outliers": 0}
    (tmp_path / "case.json").write_text(json.dumps({"outputs": [rule]}))
    np.save(tmp_path / "output_0.npy", np.float32([[300, 20], [0.5, 0]]))
    check_outputs(tmp_path, [np.float32([[300.2, 20], [0.5, 0]])])
    with pytest.raises(SystemExit, match="output 0 is wrong"):
        check_outputs(tmp_path, [np.float32([[300, 20], [0.7, 0]])])


@pytest.mark.parametrize("workload", WORKLOADS.values(), ids=WORKLOADS)
def test_sizes_are_seeded_shuffled_and_all_different(workload):
    timed, many = workload.timed_sizes(), workload.memory_sizes(MEMORY_SIZES)
    for sizes, wanted in ((timed, workload.calls), (many, MEMORY_SIZES)):
        assert len(sizes) == len(set(sizes)) == wanted
        assert sizes not in (sorted(sizes), sorted(sizes, key=math.prod))
    assert timed == workload.timed_sizes()
    assert len(set(workload.checked_sizes()) & set(timed[1:])) == 3
    assert workload.inputs(timed[0])[0].shape == timed[0]
    np.testing.assert_equal(workload.inputs(timed[0]), workload.inputs(timed[0]))


class FakeModel:
    """By its own clock the first call takes 1000 ms, a new size 3, and a known one 2."""

    def __init__(self):
        self.sizes, self.seconds = [], 0

    def __call__(self, inputs):
        size = inputs[0].shape
        self.seconds += 0.002 if size in self.sizes else 0.003 if self.sizes else 1
        self.sizes.append(size)
        return inputs


@pytest.mark.parametrize(
    ("timer", "times", "expected"), [(heat.time_new, 1, 3), (heat.time_repeated, 2, 1.5)]
)
def test_every_call_but_the_first_is_timed(monkeypatch, timer, times, expected):
    model, workload = FakeModel(), WORKLOADS["minilm"]
    monkeypatch.setattr(heat, "time", SimpleNamespace(perf_counter=lambda: model.seconds))
    figure, outputs = timer(model, workload)
    first, *rest = workload.timed_sizes()
    assert model.sizes == [first, *(size for size in rest for _ in range(times))]
    assert figure == pytest.approx(expected)
    assert list(outputs) == workload.checked_sizes()


def test_clones_split_the_sizes_evenly(monkeypatch):
    clones, workload = [FakeModel(), FakeModel()], WORKLOADS["piper"]
    monkeypatch.setattr(heat, "time", SimpleNamespace(perf_counter=count().__next__))
    per_second, outputs = heat.time_clones(clones, workload)
    left, right = (clone.sizes[1:] for clone in clones)
    assert sorted(left + right) == sorted(workload.timed_sizes()[1:])
    assert sum(map(math.prod, left)) == pytest.approx(sum(map(math.prod, right)), rel=0.1)
    assert per_second == workload.calls - 1
    assert set(outputs) == set(workload.checked_sizes())


@pytest.mark.parametrize(("name", "noise"), [("minilm", 1e-4), ("minilm_int8", 0.05)])
def test_changing_outputs_are_checked(tmp_path, name, noise):
    workload, random = WORKLOADS[name], np.random.default_rng(0)
    states, other = random.standard_normal((2, 1, 5, 384))
    sizes = workload.checked_sizes()
    for size in sizes:
        checks.save_expected(tmp_path, size, [states])
    near = {size: [states + noise * other] for size in sizes}

    checks.check_outputs(tmp_path, workload, near)
    for wrong in (states + 100 * noise * other, states * np.nan, states[:, 1:]):
        with pytest.raises(SystemExit, match=r"output 0 at size 1x\d+ is wrong"):
            checks.check_outputs(tmp_path, workload, near | {sizes[-1]: [wrong]})


def test_changing_sizes_and_loops_are_reported_without_fixed_sizes():
    def row(name, ours):
        both = {STROP: ChangingFigures(*ours), ONNX_RUNTIME: ChangingFigures(8, 1, 60, 1.5, 90)}
        return ChangingRow(name, 59, 300, both)

    changing = [row("won", (1, 1, 30, 2, 10)), row("lost", (16, 4, 120, 0.5, 90))]
    loops = [
        Row("rnn", 1, False, {STROP: figures(2), LITERT: figures(6)}),
        Row("alone", 1, False, {STROP: figures(2)}, {LITERT: "fails"}),
    ]
    results = Results("", "", changing=changing, loops=loops)
    lines = to_markdown(results).splitlines()
    for expected in (
        "| changing sizes | 1 | 2 | 2.00 | 0.50 (lost) | 3.00 | 1.00 (lost) |",
        "| loops | 1 | 1 | 3.00 | 3.00 (rnn) | 1.00 | 1.00 (rnn) |",
        "| lost | 59 | 16 | 8 | 0.50 |",
        "| geometric mean |  |  |  | 2.00 |",
        "| geometric mean | 2.00 | 1.00 |",
        "| worst | 4.00 (lost) | 1.00 (won) |",
        "| won | 300 | 30 | 60 | 2.00 |",
        "| worst | 0.50 (lost) | 1.50 (won) |",
        "| rnn | 2 | 6 | 3.00 |",
        "| alone | 2 | fails | - |",
    ):
        assert expected in lines

    summary = json.loads(to_json(results))["summary"]
    assert summary["changing_speed"]["models"] == {"won": 8, "lost": 0.5}
    assert summary["changing_speed"]["geometric_mean"] == pytest.approx(2)
    assert [each["worst"] for each in summary.values()] == [0.5, 4, 1, 0.5, 0.5, 1.5, 3]


def test_decoders_are_reported():
    ours = DecoderFigures({"a token": 2, "the prompt": 50}, 90, 0.5, 100)
    theirs = DecoderFigures({"a token": 8, "the prompt": 25}, 120, None, 300)
    results = Results("", "", decoders=[DecoderRow("chat", 2, {STROP: ours, ONNX_RUNTIME: theirs})])
    lines = to_markdown(results).splitlines()
    assert "| decoders | 2 | 1 | 1.41 | 0.50 (chat, the prompt) | 3.00 | 3.00 (chat) |" in lines
    assert "| chat | 2 | a token | 2 | 8 | 4.00 |" in lines
    assert "| chat | 2 | 90 | 120 | 0.50 | - |" in lines
    assert results.summary()["decoders_speed"]["worst"] == 0.5


def test_a_decoders_growth_leaves_out_its_cache_and_its_start_up_a_run(monkeypatch):
    class Job:
        mb, seconds, runs = 100, 0, count(1)

        def load(self, runtime, more_tokens):
            self.mb += 30
            self.seconds += 3

        def run(self):
            self.seconds += 1
            return {"a token": next(self.runs)}, None

        def go_on(self, tokens):
            self.mb += tokens + 4
            return tokens * 2**20

    job = Job()
    monkeypatch.setattr(decoder_heat, "memory_mb", lambda: (0, job.mb))
    monkeypatch.setattr(decoder_heat, "time", SimpleNamespace(perf_counter=lambda: job.seconds))
    assert decoder_heat.measure(job, None, 0, 50)[0] == DecoderFigures({"a token": 2}, 30, 4, 3000)


def test_decoders_results_are_checked():
    logits = np.arange(100.0)
    check_agreement("distilgpt2", logits + 1e-3, logits)
    for wrong in (logits * 1.1, logits * np.nan):
        with pytest.raises(SystemExit, match="apart"):
            check_agreement("distilgpt2", wrong, logits)


def test_the_generated_loop_is_an_lstm(tmp_path):
    write_lstm_case(tmp_path, units=8, steps=5)
    random = np.random.default_rng(0)
    sequence, kernel, recurrent, bias = (
        random.standard_normal(shape, np.float32) for shape in ((5, 1, 8), (32, 8), (32, 8), 32)
    )
    h, c, rows = np.zeros((1, 8)), 0, []
    for x in sequence:
        gates = np.split((x @ kernel.T + h @ recurrent.T + bias) / 8**0.5, 4, axis=1)
        enter, forget, _, leave = (1 / (1 + np.exp(-gate)) for gate in gates)
        c = forget * c + enter * np.tanh(gates[2])
        h = leave * np.tanh(c)
        rows.append(h)
    check_outputs(tmp_path, [np.array(rows)])


def test_the_race_starts_without_the_packages_for_fixed_sizes(tmp_path, monkeypatch):
    for package in ("torch", "openvino", "ncnn", "matplotlib"):
        (tmp_path / f"{package}.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, [tmp_path, *sys.path])))
    options = ["--classes", "changing", "loops", "--only", "nothing", "--output", tmp_path]
    assert "no model's name matches" in run_module("tests.benchmarks.race", *options).stderr


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ("", "fixed decoders"),
        ("--only loops", "fixed decoders"),
        ("--rounds 1 --classes loops fixed", "fixed"),
        ("--classes=fixed", "fixed"),
        ("--classes decoders --only fixed", "decoders"),
        ("--classes changing loops", ""),
        ("--classes=loops --output fixed", ""),
        ("--help", ""),
    ],
)
def test_dev_sets_up_for_a_class_only_when_it_races(options, wanted):
    script = f"""source ./dev help >/dev/null
    for each in fixed decoders; do if races_class $each {options}; then echo $each; fi; done"""
    done = subprocess.run(["bash", "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, wanted.split())

"""C programs that were linked with LiteRT's library run on it, and under `strop exec`."""

import numpy as np
import pytest

from tests.conformance.tflite_cases.programs import COUNT, ROW, apply, repeat
from tests.conformance.tflite_models import Model, write_model
from tests.drop_in.tflite_c.clients import wake_word_package
from tests.python import litert_models, models

STEPS = 30
# Of a Fourier transform. All else is exact, on small whole numbers.
ROUNDING = 1e-4


def assert_alike(client, *args, atol=0):
    ours, theirs = client.on_strop(*args).lines, client.on_litert(*args).lines
    for number, (own, peer) in enumerate(zip(ours, theirs, strict=False)):
        if own == peer:
            continue
        steps = [line for line in theirs[:number] if line.startswith("==")]
        if own.startswith("values") and peer.startswith("values"):
            values = (np.array(line.rpartition(":")[2].split(), float) for line in (own, peer))
            np.testing.assert_allclose(*values, rtol=0, atol=atol, err_msg=f"{steps}", strict=True)
        else:
            assert own == peer, steps
    assert len(ours) == len(theirs) > 0


@pytest.fixture
def two_signatures(tmp_path):
    return models.two_signatures(tmp_path / "two.tflite")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("build", litert_models.MODELS)
def test_random_calls(calls, tmp_path, build, seed):
    root, random = build().root, np.random.default_rng(seed)
    runs = [f"{signature.signatureKey}:ROWS" for signature in root.signatureDefs or ()]
    chosen = random.choice(["invoke", "invoke", "allocate", "reset", "resize:ROWS", *runs], STEPS)
    # LiteRT resets no variables until every subgraph is allocated.
    steps = [
        step.replace("ROWS", str(random.integers(1, 4))) for step in ("allocate", *runs, *chosen)
    ]
    assert_alike(calls, write_model(root, tmp_path / "model.tflite"), *steps, atol=ROUNDING)


@pytest.mark.parametrize("word", ["alexa", "hey_jarvis", "hey_mycroft", "okay_nabu"])
def test_wake_word_models(calls, word):
    path = wake_word_package() / f"models/{word}.tflite"
    # Strop rounds as XNNPACK does, which that build of LiteRT does not use for these models.
    assert_alike(calls, path, "allocate", *["invoke"] * 40, "reset", "invoke", atol=2)


@pytest.mark.parametrize(
    "scene",
    [
        "bad_models",
        "mistakes",
        "from_memory",
        "kept_addresses",
        "own_memory",
        "xnnpack",
        "lists_and_names",
    ],
)
def test_scenes(scenes, two_signatures, scene):
    assert_alike(scenes, scene, two_signatures)


def test_cancelling(scenes, tmp_path):
    model = Model()
    body, (row,), results = repeat(model, model.input(COUNT), [model.input(ROW)])
    body.graph.outputs.append(apply(body, "NEG", row))
    assert_alike(scenes, "cancelling", model.save(tmp_path / "loop.tflite", results))


def test_variable_tensors_are_counted(scenes, tmp_path):
    path = write_model(litert_models.both_kinds_of_state().root, tmp_path / "state.tflite")
    assert_alike(scenes, "variable_count", path)


def test_verbose_names_each_model_once(scenes, two_signatures):
    from_file = scenes.on_strop("kept_addresses", two_signatures, verbose=True).errors
    assert from_file == f"strop: loaded {two_signatures} in place of LiteRT\n"
    assert scenes.on_strop("from_memory", two_signatures, verbose=True).errors.count("\n") == 1
    assert scenes.on_strop("from_memory", two_signatures).errors == ""


def test_an_unused_custom_operator_is_left_out_by_name(scenes, two_signatures):
    seen = scenes.on_strop("own_operator", two_signatures)
    assert seen.lines == ["interpreter != NULL -> 1"]
    assert "warning: TfLiteInterpreterOptionsAddCustomOp" in seen.errors


def test_a_model_that_needs_a_custom_operator_is_refused(scenes, tmp_path):
    model = Model()
    path = model.save(tmp_path / "custom.tflite", model.add("Sharpen", [model.input(ROW)]))
    seen = scenes.on_strop("own_operator", path)
    assert seen.lines == ["interpreter != NULL -> 0"]
    assert seen.errors.startswith("reported: TfLiteInterpreterCreate")
    assert "Sharpen" in seen.errors
    assert "TfLiteInterpreterOptionsAddCustomOp" in seen.errors


def test_another_delegate_is_left_out_by_name(scenes, two_signatures):
    seen = scenes.on_strop("own_delegate", two_signatures)
    assert seen.lines[-1].endswith(": 4.000000 5.000000 6.000000")
    assert "warning: TfLiteInterpreterOptionsAddDelegate" in seen.errors
    assert "reported: TfLiteInterpreterModifyGraphWithDelegate" in seen.errors


def test_the_delegates_default_options_suit_an_old_client(scenes, two_signatures):
    assert scenes.on_strop("old_xnnpack", two_signatures).errors == ""


def test_wild_arguments_fail_and_leave_the_interpreter_usable(scenes, two_signatures):
    seen = scenes.on_strop("wild_arguments", two_signatures)
    assert seen.lines[-1].endswith(": 4.000000 5.000000 6.000000")
    assert "there is no input 2" in seen.errors

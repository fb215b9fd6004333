"""Each name of LiteRT's Python module works, does no harm, or raises an error that names it."""

import inspect

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

import strop
from strop.compat import litert as stand_in
from tests.conformance.tflite_models import Model, write_model
from tests.python import litert_models, models
from tests.python.likeness import assert_alike, is_refused
from tests.python.litert_models import MODELS, ROWS

DEFINED = [name for name, value in vars(litert).items() if not name.startswith("_")]
NAMES = [name for name in DEFINED if not inspect.ismodule(getattr(litert, name))]


def saved(build, folder):
    return str(write_model(build().root, folder / "model.tflite"))


def parameters(function):
    """Defaults go by their text, since each module has its own enum."""
    return [
        (p.name, p.kind, str(p.default)) for p in inspect.signature(function).parameters.values()
    ]


def test_the_module_has_the_same_names():
    assert sorted(stand_in.__all__) == sorted(NAMES)
    assert all(getattr(strop.compat, name) is getattr(stand_in, name) for name in NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_members_and_parameters_are_the_same(name):
    ours, theirs = getattr(stand_in, name), getattr(litert, name)
    if name == "OpResolverType":
        assert [(each.name, each.value) for each in ours] == [(e.name, e.value) for e in theirs]
        return
    assert parameters(ours) == parameters(theirs)
    for member, value in inspect.getmembers(theirs):
        if inspect.isfunction(value) and (member == "__call__" or not member.startswith("_")):
            assert parameters(getattr(ours, member))[1:] == parameters(value)[1:], member
        elif not member.startswith("__") and member != "_get_native_delegate_pointer":
            assert hasattr(ours, member), member


@pytest.mark.parametrize("build", MODELS)
@pytest.mark.parametrize("compress", [False, True])
def test_descriptions(tmp_path, build, compress):
    def script(lite):
        interpreter = lite.InterpreterWithCustomOps(
            model_path=saved(build, tmp_path),
            experimental_compress_quantization_zero_points=compress,
        )
        outputs = interpreter.get_output_details()
        return [
            interpreter.num_subgraphs(),
            interpreter.experimental_compress_quantization_zero_points,
            interpreter._get_full_signature_list(),
            [interpreter._get_tensor_details(each["index"], 0) for each in outputs],
        ]

    assert_alike(script(stand_in), script(litert))


@pytest.mark.parametrize("lite", [litert, stand_in], ids=["LiteRT", "Strop"])
def test_making_a_runner_directly(lite, tmp_path):
    interpreter = lite.Interpreter(str(models.two_signatures(tmp_path / "two.tflite")))
    # Not contiguous.
    x = np.arange(6, dtype=np.float32).reshape(3, 2).T
    assert_alike(list(lite.SignatureRunner(interpreter, "negate")(x=x).values()), [-x])
    for arguments in (), (interpreter,), (interpreter, "multiply"):
        assert is_refused(lambda: lite.SignatureRunner(*arguments), ValueError)  # noqa: B023


@pytest.mark.parametrize("lite", [litert, stand_in], ids=["LiteRT", "Strop"])
@pytest.mark.parametrize("wrong", [{"num_threads": 1.5}, {"experimental_op_resolver_type": 2}])
def test_wrong_settings_raise_value_errors(lite, tmp_path, wrong):
    with pytest.raises(ValueError, match=r"num_threads|(?i:resolver)"):
        lite.Interpreter(saved(litert_models.scalars, tmp_path), **wrong)


@pytest.mark.parametrize("kind", [ValueError, OSError, strop.Error])
@pytest.mark.parametrize("name", ["load_delegate", "Delegate"])
def test_an_app_can_fall_back_from_a_delegate(name, kind):
    with pytest.raises(kind, match=rf"{name}.*libedgetpu\.so\.1"):
        getattr(stand_in, name)("libedgetpu.so.1", {"device": "usb"})


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("_get_ops_details", ()), ("_get_op_details", (0,)), ("_native_handle", ())],
)
def test_what_strop_does_not_keep_is_refused_by_name(tmp_path, name, arguments):
    interpreter = stand_in.Interpreter(saved(litert_models.scalars, tmp_path))
    with pytest.raises(RuntimeError, match=name):
        getattr(interpreter, name)(*arguments)


def test_custom_operators_are_left_out_by_name(tmp_path):
    model = Model()
    path = model.save(tmp_path / "custom.tflite", model.add("Sharpen", [model.input(ROWS)]))
    with (
        pytest.warns(strop.StropWarning, match="custom_op_registerers"),
        pytest.raises(RuntimeError, match="Sharpen"),
    ):
        stand_in.InterpreterWithCustomOps(["RegisterSharpen"], model_path=path)


def test_verbose_names_a_model_once_though_a_resize_loads_it_again(tmp_path, monkeypatch, capfd):
    path = saved(litert_models.scalars, tmp_path)
    monkeypatch.setenv("STROP_DROP_IN_VERBOSE", "1")
    interpreter = stand_in.Interpreter(path)
    interpreter.resize_tensor_input(0, [5, 3])
    interpreter.allocate_tensors()
    assert capfd.readouterr().err == f"strop: loaded {path} in place of LiteRT\n"

"""Strop against LiteRT, where TFLite's operators mean something else than ONNX's."""

import re
from itertools import product

import numpy as np
import pytest
from flatbuffers import flexbuffers

from tests.conformance.tflite_cases.case import (
    RELU,
    RELU6,
    VALID,
    Case,
    Fixed,
    fed_integers,
    fixed,
    floats,
    ints,
    listed,
)
from tests.conformance.tflite_models import (
    Model,
    Scale,
    as_pairs,
    assert_same,
    options,
    run_litert,
    schema,
)

BACKENDS = ("auto", "reference")
INTEGERS = (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64)
FLOATS = (np.float16, np.float32, np.float64)
TYPES = (np.bool_, *INTEGERS, *FLOATS, np.complex64)


def hard_values(dtype):
    """Around the ends of every integer type, and all that is not a number."""
    if np.dtype(dtype).kind in "biu":
        ends = [2**bits + step for bits in (0, 7, 8, 15, 16, 31, 32, 62) for step in (-1, 0, 1)]
        return np.array([*ends, *np.negative(ends)]).astype(dtype)
    with np.errstate(over="ignore"):
        ends = np.exp2([-1, 0, 7, 8, 15, 16, 31, 32, 63, 64, 100]).astype(np.finfo(dtype).dtype)
        near = [ends, ends - 1, ends - 0.5, np.nextafter(ends, 0), np.nextafter(ends, np.inf)]
    values = np.concatenate([*near, [np.inf, np.nan]])
    with np.errstate(over="ignore"):
        return np.concatenate([values, -values]).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
def test_casts_between_all_types(strop, tmp_path, dtype):
    model, x = Model(), hard_values(dtype)
    sources = model.input(x), model.constant(x)
    outputs = [model.add("CAST", [each], types=[to])[0] for each, to in product(sources, TYPES)]
    path = model.save(tmp_path / "casts.tflite", outputs)
    expected = as_pairs(run_litert(path, [x]))
    for backend in BACKENDS:
        actual = strop.run_model(path, as_pairs([x]), "--backend", backend)
        for got, wanted in zip(actual, expected, strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("dtype", [np.int16, np.uint32, np.int32])
def test_integers_that_go_through_floats_do_not_wrap(strop, tmp_path, dtype):
    """The optimizer makes one cast of the two."""
    model, x = Model(), hard_values(dtype)
    wide = model.add("CAST", [model.input(x)], types=[np.float64])
    path = model.save(tmp_path / "casts.tflite", model.add("CAST", wide, types=[np.int8]))
    assert_same(strop.run_model(path, [x]), run_litert(path, [x]))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32, np.bool_])
@pytest.mark.parametrize("count", [1, 3])
def test_scalars_are_joined_into_a_vector(strop, tmp_path, dtype, count):
    parts = [fixed(i, dtype) for i in range(count)]
    path = tmp_path / "model.tflite"
    Case("CONCATENATION", parts, options("Concatenation"), [dtype]).write(path)
    assert_same(strop.run_model(path, []), run_litert(path, []))


def unequal_scales():
    for dtype, zero in (np.int8, -9), (np.uint8, 100), (np.int16, 0):
        steps = 0.001 if dtype is np.int16 else 0.1
        x, other = (
            fed_integers(1, 4, 6, 2, dtype=dtype, scale=Scale(steps * factor, zero))
            for factor in (1, 3)
        )
        scales = [Scale(steps * 0.6, zero and zero + 20)]
        for op, activation in product(("MAX", "AVERAGE"), (0, RELU6)):
            window = {"strideH": 1, "strideW": 1, "filterHeight": 3, "filterWidth": 3}
            settings = options(
                "Pool2D", padding=VALID, fusedActivationFunction=activation, **window
            )
            yield Case(f"{op}_POOL_2D", [x], settings, scales=scales)
        for op in "MAXIMUM", "MINIMUM":
            yield Case(op, [x, other], scales=scales)
        yield Case("PAD", [x, fixed([[0, 0], [1, 2], [0, 1], [0, 0]])], scales=scales)
        sizes = fixed([8, 12])
        yield Case("RESIZE_BILINEAR", [x, sizes], options("ResizeBilinear"), scales=scales, slack=1)
        if dtype is np.int16:
            yield Case("CONCATENATION", [x, other], options("Concatenation"), scales=scales)
        else:
            on, off = (Fixed(np.array(value, dtype), x.scale) for value in (120, 7))
            inputs = [ints(5, low=0, high=3), fixed(4), on, off]
            yield Case("ONE_HOT", inputs, options("OneHot", axis=-1), [dtype], scales=scales)


@pytest.mark.parametrize("case", list(unequal_scales()), ids=str)
def test_operators_that_do_not_convert_between_scales(strop, tmp_path, case):
    path = tmp_path / "model.tflite"
    feeds = case.write(path)
    assert_same(strop.run_model(path, feeds), run_litert(path, feeds), case.slack)


@pytest.mark.parametrize("flattened", [False, True])
@pytest.mark.parametrize("fed", [False, True])
@pytest.mark.parametrize(
    ("begin", "size"), [(3, 2), (0, 5), (5, 1), (5, 0), (5, -1), (1, -2), (-1, 0), (-4, 1)]
)
def test_a_slice_that_does_not_fit_is_an_error(strop, tmp_path, flattened, fed, begin, size):
    model, x, lists = Model(), floats(4, 3), np.array([[begin, 0], [size, -1]], np.int32)
    inputs = [model.input(x, dynamic=True), *map(model.input if fed else model.constant, lists)]
    outputs = model.add("SLICE", inputs)
    if flattened:
        outputs = model.add("RESHAPE", [*outputs, model.constant(np.array([-1], np.int32))])
    path = model.save(tmp_path / "model.tflite", outputs)
    for i, value in enumerate([x, *lists] if fed else [x]):
        np.save(tmp_path / f"{i}.npy", value)
    message = strop.fails("run", path, *sorted(tmp_path.glob("*.npy")))
    assert re.search(r"node 't3.*SLICE.* fit ", message)


@pytest.mark.parametrize("lists", [fixed, listed])
@pytest.mark.parametrize(("begin", "size"), [(0, 4), (3, 1), (1, -1), (4, 0), (4, -1)])
def test_a_slice_may_reach_the_end_of_a_dynamic_axis(strop, tmp_path, lists, begin, size):
    path = tmp_path / "model.tflite"
    case = Case("SLICE", [floats(4, 3), lists([begin, 1]), lists([size, -1])])
    feeds = case.write(path, dynamic=True)
    assert_same(strop.run_model(path, feeds), run_litert(path, feeds))


@pytest.mark.parametrize("slope_type", [np.int8, np.int16])
@pytest.mark.parametrize("step", [1.3e-4, 1e-3, 2e-5])
def test_prelu_on_int16(strop, tmp_path, slope_type, step):
    """Against the definition, since LiteRT reads the bytes of int16 slopes as int8 numbers."""
    path, slope_step = tmp_path / "model.tflite", 1.3 / np.iinfo(slope_type).max
    x = fed_integers(16, 8, dtype=np.int16, scale=Scale(1e-4))
    slopes = fed_integers(8, dtype=slope_type, scale=Scale(slope_step))
    feeds = Case("PRELU", [x, Fixed(slopes.value, slopes.scale)], scales=[Scale(step)]).write(path)
    real = x.value * 1e-4 * np.where(x.value < 0, slopes.value * slope_step, 1)
    expected = np.rint(real / step).clip(-(2**15), 2**15 - 1).astype(np.int16)
    assert_same(strop.run_model(path, feeds), [expected], slack=1)


@pytest.mark.parametrize("bits", [1, 2, 8, 16])
@pytest.mark.parametrize("low", [0, -0.125, -0.375, -0.5, 2, -1e5])
def test_fake_quant_near_ties(strop, tmp_path, bits, low):
    """A step of 1/4 keeps the products exact. Most of these ranges move to make 0 a level."""
    path, steps = tmp_path / "model.tflite", 2**bits - 1
    ties = np.array([*range(-8, 8), steps - 1, steps, -steps], np.float32) / 4 + 0.125
    x = np.concatenate([ties, np.nextafter(ties, -np.inf), np.nextafter(ties, np.inf)])
    settings = options("FakeQuant", min=low, max=low + steps / 4, numBits=bits)
    feeds = Case("FAKE_QUANT", [x], settings).write(path)
    for backend in BACKENDS:
        actual = strop.run_model(path, feeds, "--backend", backend)
        np.testing.assert_array_equal(actual, run_litert(path, feeds))


CENTRED = {"spec": "cint2_fp32_int4_e8m0_drq", "act_dilation": 0.0}


def dense_by_spec(path, x, spec, bias=False, columns=64, bits=2, **fields):
    model, stored = Model(), ints(5, columns, low=-2, high=1, dtype=np.int8)
    weights = model.constant(stored, Scale(floats(5, low=0.01, high=0.02)))
    if bits == 2:
        quads = stored.view(np.uint8).reshape(-1, 4) & 3
        model.root.buffers[-1].data = (quads << [0, 2, 4, 6]).sum(1).astype(np.uint8)
        model.graph.tensors[weights].type = schema.TensorType.INT2
    inputs = [model.input(x, dynamic=True), weights, model.constant(floats(5)) if bias else -1]
    spec = spec if isinstance(spec, bytes) else flexbuffers.Dumps(spec)
    settings = options("FullyConnected", quantSpec=list(spec), **fields)
    return model.save(path, model.add("FULLY_CONNECTED", inputs, settings))


@pytest.mark.parametrize("dilation", [0.0, 0.5, 1.5, 3])
@pytest.mark.parametrize(
    "fields", [{}, {"keepNumDims": True, "bias": True, "fusedActivationFunction": RELU}]
)
def test_a_quant_spec_with_centred_weights(strop, tmp_path, dilation, fields):
    x = floats(3, 8, 64) * np.exp2(ints(3, 8, 2, low=-4, high=1)).repeat(32, -1).astype("f4")
    # Ties, a block of zeros, and largest values on each side of a change of step.
    x[0] = ints(8, 64, low=-12, high=12) / 2
    x[1, 0, :32] = 0
    edge = np.float32(7 + dilation).view(np.int32) + np.arange(-2, 6, dtype=np.int32)
    x[0, :, 0], x[0, :, 32] = edge.view(np.float32), -edge.view(np.float32)
    spec = CENTRED | {"act_dilation": dilation}
    path = dense_by_spec(tmp_path / "model.tflite", x, spec, **fields)
    for backend in BACKENDS:
        assert_same(strop.run_model(path, [x], "--backend", backend), run_litert(path, [x]))


def test_an_empty_quant_spec_is_none(strop, tmp_path):
    x = np.sign(floats(2, 64))
    path = dense_by_spec(tmp_path / "model.tflite", x, b"")
    assert_same(strop.run_model(path, [x]), run_litert(path, [x]))


@pytest.mark.parametrize(
    ("spec", "changes", "message"),
    [
        ({"spec": "later"}, {}, "quant_spec 'later' is not supported"),
        (b"abc", {}, "names no spec"),
        ({"spec": CENTRED["spec"]}, {}, "act_dilation"),
        (CENTRED | {"act_dilation": -1.0}, {}, "act_dilation"),
        (CENTRED | {"act_dilation": np.inf}, {}, "act_dilation"),
        (CENTRED, {"bits": 8}, "int2 weights"),
        (CENTRED, {"columns": 16}, "whole blocks of 32"),
    ],
)
def test_other_quant_specs_are_refused(strop, tmp_path, spec, changes, message):
    x = floats(2, 64)
    path = dense_by_spec(tmp_path / "model.tflite", x, spec, **changes)
    assert message in strop.fails("inspect", path)
    with pytest.raises(RuntimeError):
        run_litert(path, [x])

"""LiteRT's operators for language models, as custom operators and as composites."""

import numpy as np
import pytest
from ai_edge_litert import pywrap_genai_ops
from ai_edge_litert.interpreter import InterpreterWithCustomOps, OpResolverType
from flatbuffers import flexbuffers

from tests.conformance.onnx_models import floats
from tests.conformance.tflite_models import (
    Model,
    assert_same,
    filled,
    invoke,
    options,
    run_litert,
    schema,
)

ATTENTION = "odml.scaled_dot_product_attention"
CAPACITY, SIZE = 40, 8
# Exact in float32, which is how XNNPACK must find it stored.
SCALE = 0.625


def ints(*values):
    return np.array(values, np.int32)


def apply(model, op, *inputs, settings=None, dtype=np.float32):
    inputs = [model.constant(x) if isinstance(x, np.ndarray) else x for x in inputs]
    return model.add(op, inputs, settings, types=[dtype])[0]


def scaled(model, x, factor):
    return apply(model, "MUL", x, np.array(factor, np.float32))


def softmax(model, x):
    return apply(model, "SOFTMAX", x, settings=options("Softmax", beta=1.0))


def times_transposed(model, a, b):
    return apply(model, "BATCH_MATMUL", a, b, settings=options("BatchMatMul", adjY=True))


def composite(model, name, inputs, like, body, **attributes):
    """`body` fills the decomposition, whose inputs are `like` these arrays."""
    inner = Model(beside=model)
    inner.graph.outputs = body(inner, *map(inner.input, like))
    outputs = model.add(
        "STABLEHLO_COMPOSITE", inputs, types=[np.float32] * len(inner.graph.outputs)
    )
    call = model.graph.operators[-1]
    call.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    call.builtinOptions2 = filled(
        "StableHLOCompositeOptions",
        name=name,
        decompositionSubgraphIndex=inner.number,
        compositeAttributes=list(flexbuffers.Dumps(attributes)),
    )
    return outputs


def with_custom_operators(path, kernels=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
    interpreter = InterpreterWithCustomOps(
        custom_op_registerers=[pywrap_genai_ops.GenAIOpsRegisterer],
        model_path=str(path),
        experimental_op_resolver_type=kernels,
    )
    interpreter.allocate_tensors()
    return interpreter


def steps(strop, path):
    return [node["op"] for node in strop.json("inspect", path)["nodes"]]


def causal_mask(tokens, past):
    seen = np.tri(tokens, CAPACITY, past, dtype=bool)
    return np.where(seen, floats(tokens, CAPACITY), -np.inf).astype(np.float32)[None, None]


def attention_inputs(tokens, kv_heads):
    k, v = floats(2, 1, CAPACITY, kv_heads, SIZE)
    return [floats(1, tokens, 4, SIZE), k, v, causal_mask(tokens, 9)]


def decomposed_attention(kv_heads, cap):
    def body(inner, q, k, v, mask=None):
        def per_query_head(x):
            x = apply(inner, "RESHAPE", x, ints(1, CAPACITY, kv_heads, 1, SIZE))
            x = apply(inner, "BROADCAST_TO", x, ints(1, CAPACITY, kv_heads, 4 // kv_heads, SIZE))
            return apply(inner, "RESHAPE", x, ints(1, CAPACITY, 4, SIZE))

        def swapped(x):
            return apply(inner, "TRANSPOSE", x, ints(0, 2, 1, 3))

        q, k, v = map(swapped, [q, per_query_head(k), per_query_head(v)])
        scores = times_transposed(inner, scaled(inner, q, SCALE), k)
        if cap:
            scores = scaled(inner, apply(inner, "TANH", scaled(inner, scores, 1 / cap)), cap)
        if mask is not None:
            scores = apply(inner, "ADD", scores, mask)
        return [swapped(apply(inner, "BATCH_MATMUL", softmax(inner, scores), v))]

    return body


@pytest.mark.parametrize("kv_heads", [1, 2, 4])
@pytest.mark.parametrize("tokens", [1, 12])
def test_attention_as_a_custom_operator(strop, tmp_path, tokens, kv_heads):
    inputs, model = attention_inputs(tokens, kv_heads), Model()
    (y,) = model.add(
        ATTENTION, [*map(model.input, inputs)], bytes(flexbuffers.Dumps({"scale": SCALE}))
    )
    model.graph.tensors[y].shape = list(inputs[0].shape)
    path = model.save(tmp_path / "model.tflite", [y])
    # On XNNPACK. LiteRT's own kernel disagrees with it for several tokens and heads of keys.
    expected = invoke(with_custom_operators(path, OpResolverType.AUTO), inputs)
    # The hidden end of the cache is not read.
    inputs[1][:, 9 + tokens :] = inputs[2][:, 9 + tokens :] = np.nan
    assert_same(strop.run_model(path, inputs), expected)


@pytest.mark.parametrize("masked", [True, False])
@pytest.mark.parametrize(("kv_heads", "cap"), [(1, 0), (2, 0.5), (2, 30.0), (4, 0)])
def test_attention_as_a_composite(strop, tmp_path, kv_heads, cap, masked):
    inputs, model = attention_inputs(3, kv_heads)[: 3 + masked], Model()
    attributes = {"scale": SCALE} | ({"logit_cap": cap} if cap else {})
    body = decomposed_attention(kv_heads, cap)
    y = composite(model, ATTENTION, [*map(model.input, inputs)], inputs, body, **attributes)
    path = model.save(tmp_path / "model.tflite", y)
    assert_same(strop.run_model(path, inputs), run_litert(path, inputs))
    assert not {"Softmax", "Transpose", "Expand"} & set(steps(strop, path))


def test_composites_on_a_transposed_cache_become_one_attention(strop, tmp_path):
    """Two query heads share each key head, and are stacked along the rows of the products."""
    tokens, groups = 3, 2
    q, new = floats(1, groups, 2 * tokens, SIZE), floats(1, groups, tokens, SIZE)
    caches = floats(1, groups, CAPACITY, SIZE), floats(1, groups, SIZE, CAPACITY)
    limits = ints(9, 12, 12, 0, 0, 0, 0).reshape(1, 1, 1, 7)
    written = [new, -new, limits, *caches, ints(0, 0, 9, 0), ints(0, 0, 0, 9)]
    inputs, model = [q, causal_mask(tokens, 9), *written], Model()

    def touching(inner, x, unused):
        total = apply(inner, "SUM", unused, ints(0, 1, 2, 3), dtype=np.int32)
        zero = apply(inner, "MUL", total, np.array(0, np.int32), dtype=np.int32)
        return apply(inner, "ADD", x, apply(inner, "CAST", zero))

    def update(inner, k, v, unused, k_cache, v_cache, k_corner, v_corner):
        v = apply(inner, "TRANSPOSE", v, ints(0, 1, 3, 2))
        return [
            apply(inner, "DYNAMIC_UPDATE_SLICE", cache, touching(inner, rows, unused), corner)
            for cache, rows, corner in [(k_cache, k, k_corner), (v_cache, v, v_corner)]
        ]

    def product(inner, a, b, unused):
        return [touching(inner, times_transposed(inner, a, b), unused)]

    query, mask, *rest = map(model.input, inputs)
    k, v = composite(model, "odml.cache_update", rest, written, update)
    (scores,) = composite(
        model, "odml.runtime_bmm", [query, k, rest[2]], [q, caches[0], limits], product
    )
    scores = apply(model, "RESHAPE", scores, ints(groups, 2, tokens, CAPACITY))
    weights = floats(1, groups, 2 * tokens, CAPACITY)
    scores = apply(model, "RESHAPE", apply(model, "ADD", scores, mask), ints(*weights.shape))
    operands = [softmax(model, scores), v, rest[2]]
    y = composite(model, "odml.runtime_bmm", operands, [weights, caches[1], limits], product)
    path = model.save(tmp_path / "model.tflite", [*y, k, v])
    assert_same(strop.run_model(path, inputs), run_litert(path, inputs))
    ops = steps(strop, path)
    # Only the new values are transposed.
    assert [ops.count(op) for op in ["Attention", "MatMul", "Transpose"]] == [1, 0, 1]


def test_rms_norm_becomes_one_step(strop, tmp_path):
    inputs, model = [floats(1, 3, 16), floats(16)], Model()

    def body(inner, x, gain):
        keeps = options("Reducer", keepDims=True)
        mean = apply(inner, "MEAN", apply(inner, "MUL", x, x), ints(2), settings=keeps)
        factor = apply(inner, "RSQRT", apply(inner, "ADD", mean, np.array(1e-6, np.float32)))
        return [apply(inner, "MUL", apply(inner, "MUL", x, factor), gain)]

    operands = [model.input(inputs[0]), model.constant(inputs[1])]
    y = composite(model, "odml.rms_norm", operands, inputs, body, epsilon=1e-6)
    path = model.save(tmp_path / "model.tflite", y)
    assert_same(strop.run_model(path, inputs[:1]), run_litert(path, inputs[:1]))
    assert steps(strop, path) == ["RMSNormalization"]


def cache_model(path, op, inputs, **settings):
    model = Model()
    operands = [*map(model.input, inputs)]
    caches = model.add(op, operands, bytes(flexbuffers.Dumps(settings)), [np.float32] * 2)
    for cache in caches:
        model.graph.tensors[cache].shape = [1, CAPACITY, 2, SIZE]
    return model.save(path, caches)


def external_cache(path, positions):
    inputs = [*floats(2, 1, CAPACITY, 2, SIZE), positions, *floats(2, 1, len(positions), 2, SIZE)]
    return cache_model(path, "odml.update_external_kv_cache", inputs), inputs


@pytest.mark.parametrize("positions", [[7], [3, 4, 5, 6], [2, 9, 9, 30], [5, 6, 0, 0], [5, 4, 8]])
def test_an_external_cache_takes_rows_until_the_positions_fall(strop, tmp_path, positions):
    path, inputs = external_cache(tmp_path / "model.tflite", ints(*positions))
    assert_same(strop.run_model(path, inputs), invoke(with_custom_operators(path), inputs))


@pytest.mark.parametrize("position", [-1, CAPACITY])
def test_a_position_outside_an_external_cache_fails(strop, tmp_path, position):
    with pytest.raises(AssertionError, match=r"exit status 1.*out of range"):
        strop.run_model(*external_cache(tmp_path / "model.tflite", ints(position)))


def test_an_internal_cache_lasts_from_run_to_run(tmp_path):
    runs = [[np.arange(first, first + 3), *floats(2, 1, 3, 2, SIZE) + first] for first in [0, 3, 5]]
    settings = {"kv_cache_max": CAPACITY, "num_layers": 2, "layer_index": 1}
    path = cache_model(tmp_path / "model.tflite", "odml.update_kv_cache", runs[0], **settings)
    package = pytest.importorskip("strop", reason="only the release preset builds the package")
    ours, theirs = package.load(path), with_custom_operators(path)
    for inputs in runs:
        assert_same(ours(*inputs), invoke(theirs, inputs))

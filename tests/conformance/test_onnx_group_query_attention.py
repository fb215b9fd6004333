"""GroupQueryAttention and the rotary embeddings, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from tests.conformance.onnx_models import Fed, OneNode, assert_same, floats, i64

MS = "com.microsoft."
HEADS, KV_HEADS, SIZE = 6, 2, 32
INPUTS = ["q", "k", "v", "past_k", "past_v", "last", "total", "cos", "sin", "positions", "bias"]
INPUTS += ["sinks", "k_scale", "v_scale", "q_gain", "k_gain", "real"]


def tables(pairs, positions=200):
    angles = floats(positions, pairs) * 3
    return {"cos": np.cos(angles), "sin": np.sin(angles)}


def grouped(tokens, counts, past=None, packed=False, dtype=np.float32, **others):
    """`counts` are each entry's keys after the step, and `past` is the length of the cache."""
    batch = len(counts)
    qkv = floats(batch, tokens, (HEADS + 2 * KV_HEADS) * SIZE)
    parts = np.split(qkv, [HEADS * SIZE, (HEADS + KV_HEADS) * SIZE], -1)
    inputs = {"q": qkv} if packed else dict(zip("qkv", parts, strict=True))
    if past is not None:
        inputs["past_k"], inputs["past_v"] = floats(2, batch, KV_HEADS, past, SIZE)
        # ONNX Runtime clears the rows that are not in use, unless past and present are one buffer.
        for entry, count in enumerate(counts):
            used = count - (others["real"][entry] if "real" in others else min(tokens, count))
            inputs["past_k"][entry, :, used:] = inputs["past_v"][entry, :, used:] = 0
    inputs |= {"last": np.array(counts, np.int32) - 1, "total": np.array(max(counts), np.int32)}
    inputs |= {name: others.pop(name) for name in INPUTS if name in others}
    operands = [inputs.get(name) for name in INPUTS[: max(map(INPUTS.index, inputs)) + 1]]
    operands = [
        x if x is None else Fed(np.array(x, dtype if x.dtype.kind == "f" else x.dtype, order="C"))
        for x in operands
    ]
    attributes = {"num_heads": HEADS, "kv_num_heads": KV_HEADS, "do_rotary": int("cos" in inputs)}
    return OneNode(MS + "GroupQueryAttention", 21, *operands, outputs=3, **attributes | others)


STEPS = {
    "prompt": (70, [70], 0),
    "prompt without a past": (5, [5, 5]),
    "prompt into a fixed cache": (9, [9, 9], 40),
    "token": (1, [150], 149),
    "tokens of unequal sequences": (1, [8, 3, 1], 7),
    "token into a fixed cache": (1, [6, 90], 128),
    "later chunk": (30, [100], 70),
    "later chunk into a fixed cache": (2, [11], 64),
}
OPTIONS = {
    "plain": lambda *_: {},
    "packed and rotary": lambda *_: {"packed": True, **tables(SIZE // 2)},
    "partly interleaved": lambda *_: {"rotary_interleaved": 1, **tables(SIZE // 4)},
    "window": lambda *_: {"local_window_size": 4, "scale": 0.4},
    "softcap and bias": lambda tokens, counts, *_: {
        "softcap": 0.5,
        "bias": floats(len(counts), 1, tokens, max(counts)),
    },
    "positions": lambda tokens, counts, *_: {
        "positions": (floats(len(counts), tokens) * 40 + 50).astype(np.int64),
        **tables(SIZE // 2),
    },
    "sinks": lambda *_: {"sinks": floats(HEADS) * 3},
    "smooth": lambda *_: {"smooth_softmax": 1},
    "not causal": lambda *_: {"causal": 0},
}


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("step", STEPS)
def test_matches_onnxruntime(strop, tmp_path, step, option):
    case = grouped(*STEPS[step], **OPTIONS[option](*STEPS[step]))
    known = "ranks" if option in ["packed and rotary", "positions"] else "shapes"
    assert_same(case.run(strop, tmp_path, known), case.oracle())


@pytest.mark.parametrize(
    ("step", "others"),
    [
        ((12, [12, 3, 7], 0), {}),
        ((4, [9, 7, 3], 16), {"real": np.array([4, 1, 3], np.int32), "total": np.int32([16])}),
    ],
    ids=["prompts", "chunks"],
)
def test_padding_on_the_right(strop, tmp_path, step, others):
    case = grouped(*step, **others, **tables(SIZE // 2), local_window_size=5)
    tokens, counts, _ = step
    actual, expected = case.run(strop, tmp_path), case.oracle()
    for entry, count in enumerate(counts):
        real = others["real"][entry] if others else min(tokens, count)

        def specified(y, k, v, entry=entry, real=real, count=count):
            return [y[entry, :real], k[entry, :, :count], v[entry, :, :count]]

        assert_same(specified(*actual), specified(*expected))


def test_padding_may_pass_the_end_of_the_rotary_table(strop, tmp_path):
    lengths = {"real": np.int32([1]), "total": np.int32([50])}
    case = grouped(4, [50], 64, **lengths, **tables(SIZE // 2, positions=50))
    assert_same([case.run(strop, tmp_path)[0][:, :1]], [case.oracle()[0][:, :1]])


def test_a_sliding_window_cache_keeps_every_row(strop, tmp_path):
    evicting = grouped(3, [20], 17, local_window_size=4, sliding_window_cache=1)
    plain = grouped(3, [20], 17, local_window_size=4)
    plain.feeds = evicting.feeds
    assert_same(evicting.run(strop, tmp_path), plain.oracle())


def test_unused_rows_of_the_cache_are_not_read(strop, tmp_path):
    case = grouped(3, [20], 64)
    expected = case.oracle()[0]
    case.feeds["in3"][:, :, 17:] = case.feeds["in4"][:, :, 17:] = np.nan
    assert_same(case.run(strop, tmp_path)[:1], [expected])


def test_float16_is_computed_in_float32(strop, tmp_path):
    halves = grouped(3, [8], 5, dtype=np.float16)
    wide = grouped(3, [8], 5)
    wide.feeds = {name: x.astype(wide.feeds[name].dtype) for name, x in halves.feeds.items()}
    for ours, theirs in zip(halves.run(strop, tmp_path), wide.oracle(), strict=True):
        assert ours.dtype == np.float16
        np.testing.assert_allclose(ours, theirs, rtol=2**-10, atol=1e-6)


def test_norms_come_before_the_rotation(strop, tmp_path):
    gains = {"q_gain": floats(SIZE) + 2, "k_gain": floats(SIZE) - 2}
    case = grouped(3, [8], 5, **gains, **tables(SIZE // 2), qk_norm_epsilon=0.1, k_norm_epsilon=0.3)
    plain = grouped(3, [8], 5, **tables(SIZE // 2))
    for name, gain, epsilon in zip(["in0", "in1"], gains.values(), [0.1, 0.3], strict=True):
        heads = plain.feeds[name].reshape(1, 3, -1, SIZE)
        heads *= gain / np.sqrt((heads**2).mean(-1, keepdims=True) + epsilon)
    assert_same(case.run(strop, tmp_path), plain.oracle())


def test_it_becomes_a_few_steps(strop, tmp_path):
    onnx.save(
        grouped(5, [12], 7, packed=True, **tables(SIZE // 2)).model(), tmp_path / "model.onnx"
    )
    ops = [node["op"] for node in strop.json("inspect", tmp_path / "model.onnx")["nodes"]]
    assert [ops.count(op) for op in ["RotaryEmbedding", "TensorScatter", "Attention"]] == [2, 2, 1]
    assert not {"Softmax", "MatMul", "Gather", "Expand", "Concat"} & set(ops)


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (grouped(1, [9], 8, **tables(SIZE // 2, positions=8)), "position 8 is outside the table"),
        (grouped(1, [9], 4, total=np.array(5, np.int32)), "GroupQueryAttention"),
        (grouped(1, [2], 1, k_quant_type="PER_TENSOR"), "quantized cache"),
        (grouped(1, [2], 1, local_window_size=0), "local_window_size"),
        (grouped(1, [2], 1, do_rotary=1), "input 7"),
        (grouped(1, [2], 1, num_heads=4), "do not fit together"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_refused(strop, tmp_path, case, cause):
    with pytest.raises(AssertionError, match=f"exit status 1.*{cause}"):
        case.run(strop, tmp_path)


def rotations():
    flat, split = Fed(floats(2, 5, 48)), Fed(floats(2, 3, 5, 16))
    positions = Fed((floats(2, 5) * 9 + 10).astype(np.int64))
    whole, part = tables(8).values(), tables(3).values()
    for x in [flat, split]:
        for interleaved in [0, 1]:
            options = {"num_heads": 3, "interleaved": interleaved}
            partly = {"rotary_embedding_dim": 6, **options}
            yield OneNode(MS + "RotaryEmbedding", 13, x, positions, *whole, interleaved=interleaved)
            yield OneNode(MS + "RotaryEmbedding", 13, x, Fed(i64(4)), *part, **partly)
            yield OneNode("RotaryEmbedding", 23, x, *whole, positions, **options)
            gathered = [Fed(table[positions.array]) for table in part]
            yield OneNode("RotaryEmbedding", 23, x, *gathered, **partly)


@pytest.mark.parametrize("case", [*rotations()], ids=str)
def test_rotary_embedding(strop, tmp_path, case):
    for known in ["shapes", "ranks"]:
        assert_same(case.run(strop, tmp_path, known), case.oracle())


@pytest.mark.parametrize("turned", [0, 4])
def test_attention_turns_its_heads_as_gpt_neox_does(strop, tmp_path, turned):
    """ONNX Runtime has do_rotary only on GPUs, so the oracle gets queries and keys turned."""
    x, past = floats(1, 3, 16), floats(2, 1, 2, 4, 8)
    weights, options = floats(16, 48), {"num_heads": 2, "unidirectional": 1}
    q, k, v = np.split(x @ weights, 3, -1)
    pairs = turned // 2 or 4
    angles = np.arange(7)[:, None] / 10000 ** (np.arange(pairs) / pairs)
    table = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    q, k = (
        OneNode(
            MS + "RotaryEmbedding",
            13,
            Fed(y.copy()),
            i64(4),
            *table,
            num_heads=2,
            rotary_embedding_dim=turned,
        ).oracle()[0]
        for y in (q, k)
    )
    operands = Fed(q), Fed(k), Fed(v.copy()), None, None, None, *map(Fed, past)
    y, *present = OneNode(MS + "MultiHeadAttention", 13, *operands, outputs=3, **options).oracle()
    options |= {"do_rotary": 1, "rotary_embedding_dim": turned}
    case = OneNode(
        MS + "Attention", 13, Fed(x), weights, None, None, Fed(past), outputs=2, **options
    )
    assert_same(case.run(strop, tmp_path), [y, np.stack(present)])

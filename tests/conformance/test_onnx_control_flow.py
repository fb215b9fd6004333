"""Subgraphs and functions beside ONNX Runtime, also through a .strop file."""

import numpy as np
import onnx
import onnx.parser
import pytest

from tests.conformance.onnx_models import assert_same, floats, oracle

HEAD = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>'
FUNCTION = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'


def count(number):
    return np.array(number, np.int64)


# The text of each model, and the inputs to try.
MODELS = {
    "outer values two levels down": (
        """g (bool a, bool b, float[N] x) => (float[N] y) <float[1] k = {3}> {
          twice = Add(x, x)
          y = If(a) <
            then_branch = t () => (float[N] r) {
              r = If(b) <then_branch = tt () => (float[N] p) { p = Mul(twice, k) },
                         else_branch = te () => (float[N] q) { q = Identity(twice) }>
            },
            else_branch = e () => (float[N] s) { s = Neg(x) }>
        }""",
        [(np.array(a), np.array(b), floats(3 + a)) for a in [False, True] for b in [False, True]],
    ),
    "branches of different ranks": (
        """g (bool a, float[2, 3] x) => (float[] y) <int64[1] axis = {0}> {
          z = If(a) <then_branch = t () => (float[] p) { p = Unsqueeze(x, axis) },
                     else_branch = e () => (float[] q) { q = ReduceSum<keepdims = 0>(x, axis) }>
          y = Relu(z)
        }""",
        [(np.array(a), floats(2, 3)) for a in [False, True]],
    ),
    "a carried value that grows": (
        """g (int64 n, float[1, 2] x) => (float[M, 2] y, int64[N] sizes) {
          y, sizes = Loop(n, , x) <body = b (int64 i, bool c, float[K, 2] v)
                                            => (bool d, float[L, 2] w, int64 size) {
            d = Identity(c)
            last = ReduceMax(v)
            row = Add(x, last)
            w = Concat<axis = 0>(v, row)
            size = Size(w)
          }>
        }""",
        [(count(n), floats(1, 2)) for n in [0, 1, 4]],
    ),
    "a while loop that swaps its values": (
        """g (bool go, int64 limit) => (int64 p, int64 q) <int64 one = {1}> {
          p, q = Loop(, go, one, one) <body = b (int64 i, bool c, int64 u, int64 v)
                                               => (bool d, int64 same, int64 sum) {
            sum = Add(u, v)
            same = Identity(v)
            d = Less(sum, limit)
          }>
        }""",
        [(np.array(go), count(100)) for go in [False, True]],
    ),
    "a scan over other axes and backwards": (
        """g (float[2] start, float[2, T] a, float[T, 2] b)
            => (float[2] end, float[2, T] all, float[T, 2] back) {
          end, all, back = Scan(start, a, b) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
              scan_input_directions = [0, 1], scan_output_axes = [1, 0],
              scan_output_directions = [0, 1],
              body = s (float[2] h, float[2] u, float[2] v)
                  => (float[2] next, float[2] o, float[2] p) {
                p = Mul(h, u)
                next = Add(p, v)
                o = Sub(next, start)
              }>
        }""",
        [(floats(2), floats(2, steps), floats(steps, 2)) for steps in [1, 5]],
    ),
    "functions with defaults, omitted inputs and subgraphs": (
        f"""g (bool a, float[N] x) => (float[N] y, float[N] z) <float top = {{0.25}}> {{
          y = local.Outer<slope = 0.5>(a, x)
          z = local.Inner(x, top)
        }}
        {FUNCTION} Outer <slope> (flag, x) => (y) {{
          y = If(flag) <then_branch = t () => (float[] p) {{
                          p = local.Inner<leak: float = @slope>(x) }},
                        else_branch = e () => (float[] q) {{ q = Abs(x) }}>
        }}
        {FUNCTION} Inner <leak: float = 0.75> (x, most) => (y) {{
          z = LeakyRelu<alpha: float = @leak>(x)
          y = Clip(z, , most)
        }}""",
        [(np.array(a), floats(9)) for a in [False, True]],
    ),
}


def save(text, folder):
    model = onnx.parser.parse_model(HEAD + text)
    onnx.save(model, folder / "model.onnx")
    return model, folder / "model.onnx"


@pytest.mark.parametrize("name", MODELS)
def test_matches_onnxruntime(strop, tmp_path, name):
    text, trials = MODELS[name]
    model, path = save(text, tmp_path)
    strop.succeeds("convert", path, "-o", tmp_path / "model.strop")
    for inputs in trials:
        expected = oracle(
            model, {port.name: x for port, x in zip(model.graph.input, inputs, strict=True)}
        )
        assert_same(strop.run_model(path, inputs, "--no-optimize"), expected)
        assert_same(strop.run_model(tmp_path / "model.strop", inputs), expected)


def test_a_branch_that_does_not_suit_the_shapes_fails_only_when_taken(strop, tmp_path):
    _, path = save(
        """g (bool a, float[2, 3] x) => (float[] y) <int64[1] axis = {0}> {
          y = If(a) <then_branch = t () => (float[] p) { p = Squeeze(x, axis) },
                     else_branch = e () => (float[] q) { q = Neg(x) }>
        }""",
        tmp_path,
    )
    assert_same(strop.run_model(path, [np.array(False), floats(2, 3)]), [-floats(2, 3)])
    with pytest.raises(AssertionError, match=r"status 1: .*\(Squeeze\): axis 0"):
        strop.run_model(path, [np.array(True), floats(2, 3)])


def test_a_subgraph_may_read_a_value_that_the_file_defines_later(strop, tmp_path):
    _, path = save(
        """g (bool a, float[3] x) => (float[3] y) {
          y = If(a) <then_branch = t () => (float[3] later) {},
                     else_branch = e () => (float[3] x) {}>
          later = Neg(x)
        }""",
        tmp_path,
    )
    assert_same(strop.run_model(path, [np.array(True), floats(3)]), [-floats(3)])


def test_an_initializer_that_is_listed_as_an_input_cannot_be_fed(strop, tmp_path):
    text = "g (float[1] x, float[1] w) => (float[1] y) <float[1] w = {2}> { y = Mul(x, w) }"
    _, path = save(text, tmp_path)
    assert_same(strop.run_model(path, [floats(1)]), [floats(1) * 2])
    file = tmp_path / "x.npy"
    np.save(file, floats(1))
    for extra in [[file], ["--input", f"w={file}"]]:
        done = strop("run", path, file, *extra)
        assert done.returncode in (1, 2)
        assert "input" in done.stderr


CALL = "g (float[1] x) => (float[1] y) { y = local.F0(x) }"
DOUBLING = "".join(
    f"{FUNCTION} F{i} (x) => (y) {{ z = local.F{i + 1}(x) y = local.F{i + 1}(z) }}"
    for i in range(30)
)
REFUSED = {
    "nest more than 32 deep": f"{CALL} {FUNCTION} F0 (x) => (y) {{ y = local.F0(x) }}",
    "expand to more than": f"{CALL} {DOUBLING} {FUNCTION} F30 (x) => (x) {{}}",
    "nothing defines the value 'secret'": "g (float[1] secret) => (float[1] y)"
    "{ y = local.F0(secret) }"
    f"{FUNCTION} F0 (x) => (y) {{ y = Neg(secret) }}",
    "a cycle through 'y'": """g (bool a) => (bool y) {
      y = If(a) <then_branch = t () => (bool y) {}, else_branch = e () => (bool a) {}> }""",
    "the graph 'else_branch' is missing": """g (bool a) => (bool y) {
      y = If(a) <then_branch = t () => (bool a) {}> }""",
    "differ in length": """g (float[2] a, float[3] b) => (float[] y) {
      y = Scan(a, b) <num_scan_inputs = 2, body = s (float u, float v) => (float u) {}> }""",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusal_gives_the_cause(strop, tmp_path, cause):
    assert cause in strop.fails("inspect", save(REFUSED[cause], tmp_path)[1])

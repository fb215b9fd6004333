"""Sequences inside a graph, beside ONNX Runtime."""

import math
import os

import numpy as np
import onnx
import onnx.parser
import pytest

from tests.conformance.onnx_models import assert_same, floats, i64, open_oracle

HEAD = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>'
CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 last = {-1},
                int64[1] axis0 = {0}, int64[1] axis1 = {1}, bool yes = {1}>"""


def scalar(number):
    return np.array(number, np.int64)


def parse(inputs, outputs, nodes, functions=""):
    model = onnx.parser.parse_model(
        f"{HEAD} g ({inputs}) => (float[] y) {CONSTANTS} {{ {nodes} }} {functions}"
    )
    del model.graph.output[:]
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, outputs.split()))
    return model


def loop(carried, nodes, trips="n"):
    """A Loop over `i` that carries one sequence, from `before` to `after`."""
    return f"""Loop({trips}, yes, {carried}) <body = b (int64 i, bool c, seq(float[]) before)
                                                    => (bool d, seq(float[]) after) {{
                 d = Identity(c) {nodes} }}>"""


def repeat_interleave(axis, shape):
    """As PyTorch exports it with a tensor of repeats."""
    return parse(
        f"float[{shape}] x, int64[N] repeats",
        "y",
        f"""count = Shape(repeats)
        ones = ConstantOfShape<value = int64[1] {{1}}>(count)
        numbers = SplitToSequence(repeats, ones)
        rows = SplitToSequence<axis = {axis}>(x, ones)
        none = SequenceEmpty()
        parts = {
            loop(
                "none",
                f'''
          number = SequenceAt(numbers, i)
          row = SequenceAt(rows, i)
          shape = Concat<axis = 0>({"number, axis1" if axis == 0 else "axis1, number"})
          part = Expand(row, shape)
          after = SequenceInsert(before, part)''',
                trips="count",
            )
        }
        y = ConcatFromSequence<axis = {axis}>(parts)""",
    )


ROW = "row = Gather(x, i)"
APPEND_IF_POSITIVE = """total = ReduceSum<keepdims = 0>(row)
  limit = CastLike(zero, total)
  positive = Greater(total, limit)
  after = If(positive) <
    then_branch = t () => (seq(float[]) longer) { longer = SequenceInsert(before, row) },
    else_branch = e () => (seq(float[]) same) { same = Identity(before) }>"""


def appending(body, join="<axis = 0>"):
    return parse(
        "float[N, 3] x, int64 n",
        "y length",
        f"""first = Gather(x, zero)
        start = SequenceConstruct(first)
        list = {loop("start", body)}
        y = ConcatFromSequence{join}(list)
        length = SequenceLength(list)""",
    )


# Loops that only append.
APPENDING = {
    "always": appending(f"{ROW} after = SequenceInsert(before, row)", "<axis = -1, new_axis = 1>"),
    "twice": appending(
        f"""{ROW} more = SequenceInsert(before, row)
        less = Neg(row)
        after = SequenceInsert(more, less)"""
    ),
    "sometimes": appending(f"{ROW} {APPEND_IF_POSITIVE}"),
    "in an inner loop": appending(
        f"""{ROW} after = Loop(two, yes, before) <body = b (int64 j, bool e, seq(float[]) old)
                                                         => (bool f, seq(float[]) new) {{
          f = Identity(e)
          factor = CastLike(j, row)
          scaled = Mul(row, factor)
          new = SequenceInsert(old, scaled) }}>"""
    ),
}
TRIPS = [(floats(6, 3), scalar(n)) for n in [0, 1, 6]]
REPEATS = [i64(2, 0, 1, 3), i64(0), i64(1), i64(0, 0, 5)]

# Each model, and the inputs to try.
MODELS = {
    "repeat_interleave of rows": (
        repeat_interleave(0, "N, 3"),
        [(floats(len(r), 3), r) for r in REPEATS],
    ),
    "repeat_interleave of columns": (
        repeat_interleave(1, "M, N"),
        [(floats(2, len(r)), r) for r in REPEATS],
    ),
    **{f"appending {name}": (model, TRIPS) for name, model in APPENDING.items()},
    "reading the last while appending": (
        appending(
            f"""{ROW} previous = SequenceAt(before, last)
            sum = Add(previous, row)
            after = SequenceInsert(before, sum)"""
        ),
        TRIPS,
    ),
    "prepending": (appending(f"{ROW} after = SequenceInsert(before, row, zero)"), TRIPS),
    "replacing the last by one of another size": (
        appending(
            f"""{ROW} previous = SequenceAt(before, last)
            longer = Concat<axis = 0>(row, previous)
            rest = SequenceErase(before)
            more = SequenceInsert(rest, row)
            after = SequenceInsert(more, longer)"""
        ),
        TRIPS,
    ),
    "two sequences that swap": (
        parse(
            "float[N, 3] x, int64 n",
            "y z total",
            f"""a = SplitToSequence<keepdims = 0>(x)
            first = Gather(x, zero)
            b = SequenceConstruct(first)
            p, total, q = Loop(n, yes, a, zero, b) <body = b (
                int64 i, bool c, seq(float[]) u, int64 sum, seq(float[]) v)
                => (bool d, seq(float[]) s, int64 more, seq(float[]) t) {{
              d = Identity(c) {ROW}
              more = Add(sum, i)
              s = SequenceInsert(v, row)
              t = Identity(u) }}>
            y = ConcatFromSequence<axis = 0, new_axis = 1>(p)
            z = ConcatFromSequence<axis = 0>(q)""",
        ),
        TRIPS,
    ),
    "a sequence beside a stacked output, and one that nothing reads": (
        parse(
            "float[N, 3] x, int64 n",
            "y rows",
            f"""a = SequenceConstruct(x)
            unread, list, rows = Loop(n, yes, a, a) <body = b (
                int64 i, bool c, seq(float[]) u, seq(float[]) v)
                => (bool d, seq(float[]) s, seq(float[]) t, float[3] row) {{
              d = Identity(c) {ROW}
              wide = Unsqueeze(row, axis0)
              s = SequenceInsert(u, x)
              t = SequenceInsert(v, wide) }}>
            y = ConcatFromSequence<axis = 0>(list)""",
        ),
        TRIPS,
    ),
    "branches that make lists of other lengths and ranks": (
        parse(
            "bool a, float[N, 3] x, int64 at",
            "y length",
            """list = If(a) <
              then_branch = t () => (seq(float[]) p) { p = SplitToSequence<axis = 1>(x, two) },
              else_branch = e () => (seq(float[]) q) {
                sum = ReduceSum<keepdims = 0>(x)
                deep = Unsqueeze(x, axis1)
                q = SequenceConstruct(sum, deep, x) }>
            y = SequenceAt(list, at)
            length = SequenceLength(list)""",
        ),
        [(np.array(a), floats(2, 3), scalar(at)) for a in [False, True] for at in [0, 1, -1]],
    ),
    "an empty sequence, read only in a branch that is not taken": (
        parse(
            "bool a, float[N] x",
            "y",
            """none = SequenceEmpty()
            y = If(a) <then_branch = t () => (float[] p) { p = SequenceAt(none, zero) },
                       else_branch = e () => (float[] q) { q = Neg(x) }>""",
        ),
        [(np.array(False), floats(3))],
    ),
    "SequenceMap": (
        parse(
            "float[N, 3] x, int64[K] sizes, float[3] bias",
            "y z",
            """a = SplitToSequence(x, sizes)
            b = SplitToSequence<keepdims = 0>(sizes)
            sums, counts = SequenceMap(a, bias, b) <body = b (float[M, 3] p, float[3] q, int64 r)
                                                          => (float[M, 3] sum, int64 twice) {
              sum = Add(p, q)
              twice = Mul(r, two) }>
            y = ConcatFromSequence<axis = 0>(sums)
            z = ConcatFromSequence<axis = 0, new_axis = 1>(counts)""",
        ),
        [(floats(int(r.sum()), 3), r, floats(3)) for r in [i64(2, 1, 3), i64(1)]],
    ),
    "through a function": (
        parse(
            "float[N, 3] x",
            "y",
            """a = SplitToSequence<axis = 1>(x)
            b = local.Pop(a)
            y = ConcatFromSequence<axis = 0>(b)""",
            '<domain: "local", opset_import: ["" : 18]> Pop (s) => (t) { t = SequenceErase(s) }',
        ),
        [(floats(2, 3),)],
    ),
    "unbind by a scalar split, which ONNX Runtime lets drop the axis": (
        parse(
            "float[N, 3] x",
            "y",
            "rows = SplitToSequence<keepdims = 0>(x, one) y = SequenceAt(rows, last)",
        ),
        [(floats(2, 3),)],
    ),
    "hundreds of insertions": (
        parse(
            "float[N] x",
            "y",
            "s0 = SequenceEmpty() x0 = Identity(x) "
            + " ".join(
                f"x{i + 1} = Sin(x{i}) s{i + 1} = SequenceInsert(s{i}, x{i})" for i in range(300)
            )
            + " y = ConcatFromSequence<axis = 1, new_axis = 1>(s300)",
        ),
        [(floats(2),)],
    ),
}


def compare(strop, folder, model, trials, *flags):
    """With the optimizer through a .strop file, and without it."""
    source, converted = folder / "model.onnx", folder / "model.strop"
    onnx.save(model, source)
    strop.succeeds("convert", source, "-o", converted)
    peer = open_oracle(model)
    for inputs in trials:
        expected = peer.run(
            None, {x.name: a for x, a in zip(model.graph.input, inputs, strict=True)}
        )
        assert_same(strop.run_model(converted, inputs, *flags), expected)
        assert_same(strop.run_model(source, inputs, "--no-optimize", *flags), expected)


@pytest.mark.parametrize("name", MODELS)
def test_matches_onnxruntime(strop, tmp_path, name):
    compare(strop, tmp_path, *MODELS[name])


class RandomProgram:
    """Splits a tensor, edits the sequence, and reads it. Each number is a constant or an input."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.nodes, self.ports, self.feeds = [], [], []
        x = floats(*random.integers(1, 6, random.integers(1, 4)).tolist())
        declared = [x.shape, ["A", "B", "C"][: x.ndim], []][random.integers(3)]
        self.ports.append(f"float[{', '.join(map(str, declared))}] x")
        self.feeds.append(x)
        axis = random.integers(-x.ndim, x.ndim)
        length = x.shape[axis]

        kind = random.choice(["rows", "unbind", "even", "sizes"])
        split = ""
        if kind == "even":
            size = random.integers(1, length + 2)
            split, length = f", {self.operand(size)}", math.ceil(length / size)
        elif kind == "sizes":
            cuts = np.sort(random.integers(0, length + 1, random.integers(4)))
            sizes = np.diff([0, *cuts, length])
            split, length = f", {self.operand(sizes)}", len(sizes)
        keeps = int(kind != "unbind")
        sequence = self.add(f"SplitToSequence<axis = {axis}, keepdims = {keeps}>(x{split})")

        for _ in range(random.integers(4)):
            if length > 1 and random.random() < 0.4:
                sequence = self.add(f"SequenceErase({sequence}{self.place(length, length)})")
                length -= 1
            else:
                tensor = self.add(f"Cos({self.read(sequence, length)})")
                place = self.place(length, length + 1)
                sequence = self.add(f"SequenceInsert({sequence}, {tensor}{place})")
                length += 1
        join = f"axis = {axis}"
        rank = x.ndim - 1 + keeps
        if kind == "rows" and random.random() < 0.5:
            join = f"axis = {random.integers(-rank, rank)}"
        elif kind in ["rows", "unbind"]:
            join = f"axis = {random.integers(-rank - 1, rank + 1)}, new_axis = 1"
        self.outputs = [
            self.add(f"ConcatFromSequence<{join}>({sequence})"),
            self.add(f"SequenceLength({sequence})"),
            self.read(sequence, length),
        ]

    def add(self, node):
        self.nodes.append(f"v{len(self.nodes)} = {node}")
        return f"v{len(self.nodes) - 1}"

    def operand(self, numbers):
        value = np.array(numbers, self.random.choice([np.int32, np.int64]))
        shape = f"[{len(value)}]" if value.ndim else ""
        if self.random.random() < 0.5:
            listed = ", ".join(map(str, value.flat))
            return self.add(f"Constant<value = {value.dtype}{shape} {{{listed}}}>()")
        if value.ndim and self.random.random() < 0.5:
            shape = "[K]"
        self.ports.append(f"{value.dtype}{shape} in{len(self.feeds)}")
        self.feeds.append(value)
        return f"in{len(self.feeds) - 1}"

    def place(self, length, end):
        is_omitted = self.random.random() < 0.3
        return "" if is_omitted else f", {self.operand(self.random.integers(-length, end))}"

    def read(self, sequence, length):
        position = self.operand(self.random.integers(-length, length))
        return self.add(f"SequenceAt({sequence}, {position})")

    def model(self):
        return parse(", ".join(self.ports), " ".join(self.outputs), "\n".join(self.nodes))


@pytest.mark.parametrize("seed", range(int(os.environ.get("STROP_RANDOM_GRAPHS", 30))))
def test_random_programs(strop, tmp_path, seed):
    program = RandomProgram(seed)
    compare(strop, tmp_path, program.model(), [program.feeds])


def planned_nodes(strop, folder, model, inputs):
    onnx.save(model, folder / "model.onnx")
    files = [folder / f"input_{i}.npy" for i in range(len(inputs))]
    for file, value in zip(files, inputs, strict=True):
        np.save(file, value)
    return strop.json("inspect", folder / "model.onnx", *files)["nodes"]


def test_known_positions_leave_only_the_split(strop, tmp_path):
    model = parse(
        "float[N, 6] x",
        "y",
        """parts = SplitToSequence<axis = 1>(x, two)
        a = SequenceAt(parts, zero) b = SequenceAt(parts, last) y = Mul(a, b)""",
    )
    nodes = planned_nodes(strop, tmp_path, model, [floats(4, 6)])
    assert [node["op"] for node in nodes] == ["Split", "Mul"]


@pytest.mark.parametrize("name", APPENDING)
def test_a_loop_that_appends_carries_nothing(strop, tmp_path, name):
    """So no iteration copies what the earlier ones made."""
    onnx.save(APPENDING[name], tmp_path / "model.onnx")
    strop.succeeds("convert", tmp_path / "model.onnx", "-o", tmp_path / "model.strop")
    strop.succeeds("inspect", tmp_path / "model.strop", "--dump-graphs", tmp_path / "graphs")
    graph = (tmp_path / "graphs/00_input.txt").read_text()
    loops = [line for line in graph.splitlines() if " Loop(" in line]
    assert loops
    assert all("carried=0" in line for line in loops)


def test_joining_no_tensors_gives_an_empty_one(strop, tmp_path):
    """As in PyTorch. ONNX Runtime fails."""
    onnx.save(repeat_interleave(0, "N, 3"), tmp_path / "model.onnx")
    (y,) = strop.run_model(tmp_path / "model.onnx", [floats(0, 3), i64()])
    assert y.shape[0] == 0


ROWS = "s = SplitToSequence(x)"
JOIN = "y = ConcatFromSequence<axis = 0>(t)"
RAGGED = "s = SplitToSequence(x, k)"
# The nodes, the second input, and the words of the message. x is 3 by 2.
FAULTS = [
    (f"{ROWS} y = SequenceAt(s, k)", scalar(3), "SequenceAt"),
    (f"{ROWS} y = SequenceAt(s, k)", scalar(-4), "SequenceAt"),
    ("s = SequenceConstruct(x, x) y = SequenceAt(s, k)", scalar(2), "SequenceAt"),
    (f"{ROWS} t = SequenceInsert(s, x, k) {JOIN}", scalar(4), "SequenceInsert"),
    (f"{ROWS} t = SequenceInsert(s, x, k) {JOIN}", scalar(-4), "SequenceInsert"),
    (f"{ROWS} t = SequenceErase(s, k) {JOIN}", scalar(3), "SequenceErase"),
    (f"{RAGGED} y = SequenceAt(s, zero)", scalar(0), "SplitToSequence"),
    (f"{RAGGED} y = SequenceAt(s, zero)", scalar(-1), "SplitToSequence"),
    (f"{RAGGED} y = SequenceAt(s, zero)", i64(1, 1), "SplitToSequence"),
    (f"{RAGGED} y = SequenceAt(s, zero)", i64(4, -1), "SplitToSequence"),
    (f"{RAGGED} y = ConcatFromSequence<axis = 1>(s)", i64(1, 2), "ConcatFromSequence"),
    (f"{RAGGED} y = ConcatFromSequence<axis = 0, new_axis = 1>(s)", i64(1, 2), "ConcatFrom"),
    (
        "v = ReduceSum<keepdims = 0>(x, axis1) s = SplitToSequence(v, k) "
        "t = SequenceErase(s, one) y = ConcatFromSequence<axis = 0, new_axis = 1>(t)",
        i64(0, 1, 2),
        "ConcatFromSequence",
    ),
    (f"{ROWS} y = ConcatFromSequence<axis = 2>(s)", scalar(0), "axis 2"),
    (f"{ROWS} t = SequenceInsert(s, k) {JOIN}", scalar(0), "float32 cannot hold int64"),
    (f"{ROWS} y = Relu(s)", scalar(0), "input 0 is a sequence"),
    ("y = SequenceAt(x, k)", scalar(0), "input 0 is not a sequence"),
    ("y = SplitToSequence(x)", scalar(0), "output 'y' is a sequence; only dense tensors"),
]


@pytest.mark.parametrize(("nodes", "k", "words"), FAULTS)
def test_faults_are_reported(strop, tmp_path, nodes, k, words):
    model = parse(f"float[N, 2] x, int64{'[K]' if k.ndim else ''} k", "y", nodes)
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(AssertionError, match=f"exit status 1: .*{words}"):
        strop.run_model(tmp_path / "model.onnx", [floats(3, 2), k])

"""Strop against LiteRT, on the loops and tensor lists of Keras's recurrent layers."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

from tests.conformance.tflite_cases.case import floats
from tests.conformance.tflite_cases.programs import COUNT, apply, number
from tests.conformance.tflite_models import Model, Scale, assert_same, options, run_litert

ROWS, BATCH, WIDTH = 5, 2, 3
STEPS = 3


@dataclass
class Recurrence:
    """A WHILE that copies rows of one list to another, spelled in one of the converter's ways."""

    vectors: str = "RESHAPE"
    trailing: str = "open"
    read: str = "GATHER"
    write: str = "CONCATENATION"
    dtype: type = np.float32
    dynamic: bool = False
    row_step: float = 0.5
    rows: int = ROWS
    # None makes it the model's last input.
    start: int | None = 0
    stride: int = 1
    # In place of the counter, for the write.
    index: int | None = None
    # Each of these makes it something other than the write of a row.
    gap: int = 1
    head_begin: int = 0
    tail_of_source: bool = False

    def scale(self, step=0.5):
        return None if self.dtype is np.float32 else Scale(step, 0 if self.dtype is np.int16 else 3)

    def move(self, body, op, inputs, settings=None, step=0.5):
        return body.add(op, inputs, settings, [self.dtype], [self.scale(step)])[0]

    def vector(self, body, first, rest):
        """`rest` is two numbers, or a tensor of two."""
        if self.vectors == "PACK":
            parts = [first, *(number(body, each) for each in rest)]
            return body.add("PACK", parts, options("Pack", valuesCount=3), [np.int32])[0]
        second = number(body, [1] if self.vectors == "RESHAPE" else 0)
        first = apply(body, self.vectors, first, second, dtype=np.int32)
        rest = rest if isinstance(rest, int) else number(body, rest)
        return body.add("CONCATENATION", [first, rest], options("Concatenation"), [np.int32])[0]

    def whole_sizes(self, body, items):
        integer = partial(apply, body, dtype=np.int32)
        if self.trailing == "SHAPE":
            (shape,) = body.add("SHAPE", [items], options("Shape", outType=2), [np.int32])
            return integer("SLICE", shape, number(body, [1]), number(body, [2]))
        if self.trailing == "FILL":
            rank = integer("SUB", integer("RANK", items), number(body, 1))
            return integer("FILL", integer("EXPAND_DIMS", rank, number(body, 0)), number(body, -1))
        return [BATCH, WIDTH] if self.trailing == "literal" else [-1, -1]

    def cut(self, body, items, begin, size, step=0.5):
        begins = self.vector(body, begin, [0, 0])
        sizes = self.vector(body, size, self.whole_sizes(body, items))
        return self.move(body, "SLICE", [items, begins, sizes], step=step)

    def written(self, body, i, items, source):
        if self.read == "SLICE":
            row = self.cut(body, source, i, number(body, 1), self.row_step)
        else:
            row = self.move(body, "GATHER", [source, i], options("Gather"), self.row_step)
            row = self.move(body, "EXPAND_DIMS", [row, number(body, 0)], step=self.row_step)
        if self.index is not None:
            i = number(body, self.index)
        if self.write == "DYNAMIC_UPDATE_SLICE":
            return self.move(body, self.write, [items, row, self.vector(body, i, [0, 0])])
        head = self.cut(body, items, number(body, self.head_begin), i)
        after = apply(body, "ADD", i, number(body, self.gap), dtype=np.int32)
        tail = self.cut(body, source if self.tail_of_source else items, after, number(body, -1))
        return self.move(body, self.write, [head, row, tail], options("Concatenation"))

    def save(self, path):
        """Returns the two lists to run it on."""
        lists = [
            floats(rows, BATCH, WIDTH, low=0, high=100).astype(self.dtype)
            for rows in (self.rows, ROWS)
        ]
        model = Model()
        test, body = Model(beside=model), Model(beside=model)
        for each in (model, test, body):
            each.input(lists[0], self.dynamic, self.scale())
            each.input(lists[1], self.dynamic, self.scale(self.row_step))
        for each in (test, body):
            items, source, i, done = 0, 1, each.input(COUNT), each.input(COUNT)
        test.graph.outputs = [apply(test, "LESS", done, number(test, STEPS), dtype=bool)]
        body.graph.outputs = [
            self.written(body, i, items, source),
            source,
            apply(body, "ADD", i, number(body, self.stride), dtype=np.int32),
            apply(body, "ADD", done, number(body, 1), dtype=np.int32),
        ]
        start = model.input(COUNT) if self.start is None else number(model, self.start)
        results = model.add(
            "WHILE",
            [items, source, start, number(model, 0)],
            options("While", condSubgraphIndex=test.number, bodySubgraphIndex=body.number),
            [self.dtype, self.dtype, np.int32, np.int32],
            [self.scale(), self.scale(self.row_step)],
        )
        model.save(path, results[:1])
        return lists


def operators_run(strop, tmp_path, recurrence):
    """Also compares the result with LiteRT's."""
    path = tmp_path / "model.tflite"
    feeds = recurrence.save(path)
    assert_same(strop.run_model(path, feeds), run_litert(path, feeds))
    files = [tmp_path / f"input_{i}.npy" for i in range(len(feeds))]
    for file, feed in zip(files, feeds, strict=True):
        np.save(file, feed)
    return {node["op"] for node in strop.json("inspect", path, *files)["nodes"]}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"vectors": "PACK", "trailing": "literal", "read": "SLICE"},
        {"vectors": "EXPAND_DIMS", "trailing": "FILL"},
        {"trailing": "SHAPE", "read": "SLICE"},
        {"trailing": "SHAPE", "read": "SLICE", "dynamic": True},
        {"dynamic": True},
        {"dtype": np.int8},
        {"dtype": np.int16},
        {"dtype": np.uint8, "row_step": 1.0},
        {"start": ROWS - STEPS},
        {"start": ROWS - 1, "stride": -1, "read": "SLICE"},
        {"index": 2},
        {"write": "DYNAMIC_UPDATE_SLICE"},
        {"write": "DYNAMIC_UPDATE_SLICE", "rows": 2},
    ],
    ids=str,
)
def test_a_row_is_written_by_one_scatter(strop, tmp_path, settings):
    operators = operators_run(strop, tmp_path, Recurrence(**settings))
    assert "ScatterND" in operators
    assert not operators & {"Concat", "Slice"}
    assert ("Where" in operators) == ("stride" in settings)


def test_a_list_of_one_row_is_replaced(strop, tmp_path):
    operators = operators_run(strop, tmp_path, Recurrence(rows=1, index=0))
    assert not operators & {"Concat", "Slice", "ScatterND"}


@pytest.mark.parametrize(
    "settings", [{"gap": 0}, {"gap": 2, "rows": 9}, {"head_begin": 1}, {"tail_of_source": True}]
)
def test_other_joins_of_slices_stay(strop, tmp_path, settings):
    assert "ScatterND" not in operators_run(strop, tmp_path, Recurrence(**settings))


@pytest.mark.parametrize(
    ("settings", "start", "message"),
    [
        ({"rows": 2}, None, "the row must be in the list"),
        ({"rows": 0, "dynamic": True}, None, "the row must be in the list"),
        ({"start": -1}, None, "the row must be in the list"),
        ({"start": 1, "stride": -1}, None, "the row must be in the list"),
        ({"start": None}, -2, "the row must be in the list"),
        ({"start": None, "read": "SLICE", "index": 0}, -1, "SLICE must fit in its input"),
        ({"start": None, "read": "SLICE", "index": 0}, ROWS, "SLICE must fit in its input"),
    ],
)
def test_an_index_outside_the_list_is_an_error(strop, tmp_path, settings, start, message):
    path = tmp_path / "model.tflite"
    feeds = Recurrence(**settings).save(path)
    if start is not None:
        feeds.append(np.array(start, np.int32))
    with pytest.raises(AssertionError, match=f"{message}.*out of range"):
        strop.run_model(path, feeds)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("shape", [(2, 4, 3), (1, 1, 3), (5, 1, 3), (1, 4, 2), (5, 4, 3)])
def test_an_update_is_moved_until_it_fits(strop, tmp_path, shape, dynamic):
    model, x, update = Model(), floats(5, 4, 3), floats(*shape)
    inputs = model.input(x, dynamic), model.input(update, dynamic), model.input(COUNT.repeat(3))
    path = model.save(tmp_path / "model.tflite", model.add("DYNAMIC_UPDATE_SLICE", inputs))
    for corner in ([1, 2, 1], [-1, -1, -1], [9, 9, 9]):
        feeds = [x, update, np.array(corner, np.int32)]
        assert_same(strop.run_model(path, feeds), run_litert(path, feeds))

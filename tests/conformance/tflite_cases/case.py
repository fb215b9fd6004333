"""A TFLite model of one operator, and the makings of its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tests.conformance.tflite_models import OMITTED, Array, Model, Options, Scale

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
CLAMPS = (NONE, RELU, RELU_N1_TO_1, RELU6)
INT32_CODE, INT64_CODE = 2, 4

random = np.random.default_rng(7)


@dataclass
class Fed:
    """An input of the model. A bare array is one too."""

    value: Array
    scale: Scale | None = None


@dataclass
class Fixed:
    """An input that is always a constant."""

    value: Array
    scale: Scale | None = None
    # The file holds two int8 values to a byte.
    int4: bool = False


@dataclass
class Listed:
    """Sizes, axes or the like: a constant in one model, and an input in another."""

    value: Array


@dataclass
class State:
    """A tensor that the operator changes in place."""

    shape: Sequence[int]
    dtype: DTypeLike = np.float32
    scale: Scale | None = None


Input = Array | Fed | Fixed | Listed | State | None


@dataclass
class Case:
    op: str
    inputs: Sequence[Input]
    settings: Options | bytes | None = None
    # By default, one output of the type of the first input that is data.
    types: Sequence[DTypeLike] = ()
    # False where LiteRT's reference kernel is missing or wrong.
    reference: bool = True
    # Of the first outputs.
    scales: Sequence[Scale] = ()
    intermediates: Sequence[Scale] = ()
    # See assert_same.
    slack: ArrayLike = 0

    def __str__(self) -> str:
        kinds = {x.value.dtype.name for x in self.inputs if isinstance(x, Fed | Fixed) and x.scale}
        return "-".join([self.op, *sorted(kinds), ""])

    @property
    def has_state(self) -> bool:
        return any(isinstance(item, State) for item in self.inputs)

    def write(self, path: Path, dynamic: bool = False) -> list[Array]:
        """With `dynamic`, dimensions are dynamic and lists are fed. Returns the inputs to feed."""
        model, indices, feeds = Model(), [], []
        items = [Fed(x) if isinstance(x, np.ndarray) else x for x in self.inputs]
        for item in items:
            match item:
                case None:
                    indices.append(OMITTED)
                case State(shape, dtype, scale):
                    indices.append(model.tensor(dtype, shape, scale, isVariable=True))
                case Fixed(value, scale, int4):
                    indices.append(model.constant(value, scale, int4))
                case Listed(value) if not dynamic:
                    indices.append(model.constant(value))
                case Listed(value):
                    feeds.append(value)
                    indices.append(model.input(value))
                case Fed(value, scale):
                    feeds.append(value)
                    indices.append(model.input(value, dynamic, scale))
        types = self.types or [next(x.value.dtype for x in items if isinstance(x, Fed))]
        outputs = model.add(self.op, indices, self.settings, types, self.scales)
        model.graph.operators[-1].intermediates = [
            model.tensor(np.int16, [0], scale) for scale in self.intermediates
        ]
        model.save(path, outputs)
        return feeds


def floats(*shape: int, low: float = -3, high: float = 3) -> Array:
    return np.asarray(random.uniform(low, high, shape), np.float32)


def ints(*shape: int, low: int = -9, high: int = 9, dtype: DTypeLike = np.int32) -> Array:
    return np.asarray(random.integers(low, high, shape, endpoint=True), dtype)


def bools(*shape: int) -> Array:
    return ints(*shape, low=0, high=1, dtype=bool)


def weights(*shape: int) -> Fixed:
    return Fixed(floats(*shape, low=-1, high=1))


def fixed(value: ArrayLike, dtype: DTypeLike = np.int32) -> Fixed:
    return Fixed(np.array(value, dtype))


def listed(value: ArrayLike, dtype: DTypeLike = np.int32) -> Listed:
    return Listed(np.array(value, dtype))


def fed_integers(*shape: int, dtype: type[np.integer], scale: Scale) -> Fed:
    """Over the type's whole range."""
    limits = np.iinfo(dtype)
    return Fed(ints(*shape, low=limits.min, high=limits.max, dtype=dtype), scale)


def symmetric_weights(
    *shape: int, axis: int | None = None, bits: int = 8, reach: float = 1
) -> Fixed:
    """Real numbers up to `reach`, with one scale or one for each index of `axis`."""
    most = 2 ** (bits - 1) - 1
    steps = floats(1 if axis is None else shape[axis], low=0.5, high=1) * reach / most
    stored = ints(*shape, low=-most, high=most, dtype=np.int16 if bits > 8 else np.int8)
    return Fixed(stored, Scale(steps, axis=axis or 0), int4=bits == 4)


def integer_bias(
    size: int, x: Scale | None, factors: Scale | None, dtype: DTypeLike = np.int32
) -> Fixed:
    """Real numbers up to 1, in steps of the product of two scales."""
    assert x and factors
    steps = np.multiply(x.steps, factors.steps, dtype=np.float32)
    return Fixed(np.rint(floats(size, low=-1, high=1) / steps).astype(dtype), Scale(steps))

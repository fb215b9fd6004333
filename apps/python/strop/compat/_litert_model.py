"""The model behind an Interpreter, and the values of its variables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strop import _native
from strop._errors import Error, InvalidError
from strop._model import Signature
from strop._ports import Port, dtype_of

Shape = tuple[int, ...]


class InterpreterError(InvalidError, RuntimeError):
    """LiteRT raises a ValueError for some failures and a RuntimeError for others. This is both."""


@contextmanager
def as_interpreter_errors(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except (Error, OSError) as error:
        raise InterpreterError(f"{prefix}{error}") from error


def fits(port: Port, shape: Shape) -> bool:
    if port.shape is None:
        return True
    return len(shape) == len(port.shape) and all(
        declared == size or not isinstance(declared, int)
        for declared, size in zip(port.shape, shape, strict=True)
    )


def fixed_shape(port: Port) -> Shape | None:
    sizes = tuple(size for size in port.shape or () if isinstance(size, int))
    return sizes if sizes == port.shape else None


class ResizableModel:
    """A model that is loaded again when an input takes sizes that the file rules out.

    Its variables are kept here and passed to each run, so they outlast that, and can be reset one
    by one. Signatures go by their numbers.
    """

    def __init__(self, content: bytes, threads: int, backend: str) -> None:
        self._open = partial(_native.load_stateless, content, threads, backend)
        self._load({})
        session = self._signatures[0]._session
        self.sources = [session.source(i) for i in range(len(self._signatures))]
        self.names = [each.name for each in self._signatures]
        # Each signature's ports as the file declares them, without those of variables.
        self.inputs, self.outputs, self.suggested_shapes = [], [], []
        for number, (each, source) in enumerate(zip(self._signatures, self.sources, strict=True)):
            count = len(each.inputs) - len(source["variables_read"])
            self.inputs.append(each.inputs[:count])
            self.outputs.append(
                each.outputs[: len(each.outputs) - len(source["variables_written"])]
            )
            self.suggested_shapes.append(session.suggested_shapes(number)[:count])
        variables = session.variables()
        self._owners = [each["subgraph"] for each in variables]
        self._initial = [
            np.frombuffer(each["initial"], dtype_of(each)).reshape(each["shape"])
            for each in variables
        ]
        self._state = list(self._initial)

    def reset_variable_tensors(self, subgraph: int) -> None:
        for i, owner in enumerate(self._owners):
            if owner == subgraph:
                self._state[i] = self._initial[i]

    def reset_all_variable_tensors(self) -> None:
        """Resource variables stay, unless the model does not say which those are."""
        for i, owner in enumerate(self._owners):
            if owner is not None or self.sources[0]["subgraph"] is None:
                self._state[i] = self._initial[i]

    def output_shapes(self, number: int, shapes: Sequence[Shape]) -> list[Shape | None]:
        """An output's shape is None if only a run can tell it."""
        state = [self._state[i].shape for i in self.sources[number]["variables_read"]]
        with as_interpreter_errors():
            signature = self._signature_for(number, shapes)
            planned = signature._session.prepare(number, [*shapes, *state])
        return [
            fixed_shape(port) if shape is None else tuple(shape)
            for port, shape in zip(signature.outputs, planned, strict=True)
        ][: len(self.outputs[number])]

    def inferred_output_shapes(self, number: int, shapes: Sequence[Shape]) -> list[Shape | None]:
        """Slower than planning, which stops at a loop or a branch, but it sees past those."""
        inputs, count = self.inputs[number], len(self.outputs[number])
        if any(fixed_shape(port) is None for port in inputs):
            pinned = {port.name: shape for port, shape in zip(inputs, shapes, strict=True)}
            # Shapes are given by name, which inputs may share.
            with suppress(Error):
                outputs = Signature(self._open(False, pinned), number).outputs
                return [fixed_shape(port) for port in outputs[:count]]
        return [None] * count

    def run(self, number: int, arrays: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        source, count = self.sources[number], len(self.outputs[number])
        state = [self._state[i] for i in source["variables_read"]]
        with as_interpreter_errors():
            signature = self._signature_for(number, [array.shape for array in arrays])
            results = signature(*arrays, *state)
        for i, value in zip(source["variables_written"], results[count:], strict=True):
            self._state[i] = value
        return results[:count]

    def _load(self, replaced: dict[str, Shape]) -> None:
        session = self._open(True, replaced)
        self._signatures = [Signature(session, i) for i in range(len(session.signatures()))]
        self._replaced = replaced

    def _signature_for(self, number: int, shapes: Sequence[Shape]) -> Signature:
        if not all(map(fits, self._signatures[number].inputs, shapes)):
            replaced = dict(self._replaced)
            for port, shape in zip(self.inputs[number], shapes, strict=True):
                replaced.pop(port.name, None)
                if not fits(port, shape):
                    replaced[port.name] = shape
            self._load(replaced)
        return self._signatures[number]

"""Loading and calling models."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import index
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NoReturn

from strop import _native
from strop._arguments import arrange, check_target, dtype_named, listed, positions_by_name
from strop._errors import InvalidError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from strop._ports import Port
    from strop._state import State

FileName = str | os.PathLike[str]
Source = FileName | bytes | bytearray | memoryview
Shapes = Mapping[str, Sequence[int]]


class LazyPorts:
    """A signature's ports, less those of kept state. A call on fitting arrays never needs them."""

    def __init__(self, session: _native.Session, number: int) -> None:
        self._session = session
        self._number = number
        kept = dict(session.kept(number))
        self._hidden = set(kept.values()), set(kept)
        self.name, *outlines = session.outlines()[number]
        self.input_outlines, self.output_outlines = (
            [port for i, port in enumerate(ports) if i not in hidden]
            for ports, hidden in zip(outlines, self._hidden, strict=True)
        )

    @cached_property
    def inputs_and_outputs(self) -> list[tuple[Port, ...]]:
        from strop._ports import make_port

        return [
            tuple(make_port(port) for i, port in enumerate(ports) if i not in hidden)
            for ports, hidden in zip(
                self._session.signatures()[self._number][1:], self._hidden, strict=True
            )
        ]

    def arrange(self, args: Sequence[object], kwargs: Mapping[str, object]) -> list[NDArray[Any]]:
        return arrange(self.inputs_and_outputs[0], args, kwargs)


def parsed(report: str) -> dict[str, Any]:
    import json

    result: dict[str, Any] = json.loads(report)
    return result


class Signature(_native.Caller):
    """One way to call a model: with arrays by position or name, for a tuple of new arrays."""

    name: str

    def __init__(self, session: _native.Session, number: int) -> None:
        self._ports = ports = LazyPorts(session, number)
        self.name = ports.name
        self._output_positions = positions_by_name(ports.output_outlines)
        self._session = session
        self._number = number
        super().__init__(
            session,
            number,
            tuple(dtype_named(kind, repr(name)) for name, _, kind in ports.input_outlines),
            tuple(dtype_named(kind, repr(name)) for name, _, kind in ports.output_outlines),
            positions_by_name(ports.input_outlines),
            ports.arrange,
        )

    @cached_property
    def inputs(self) -> tuple[Port, ...]:
        return self._ports.inputs_and_outputs[0]

    @cached_property
    def outputs(self) -> tuple[Port, ...]:
        return self._ports.inputs_and_outputs[1]

    def run_into(
        self, outputs: Mapping[str, NDArray[Any]], /, *args: ArrayLike, **kwargs: ArrayLike
    ) -> tuple[NDArray[Any], ...]:
        """Calls the model, and writes the named outputs to the start of the given arrays.

        An array may be an input too, as a key-value cache is both past and present. The result has
        every output, and for a named one that array or, if its shape is another, a view of it.
        """
        targets: list[NDArray[Any] | None] = [None] * len(self.outputs)
        for name, array in outputs.items():
            if name not in self._output_positions:
                known = listed(port.name for port in self.outputs)
                raise InvalidError(f"there is no output {name!r}; the model's are {known}")
            position = self._output_positions[name]
            if targets[position] is not None:
                raise InvalidError(f"output {name!r} is given twice")
            targets[position] = check_target(array, self.outputs[position])
        return self._run_into(targets, args, kwargs)

    def profile(self, /, *args: ArrayLike, **kwargs: ArrayLike) -> dict[str, Any]:
        """Times each node on these inputs, and returns what `strop profile --json` prints.

        It takes a second or two, starts from fresh state, and leaves the model's state alone.
        """
        return parsed(self._profile(args, kwargs))

    def inspect(self, /, *args: ArrayLike, **kwargs: ArrayLike) -> dict[str, Any]:
        """Returns what `strop inspect --json` prints: ports, rewrites, and nodes as they will run.

        Give a call's inputs to choose their shapes, or none to have them made up. It leaves the
        model's state alone.
        """
        return parsed(self._inspect(args, kwargs))

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{port.name!r}: {port.dtype} {port.shape}" for port in ports)
            for ports in (self.inputs, self.outputs)
        )
        return f"<strop.{type(self).__name__} ({inputs}) -> ({outputs})>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a model cannot be pickled or copied: load it in the other process, or use clone()"
        )


class Model(Signature):
    """What `load` returns. Calling it calls its default signature.

    Any number of threads may call it, and they take turns. Clones run side by side.
    """

    def __init__(self, session: _native.Session) -> None:
        super().__init__(session, 0)

    @cached_property
    def metadata(self) -> Mapping[str, str]:
        return MappingProxyType(self._session.metadata())

    @cached_property
    def signatures(self) -> Mapping[str, Signature]:
        signatures = (Signature(self._session, i) for i in range(len(self._session.outlines())))
        return MappingProxyType({each.name: each for each in signatures})

    def clone(self) -> Model:
        """Returns a model that shares these weights, and starts with fresh state of its own."""
        return Model(self._session.clone())

    def with_state(self, pairs: Mapping[str, str]) -> Model:
        """Returns a clone that hands outputs to its next call's inputs, and has neither as ports.

        `pairs` maps the name of each such output to that of its input. The values start as zeros,
        with no rows along an axis that the model appends to. `state` reads and sets them.
        """
        from strop._state import keep_state

        session = self._session.clone()
        keep_state(session, pairs)
        return Model(session)

    @cached_property
    def state(self) -> State:
        """The values that `with_state` keeps, by input."""
        from strop._state import State

        return State(self._session)

    def reset(self) -> None:
        """Puts recurrent state back to what it was after loading, and kept state to its zeros."""
        self._session.reset_state()

    def release_memory(self) -> None:
        """Gives back working memory and plans, as after one large input. State is kept."""
        self._session.release_memory()


def c_text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise InvalidError(f"{what} must be a str, not {text!r}")
    if "\0" in text:
        raise InvalidError(f"{what} {text!r} holds a null character")
    return text


def c_integer(number: int, bits: int, what: str) -> int:
    if index(number).bit_length() >= bits:
        raise InvalidError(f"{what} is {number}, which is out of range")
    return index(number)


def encode_path(path: FileName) -> bytes:
    return os.fsencode(c_text(os.fsdecode(path), "the path"))


def open_session(
    source: Source,
    threads: int = 0,
    backend: str = "auto",
    optimize: bool = True,
    shapes: Shapes | None = None,
    precision: str = "auto",
    tuning_cache: FileName | None = None,
    memory_limit: int = 0,
    time_limit: float = 0,
    copy_file: bool | None = None,
    verify_weights: bool | None = None,
    keep_file: bool = False,
) -> _native.Session:
    if isinstance(source, bytes | bytearray | memoryview):
        # Python's bytes cannot change, so the model reads them in place.
        data, is_content = bytes(source), True
    else:
        data, is_content = encode_path(source), False
    pinned = [
        (c_text(name, "the input name"), [c_integer(n, 64, f"a size of {name!r}") for n in shape])
        for name, shape in (shapes or {}).items()
    ]
    threads, backend = c_integer(threads, 32, "threads"), c_text(backend, "the back end")
    precision = c_text(precision, "the precision")
    cache = b"" if tuning_cache is None else encode_path(tuning_cache)
    if c_integer(memory_limit, 64, "memory_limit") < 0:
        raise InvalidError(f"memory_limit is {memory_limit}, which is negative")
    copies, verifies = (None if on is None else bool(on) for on in (copy_file, verify_weights))
    safeguards = index(memory_limit), float(time_limit), copies, verifies, keep_file
    return _native.load(
        data, is_content, threads, backend, precision, bool(optimize), pinned, cache, *safeguards
    )


def load(
    source: Source,
    *,
    threads: int = 0,
    backend: str = "auto",
    precision: str = "auto",
    optimize: bool = True,
    shapes: Shapes | None = None,
    tuning_cache: FileName | None = None,
    memory_limit: int = 0,
    time_limit: float = 0,
    copy_file: bool | None = None,
    verify_weights: bool | None = None,
) -> Model:
    """Loads a .tflite, .onnx or .strop model from a path, or from the file's bytes.

    Args:
        threads: For one call. 0 is one for each fast core that the process may use.
        backend: "auto", "onednn", "eigen", "simd" or "reference". It is a preference.
        precision: "f32", "bf16" or "f16", for convolutions and matrix products on floats. "auto"
            uses bf16 only where the model has it. "f16" needs Armv8.2, and is f32 elsewhere.
        optimize: Whether to run the graph optimizer.
        shapes: Fixes the shapes of inputs, by name, so that more can be optimized.
        tuning_cache: A file that `strop tune` has filled, whose times then pick the kernels.
        memory_limit: The most bytes for the tensors of the model and its clones. 0 is all that the
            process may use.
        time_limit: The most seconds for one call. 0 is no limit.
        copy_file: True reads the file into memory. False maps it, and it must then be replaced
            only by renaming. None maps it only if it cannot be written.
        verify_weights: Whether to check a .strop file's weights against their checksums. None
            does unless the file is mapped.
    """
    settings = threads, backend, optimize, shapes, precision, tuning_cache
    safeguards = memory_limit, time_limit, copy_file, verify_weights
    return Model(open_session(source, *settings, *safeguards))

"""A model's inputs, outputs and metadata, as ONNX Runtime reports them."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from strop._model import Model
from strop._ports import Port
from strop.compat.onnxruntime._options import SessionOptions
from strop.compat.onnxruntime._values import tensor_type

Size = int | str | None

# ONNX Runtime's answer for a file that gives no version.
NO_VERSION = 2**63 - 1
# How a ZipMap's output is declared, and what its labels are then read as.
KEY_TYPES: dict[str, Callable[[str], int | str]] = {
    "seq(map(int64,tensor(float)))": int,
    "seq(map(string,tensor(float)))": str,
}


class Declared(TypedDict):
    """A port in strop_model_source."""

    type: str
    shape: list[Size] | None
    denotations: list[str]


UNDECLARED: Declared = {"type": "", "shape": None, "denotations": []}


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    _sizes: tuple[Size, ...]

    @property
    def shape(self) -> list[Size]:
        """A new list each time, since apps fill in its dynamic sizes."""
        return list(self._sizes)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    description: str
    _entries: tuple[tuple[str, str], ...]
    graph_name: str = ""
    graph_description: str = ""
    domain: str = ""
    version: int = NO_VERSION

    @property
    def custom_metadata_map(self) -> dict[str, str]:
        return dict(self._entries)


def metadata_of(model: Model, source: Mapping[str, Any] | None) -> ModelMetadata:
    if source is None:
        entries = dict(model.metadata)
        # Strop keeps the producer's name and version in one entry.
        producer = re.sub(r" \d.*", "", entries.pop("producer", ""))
        return ModelMetadata(producer, entries.get("description", ""), tuple(entries.items()))
    return ModelMetadata(
        source["producer_name"],
        source["description"],
        tuple(source["metadata"].items()),
        source["graph_name"],
        source["graph_description"],
        source["domain"],
        NO_VERSION if source["version"] is None else source["version"],
    )


def declared_sizes(port: Port, declared: Declared) -> Sequence[Size]:
    """As many as the port has axes, if that is known."""
    shape = declared["shape"] or []
    return (
        shape if port.shape is None or len(shape) == len(port.shape) else [None] * len(port.shape)
    )


class Description:
    def __init__(self, model: Model, options: SessionOptions) -> None:
        source = json.loads(model._session.source_json()).get("onnx")
        self.metadata = metadata_of(model, source)
        self.initializers: list[str] = source["initializers"] if source else []
        self._options = options
        # What each of Strop's names for the inputs' sizes is reported as.
        self._input_sizes: dict[Size, Size] = {None: None}
        inputs, outputs = (
            zip(ports, source[key] if source else [UNDECLARED] * len(ports), strict=True)
            for key, ports in (("inputs", model.inputs), ("outputs", model.outputs))
        )
        # The options fix an input's size, which the model itself then does not check.
        self.has_overrides = False
        self.inputs = [self._describe_input(*each) for each in inputs]
        # For each output of a ZipMap, by position.
        self.keys: dict[int, list[int | str]] = {}
        self.outputs = [self._describe_output(i, *each) for i, each in enumerate(outputs)]

    def _describe_input(self, port: Port, declared: Declared) -> NodeArg:
        own = port.shape or ()
        sizes = list(own if declared["shape"] is None else declared_sizes(port, declared))
        denotations = dict(enumerate(declared["denotations"]))
        for axis, size in enumerate(own):
            if isinstance(size, int):
                sizes[axis] = size
                continue
            fixed = self._options._sizes_by_denotation.get(denotations.get(axis, "").lower())
            fixed = self._options._sizes_by_name.get(str(sizes[axis]), fixed)
            if fixed is not None:
                sizes[axis] = fixed
                self.has_overrides = True
            self._input_sizes.setdefault(size, sizes[axis])
        return NodeArg(port.name, tensor_type(port.dtype), tuple(sizes))

    def _describe_output(self, position: int, port: Port, declared: Declared) -> NodeArg:
        if (key_type := KEY_TYPES.get(declared["type"])) and port.labels:
            self.keys[position] = [key_type(label) for label in port.labels]
            return NodeArg(port.name, declared["type"], ())
        given = declared_sizes(port, declared)
        inferred = [None] * len(given) if port.shape is None else port.shape
        sizes = [self._merged(*each) for each in zip(inferred, given, strict=True)]
        return NodeArg(port.name, tensor_type(port.dtype), tuple(sizes))

    def _merged(self, inferred: Size, given: Size) -> Size:
        """A number wins over a name, and the file's own name over an input's."""
        known = inferred if isinstance(inferred, int) else self._input_sizes.get(inferred)
        if isinstance(known, int) or given is None:
            return known
        return self._options._sizes_by_name.get(given, given) if isinstance(given, str) else given

"""The part of ONNX Runtime's API that inference scripts use."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from numpy.typing import ArrayLike, NDArray

from strop._arguments import listed
from strop._errors import InvalidError, StropWarning
from strop._model import Model, Source, open_session
from strop._ports import Port

CPU_PROVIDER = "CPUExecutionProvider"
# Where ONNX's name for a type is not NumPy's.
TYPE_NAMES = {"float32": "float", "float64": "double"}


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True)
class SessionOptions:
    """The first two take effect. The others tune ONNX Runtime and change no result."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]


@dataclass(slots=True)
class RunOptions:
    """These concern ONNX Runtime's log, and have no effect."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    description: str
    custom_metadata_map: dict[str, str]
    # Strop does not keep these.
    graph_name: str = ""
    graph_description: str = ""
    domain: str = ""
    version: int = 0


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(level: int) -> None:
    """Has no effect: Strop's warnings go through Python's `warnings`."""


def node_arg(port: Port) -> NodeArg:
    element = TYPE_NAMES.get(port.dtype.name, port.dtype.name)
    return NodeArg(port.name, f"tensor({element})", list(port.shape or ()))


Providers = Sequence[str | tuple[str, Mapping[str, object]]]


def warn_of_other_providers(providers: Providers | None) -> None:
    names = [each if isinstance(each, str) else each[0] for each in providers or ()]
    if others := [name for name in names if name != CPU_PROVIDER]:
        warnings.warn(f"Strop runs on the CPU, not on {listed(others)}", StropWarning, stacklevel=3)


class InferenceSession:
    """Stands in for onnxruntime.InferenceSession. Threads that call `run` run side by side."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
    ) -> None:
        warn_of_other_providers(providers)
        self._options = options = sess_options or SessionOptions()
        optimize = options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL
        self._model = Model(
            open_session(path_or_bytes, options.intra_op_num_threads, optimize=optimize)
        )
        # ONNX models have no hidden state, so any clone serves any call.
        self._idle = [self._model]
        self._input_names = {port.name for port in self._model.inputs}
        self._output_positions = {port.name: i for i, port in enumerate(self._model.outputs)}

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none: Strop treats every initializer as a constant."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        entries = dict(self._model.metadata)
        # Strop keeps the producer's name and version in one entry.
        producer = re.sub(r" \d.*", "", entries.pop("producer", ""))
        return ModelMetadata(producer, entries.get("description", ""), entries)

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU_PROVIDER: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
    ) -> None:
        warn_of_other_providers(providers)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        """Returns the named outputs, or all of them if none is named."""
        if not self._input_names.issuperset(input_feed):
            unknown = listed(name for name in input_feed if name not in self._input_names)
            known = listed(port.name for port in self._model.inputs)
            raise InvalidError(
                f"cannot feed {unknown}: the model's inputs are {known}, and an initializer is a "
                "constant in Strop, even if the file lists it as an input"
            )
        try:
            wanted = [self._output_positions[name] for name in output_names or ()]
        except KeyError as error:
            raise InvalidError(
                f"there is no output {error}; the model's are {listed(self._output_positions)}"
            ) from None
        try:
            model = self._idle.pop()
        except IndexError:
            model = self._model.clone()
        try:
            outputs = model(**input_feed)
        finally:
            self._idle.append(model)
        return [outputs[i] for i in wanted] if wanted else list(outputs)

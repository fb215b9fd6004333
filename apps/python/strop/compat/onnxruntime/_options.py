"""The options of sessions and runs."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import NoReturn

from strop import _native
from strop.compat.onnxruntime._devices import OrtEpDevice, warn_of_other_providers
from strop.compat.onnxruntime._errors import Fail, UsageError, lacking

# Between attempts to cancel a run that had not quite begun.
CANCEL_PAUSE_SECONDS = 0.001


class Choice(IntEnum):
    """Prints its name and is always true, as ONNX Runtime's enumerations are."""

    __str__ = Enum.__str__

    def __bool__(self) -> bool:
        return True


class GraphOptimizationLevel(Choice):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(Choice):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(Choice):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class OrtExecutionProviderDevicePolicy(Choice):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


def entry_of(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise UsageError(f"the options have no entry {key!r}")
    return entries[key]


@dataclass(slots=True, weakref_slot=True, eq=False)
class SessionOptions:
    """The first four take effect. The others tune ONNX Runtime and change no result."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    optimized_model_filepath: str = ""
    enable_profiling: bool = False
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _sizes_by_name: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _sizes_by_denotation: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _has_providers: bool = field(default=False, init=False, repr=False)
    _is_load_cancelled: bool = field(default=False, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return entry_of(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        self._sizes_by_name[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        self._sizes_by_denotation[denotation.lower()] = size

    def set_load_cancellation_flag(self, value: bool, /) -> None:
        """Loading then fails, though only once it has finished."""
        self._is_load_cancelled = value

    def add_provider(self, name: str, options: Mapping[str, str], /) -> None:
        warn_of_other_providers([name])
        self._has_providers = True

    def add_provider_for_devices(
        self, devices: Sequence[OrtEpDevice], options: Mapping[str, str], /
    ) -> None:
        """The only device is the CPU."""
        self._has_providers = True

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy, /) -> None:
        """Any policy picks the CPU."""
        self._has_providers = True

    def set_provider_selection_policy_delegate(self, delegate: object, /) -> None:
        """It is never asked, since there is no choice."""
        self._has_providers = True

    def has_providers(self) -> bool:
        return self._has_providers

    def clear_ep_context_data_read_func(self) -> None:
        """None can have been set."""

    def set_ep_context_data_read_func(self, *args: object, **kwargs: object) -> NoReturn:
        raise lacking("SessionOptions.set_ep_context_data_read_func")

    def add_initializer(self, *args: object) -> NoReturn:
        raise lacking("SessionOptions.add_initializer")

    def add_external_initializers(self, *args: object) -> NoReturn:
        raise lacking("SessionOptions.add_external_initializers")

    def add_external_initializers_from_files_in_memory(self, *args: object) -> NoReturn:
        raise lacking("SessionOptions.add_external_initializers_from_files_in_memory")

    def register_custom_ops_library(self, *args: object) -> NoReturn:
        raise lacking("SessionOptions.register_custom_ops_library")


class RunOptions:
    """`terminate` takes effect. The rest concern ONNX Runtime's log and memory."""

    def __init__(
        self, log_severity_level: int = -1, log_verbosity_level: int = 0, logid: str = ""
    ) -> None:
        self.log_severity_level = log_severity_level
        self.log_verbosity_level = log_verbosity_level
        self.logid = logid
        self.only_execute_path_to_fetches = False
        self._entries: dict[str, str] = {}
        self._terminate = False
        self._running: set[_native.Session] = set()
        # Keeps a session from being cancelled after it has gone on to another caller's run.
        self._lock = threading.Lock()

    @property
    def terminate(self) -> bool:
        """While true, runs with these options fail, also those in progress on other threads."""
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate = bool(value)
        if self._terminate and self._running:
            threading.Thread(target=self._cancel_runs, daemon=True).start()

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str, /) -> str:
        return entry_of(self._entries, key)

    def add_active_adapter(self, *args: object) -> NoReturn:
        raise lacking("RunOptions.add_active_adapter")

    def _cancel_runs(self) -> None:
        while self._terminate and self._running:
            with self._lock:
                for session in self._running if self._terminate else ():
                    session.cancel()
            time.sleep(CANCEL_PAUSE_SECONDS)

    @contextmanager
    def _watching(self, session: _native.Session) -> Iterator[None]:
        with self._lock:
            self._running.add(session)
        try:
            if self._terminate:
                raise Fail("the run was stopped, as the terminate flag is set")
            yield
        finally:
            with self._lock:
                self._running.remove(session)

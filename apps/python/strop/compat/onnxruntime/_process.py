"""The module's functions that concern the whole process."""

import warnings

from strop import _native
from strop._errors import StropWarning

# The release whose API this follows.
VERSION = "1.32.0"


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Strop {_native.version()}, standing in for ONNX Runtime {VERSION}"


def print_debug_info() -> None:
    print(get_build_info())


def has_collective_ops() -> bool:
    return False


def set_seed(seed: int, /) -> None:
    warnings.warn(
        "set_seed has no effect in Strop: only a node's own seed makes its random numbers repeat",
        StropWarning,
        stacklevel=2,
    )


def no_effect(*args: object, **kwargs: object) -> None:
    """For telemetry, the log, thread pools, allocators and GPU libraries, which Strop lacks."""


create_and_register_allocator = no_effect
create_and_register_allocator_v2 = no_effect
disable_telemetry_events = no_effect
enable_telemetry_events = no_effect
preload_dlls = no_effect
set_default_logger_callback = no_effect
set_default_logger_severity = no_effect
set_default_logger_verbosity = no_effect
set_global_thread_pool_sizes = no_effect

"""Stands in for the package onnxruntime. docs/drop-in.md says what differs."""

from strop.compat._absent import absent
from strop.compat.onnxruntime._binding import IOBinding
from strop.compat.onnxruntime._description import ModelMetadata, NodeArg
from strop.compat.onnxruntime._devices import (
    OrtAllocatorType,
    OrtArenaCfg,
    OrtDevice,
    OrtDeviceMemoryType,
    OrtDeviceVendorId,
    OrtEpDevice,
    OrtHardwareDevice,
    OrtHardwareDeviceType,
    OrtMemoryInfo,
    OrtMemoryInfoDeviceType,
    OrtMemType,
    get_all_providers,
    get_available_providers,
    get_device,
    get_ep_devices,
)
from strop.compat.onnxruntime._errors import lacking
from strop.compat.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtExecutionProviderDevicePolicy,
    RunOptions,
    SessionOptions,
)
from strop.compat.onnxruntime._process import (
    VERSION,
    create_and_register_allocator,
    create_and_register_allocator_v2,
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_version_string,
    has_collective_ops,
    preload_dlls,
    print_debug_info,
    set_default_logger_callback,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from strop.compat.onnxruntime._session import InferenceSession
from strop.compat.onnxruntime._values import OrtValue, copy_tensors

__version__ = VERSION

ABSENT = absent(
    """AdapterFormat LoraAdapter ModelCompiler ModelPackage ModelPackageComponentContext
    ModelPackageContext ModelPackageOptions ModelPackageWriteMode OrtCompileApiFlags
    OrtEpAssignedNode OrtEpAssignedSubgraph OrtEpContextData OrtEpContextDataBuffer
    OrtExternalInitializerInfo OrtSparseFormat OrtSyncStream SessionIOBinding SparseTensor
    register_execution_provider_library unregister_execution_provider_library""",
    lacking,
)
globals().update(ABSENT)

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtDeviceMemoryType",
    "OrtDeviceVendorId",
    "OrtEpDevice",
    "OrtExecutionProviderDevicePolicy",
    "OrtHardwareDevice",
    "OrtHardwareDeviceType",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtMemoryInfoDeviceType",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "copy_tensors",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_version_string",
    "has_collective_ops",
    "preload_dlls",
    "print_debug_info",
    "set_default_logger_callback",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]
__all__ += list(ABSENT)

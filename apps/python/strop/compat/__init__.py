"""Stand-ins for the Python APIs of LiteRT and ONNX Runtime. A script changes only its import:

from strop.compat import Interpreter
import strop.compat as ort
"""

from strop.compat._litert import Interpreter, OpResolverType, SignatureRunner
from strop.compat._onnxruntime import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    ModelMetadata,
    NodeArg,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Interpreter",
    "ModelMetadata",
    "NodeArg",
    "OpResolverType",
    "RunOptions",
    "SessionOptions",
    "SignatureRunner",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]

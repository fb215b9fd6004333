"""ONNX Runtime's inner modules, which apps import for the exception classes."""

from onnxruntime.capi import (  # noqa: F401
    _pybind_state,
    onnxruntime_inference_collection,
    onnxruntime_pybind11_state,
)

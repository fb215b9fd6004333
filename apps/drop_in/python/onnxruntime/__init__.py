"""Strop, in place of ONNX Runtime."""

from pkgutil import extend_path

import _strop_beside  # noqa: F401

from onnxruntime import capi
from onnxruntime.capi.build_and_package_info import package_name  # noqa: F401
from strop.compat.onnxruntime import *  # noqa: F403
from strop.compat.onnxruntime import __version__

version = __version__
cuda_version = ""

# Tools such as onnxruntime.quantization come from the real package, if that is installed.
__path__ = extend_path(__path__, __name__)  # noqa: F405
capi.__path__ = extend_path(capi.__path__, capi.__name__)

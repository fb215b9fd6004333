"""Stand-ins for the Python APIs of LiteRT and ONNX Runtime. A script changes only its import:

from strop.compat import Interpreter
import strop.compat as ort
"""

from strop.compat.litert import *  # noqa: F403
from strop.compat.onnxruntime import *  # noqa: F403

from strop.compat.onnxruntime import *  # noqa: F403
from strop.compat.onnxruntime import InferenceSession

# In ONNX Runtime, the base class.
Session = InferenceSession

from strop.compat.onnxruntime import __version__  # noqa: F401

package_name = "onnxruntime"

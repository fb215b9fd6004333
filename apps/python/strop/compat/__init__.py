"""Stand-ins for the Python APIs of LiteRT and ONNX Runtime."""

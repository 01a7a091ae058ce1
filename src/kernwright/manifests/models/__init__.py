"""ONNX models as a source of cases. These modules need the `onnx` package."""

"""Sums, extremes, running sums and softmax, along any axes."""

OPS: dict[str, str] = {
    "ai.onnx.ArgMax": "argmax.ARGMAX",
    "ai.onnx.CumSum": "cumsum.CUMSUM",
    "ai.onnx.ReduceMax": "reduce.MAX",
    "ai.onnx.ReduceMean": "reduce.MEAN",
    "ai.onnx.ReduceMin": "reduce.MIN",
    "ai.onnx.ReduceSum": "reduce.SUM",
    "ai.onnx.Softmax": "softmax.SOFTMAX",
}

"""Matrix products: float, 8-bit and sparse."""

OPS: dict[str, str] = {
    "ai.onnx.MatMul": "matmul.MATMUL",
}

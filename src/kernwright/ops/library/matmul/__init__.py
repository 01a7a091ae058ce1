"""Matrix products: float, 8-bit and sparse."""

OPS: dict[str, str] = {
    "ai.onnx.MatMul": "matmul.MATMUL",
    "ai.onnx.Gemm": "gemm.GEMM",
    "com.microsoft.FusedGemm": "gemm.FUSED_GEMM",
    "kernwright.Linear": "gemm.LINEAR",
}

"""Matrix products: float, 8-bit and sparse."""

OPS: dict[str, str] = {
    "ai.onnx.MatMul": "matmul.MATMUL",
    "ai.onnx.Gemm": "gemm.GEMM",
    "com.microsoft.FusedGemm": "gemm.FUSED_GEMM",
    "ai.onnx.MatMulInteger": "integer.MATMUL_INTEGER",
    "com.microsoft.MatMulIntegerToFloat": "integer.MATMUL_INTEGER_TO_FLOAT",
    "com.microsoft.DynamicQuantizeMatMul": "dynamic.DYNAMIC_QUANTIZE_MATMUL",
    "kernwright.Compress24": "sparse.COMPRESS",
    "kernwright.SparseMatMul24": "sparse.SPARSE_MATMUL",
}

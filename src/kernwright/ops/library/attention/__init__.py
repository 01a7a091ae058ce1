"""Flash attention, and rotary position embeddings."""

OPS: dict[str, str] = {
    "ai.onnx.Attention": "attention.ATTENTION",
    "ai.onnx.RotaryEmbedding": "rotary.ROTARY_EMBEDDING",
}

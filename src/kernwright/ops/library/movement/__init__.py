"""Ops that move elements without computing on them."""

OPS: dict[str, str] = {
    "ai.onnx.Transpose": "views.TRANSPOSE",
    "ai.onnx.Slice": "views.SLICE",
    "kernwright.Contiguous": "views.CONTIGUOUS",
    "kernwright.SliceScatter": "slice_scatter.SLICE_SCATTER",
    "ai.onnx.Concat": "concat.CONCAT",
    "ai.onnx.Gather": "gather.GATHER",
    "kernwright.EmbeddingBag": "embedding_bag.EMBEDDING_BAG",
    "kernwright.TimestepEmbedding": "timesteps.TIMESTEP_EMBEDDING",
}

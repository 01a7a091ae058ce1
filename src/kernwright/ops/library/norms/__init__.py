"""Layer, RMS and group normalisation."""

OPS: dict[str, str] = {
    "ai.onnx.GroupNormalization": "group_norm.GROUP_NORM",
    "ai.onnx.LayerNormalization": "layer_norm.LAYER_NORM",
    "ai.onnx.RMSNormalization": "rms_norm.RMS_NORM",
    "kernwright.AddRMSNorm": "rms_norm.ADD_RMS_NORM",
    "kernwright.GroupNormSilu": "group_norm.GROUP_NORM_SILU",
}

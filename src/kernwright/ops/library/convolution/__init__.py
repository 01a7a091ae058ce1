"""Convolution."""

OPS: dict[str, str] = {
    "ai.onnx.Conv": "conv.CONV",
    "com.microsoft.NhwcConv": "nhwc_conv.NHWC_CONV",
}

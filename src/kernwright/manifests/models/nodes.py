"""What an ONNX node says, in the terms of our ops."""

from typing import Any

import onnx

from kernwright.ops.definition import Op


def op_name(node: onnx.NodeProto) -> str:
    return f"{node.domain or 'ai.onnx'}.{node.op_type}"


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.type == attribute.GRAPH]


def node_attributes(node: onnx.NodeProto, op: Op) -> dict[str, Any]:
    """The attributes as plain numbers, strings and lists, with `num_outputs` if the op takes it."""
    attributes = {a.name: _plain(onnx.helper.get_attribute_value(a)) for a in node.attribute}
    if op.optional_outputs:
        named = [place for place, name in enumerate(node.output, 1) if name]
        attributes["num_outputs"] = max(named, default=1)
    return attributes


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value).tolist()
    return value

"""A node as a call of one of our ops, on made-up data that suits it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from kernwright import dtypes
from kernwright.errors import ArgumentError
from kernwright.manifests.models.nodes import node_attributes
from kernwright.manifests.models.values import Value, Values
from kernwright.manifests.records import Cycle, Data, Normal, RandomIntegers, Tensor, Uniform
from kernwright.ops.definition import Op, TensorSpec
from kernwright.ops.signatures import fold_inputs, output_specs

# Inputs, by op and position, that give NaN or infinities unless they are positive.
_POSITIVE = {("Div", 1), ("Log", 0), ("Pow", 0), ("Pow", 1), ("Reciprocal", 0), ("Sqrt", 0)}


@dataclass(frozen=True, slots=True)
class NodeCall:
    inputs: tuple[Tensor, ...]
    attributes: Mapping[str, Any]
    outputs: tuple[TensorSpec, ...]
    key: str
    """The same for nodes that do the same work."""


def node_call(node: onnx.NodeProto, op: Op, values: Values) -> NodeCall:
    """For a node whose inputs' shapes are known. Raises `ArgumentError` if our op refuses it."""
    given = [values.get(name) for name in node.input]
    count = len(op.inputs) if op.folded else len(given)
    for name, value in zip(op.folded, given[count:], strict=False):
        if value is not None and value.contents is None:
            raise ArgumentError(f"its {name} is known only when the model runs")
    folded = [value and value.contents for value in given[count:]]
    inputs, attributes = fold_inputs(op, given[:count] + folded, node_attributes(node, op))
    if op.name in ("ai.onnx.Softmax", "ai.onnx.LogSoftmax") and values.opsets["ai.onnx"] < 13:
        inputs, attributes = (_flattened(inputs[0], attributes.get("axis", 1)),), {"axis": -1}
    stand_ins = [x and np.broadcast_to(np.zeros((), x.dtype), x.shape) for x in inputs]
    outputs = output_specs(op, stand_ins, attributes)

    names = [name for name in op.inputs if not name.startswith("*")]
    names += [f"input {place}" for place in range(len(names), len(inputs))]
    tensors = tuple(
        Tensor(name, value.shape, value.dtype, _data(node.op_type, place, inputs, attributes))
        for place, (name, value) in enumerate(zip(names, inputs, strict=False))
        if value is not None
    )
    # Of all values, only an exponent changes the work.
    exponent = tensors[1].data if op.name == "ai.onnx.Pow" else None
    layout = [(x.name, x.shape, dtypes.NAMES[x.dtype]) for x in tensors]
    key = repr((op.name, layout, sorted(attributes.items()), exponent))
    return NodeCall(tensors, attributes, outputs, key)


def _flattened(x: Value, axis: int) -> Value:
    """Before opset 13, a softmax runs over all the axes from `axis` on."""
    return replace(x, shape=(*x.shape[:axis], math.prod(x.shape[axis:])))


def _data(op_type: str, place: int, inputs: Sequence[Value], attributes: Mapping[str, Any]) -> Data:
    value, seed = inputs[place], place + 1
    if value.contents is not None and value.contents.size:
        return Cycle(tuple(value.contents.ravel().tolist()))
    positive = (op_type, place) in _POSITIVE
    if dtypes.is_float(value.dtype):
        return Uniform(seed, 1.0, 0.5, signed=False) if positive else Normal(seed, 1.0, 0.0)
    if positive:
        return RandomIntegers(seed, 1, 3)
    if value.dtype == dtypes.uint8:
        return RandomIntegers(seed, 0, 255)
    if value.dtype == dtypes.int8:
        # On 8 bits, ONNX Runtime's products saturate without VNNI, and it would be no peer.
        return RandomIntegers(seed, -64, 63)
    match op_type, place:
        case "Gather", 1:
            return RandomIntegers(seed, 0, max(inputs[0].shape[attributes.get("axis", 0)] - 1, 0))
        case "RotaryEmbedding", 3:
            return RandomIntegers(seed, 0, max(inputs[1].shape[0] - 1, 0))
        case "Attention", 6:  # All keys count.
            return Cycle((inputs[1].shape[-2],))
        case "TensorScatter", 2:
            return Cycle((0,))
    return RandomIntegers(seed, 0, 1)

"""From a kernel's source and the arguments of a launch to verified IR."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from kernwright import dtypes
from kernwright.dtypes import HostArray
from kernwright.errors import KernelError
from kernwright.ir import nodes as ir
from kernwright.ir.passes import remove_dead_code
from kernwright.ir.verifier import verify
from kernwright.language import statements
from kernwright.language.context import Capture, Context
from kernwright.language.parameters import Parameter
from kernwright.language.source import Source
from kernwright.language.symbols import Dynamic, TensorRef

_SCALAR_DTYPES = {int: dtypes.int64, float: dtypes.float32, bool: dtypes.bool_}


@dataclass(frozen=True, slots=True)
class Translation:
    function: ir.Function
    """Its parameters are the kernel's arrays and scalars, in order, with tuples flattened."""
    captures: tuple[Capture, ...]


def tensor_type(array: HostArray) -> ir.TensorType:
    """All that code is specialised on about an array."""
    return ir.TensorType(
        array.dtype, tuple(map(_layout, array.shape, array.strides, repeat(array.itemsize)))
    )


def _layout(size: int, stride: int, itemsize: int) -> ir.AxisLayout:
    if size == 1:
        return "single"
    if stride == itemsize:
        return "unit"
    return "zero" if size and not stride else "any"


def translate(
    source: Source,
    parameters: Sequence[Parameter],
    arguments: Mapping[str, Any],
    size_classes: tuple[int, ...],
    aliases: Sequence[tuple[str, str]] = (),
) -> Translation:
    """`size_classes` are the lengths, in rising order, up to which a `:` axis counts as short.

    Each of `aliases` names an input, and the output that is the same array.
    """
    values: dict[ir.Tensor | ir.Scalar, Any] = {}

    def declare(name: str, argument: Any) -> Any:
        if argument is None:
            return None
        if isinstance(argument, tuple):
            return tuple(declare(f"{name}[{i}]", item) for i, item in enumerate(argument))
        if type(argument) in _SCALAR_DTYPES:
            scalar = ir.Scalar(_SCALAR_DTYPES[type(argument)], (), name)
            values[scalar] = argument
            return Dynamic(scalar, weak=True)
        tensor = ir.Tensor(name, tensor_type(argument))
        values[tensor] = argument
        sizes = (
            ir.integer(1) if kind == "single" else ir.Size(dtypes.int64, (), tensor, axis)
            for axis, kind in enumerate(tensor.type.layout)
        )
        return TensorRef(tensor, tuple(sizes))

    scope = {
        p.name: arguments[p.name] if p.kind == "constant" else declare(p.name, arguments[p.name])
        for p in parameters
    }
    pairs = tuple((scope[name].tensor, scope[target].tensor) for name, target in aliases)
    scope |= {name: scope[target] for name, target in aliases}
    context = Context(values, size_classes)
    try:
        with context.builder.block() as body:
            statements.run(context, source, scope, is_kernel=True)
    except RecursionError:
        remedy = "Split its longest expression over several statements."
        raise KernelError("this kernel is nested too deeply", remedy, source.location) from None
    name = source.function.__name__
    function = ir.Function(
        name,
        tuple(values),
        tuple(context.assumptions),
        tuple(body),
        source.location,
        pairs,
        context.names,
    )
    values.clear()  # The closures above form cycles, which must not hold the arrays' memory.
    function = remove_dead_code(function)
    verify(function)
    return Translation(function, tuple(context.captures.values()))

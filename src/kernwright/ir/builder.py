"""Building IR: blocks, constant folding and sharing of equal scalars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from kernwright import dtypes
from kernwright.dtypes import DType
from kernwright.ir import nodes as ir
from kernwright.ir import scalars

_Node = TypeVar("_Node", bound=ir.Node)
_Key = tuple[object, ...]


class Builder:
    def __init__(self) -> None:
        self._blocks: list[list[ir.Node]] = []
        self._shared: list[dict[_Key, ir.Value]] = [{}]
        self._at_launch: set[ir.Value] = set()

    @contextmanager
    def block(self) -> Iterator[list[ir.Node]]:
        """Collect what is added into a new block."""
        self._blocks.append([])
        self._shared.append({})
        try:
            yield self._blocks[-1]
        finally:
            self._blocks.pop()
            self._shared.pop()

    @contextmanager
    def reopen(self, nodes: list[ir.Node]) -> Iterator[None]:
        """Add to the end of a block that was closed."""
        with self.block() as added:
            yield
        nodes.extend(added)

    def add(self, node: _Node) -> _Node:
        self._blocks[-1].append(node)
        return node

    def known_at_launch(self, value: ir.Value) -> bool:
        return isinstance(value, ir.Constant | ir.Scalar | ir.Size) or value in self._at_launch

    def elementwise(self, op: str, dtype: DType, *operands: ir.Value) -> ir.Value:
        shape = next((operand.shape for operand in operands if operand.shape), ())
        if shape:
            return self.add(ir.Elementwise(dtype, shape, op, operands))
        foldable = scalars.can_fold(op, dtype, operands)
        if foldable and (simpler := _simplify(op, dtype, operands)):
            return simpler
        key = (op, dtype, *(_identity(operand) for operand in operands))
        for shared in self._shared:
            if key in shared:
                return shared[key]
        node = ir.Elementwise(dtype, (), op, operands)
        if foldable and all(map(self.known_at_launch, operands)):
            self._at_launch.add(node)
            self._shared[0][key] = node
        else:
            self._shared[-1][key] = self.add(node)
        return node

    def arithmetic(self, op: str, *operands: ir.Value | int) -> ir.Value:
        """An operation on int64 scalars, or on the conditions that come of them."""
        values = [ir.integer(x) if isinstance(x, int) else x for x in operands]
        dtype = dtypes.bool_ if op in ir.COMPARISONS else values[-1].dtype
        return self.elementwise(op, dtype, *values)

    def cast(self, value: ir.Value, dtype: DType) -> ir.Value:
        if value.dtype == dtype:
            return value
        if isinstance(value, ir.Constant):
            return ir.Constant(dtype, (), scalars.convert(value.value, dtype))
        return self.elementwise("cast", dtype, value)

    def view(self, source: ir.Value, shape: ir.Shape, follows: list[int | None]) -> ir.Value:
        """`source` over `shape`; each of its axes follows one of `shape`, or stays at 0."""
        if shape == source.shape and follows == list(range(len(shape))):
            return source
        indices = tuple(ir.Index(ir.ZERO, axis, int(axis is not None)) for axis in follows)
        return self.add(ir.View(source.dtype, shape, source, indices))


def _identity(value: ir.Value) -> object:
    return (value.dtype, repr(value.value)) if isinstance(value, ir.Constant) else value


def _simplify(op: str, dtype: DType, operands: tuple[ir.Value, ...]) -> ir.Value | None:
    numbers = [x.value if isinstance(x, ir.Constant) else None for x in operands]
    constants = [number for number in numbers if number is not None]
    if len(constants) == len(operands):
        return ir.Constant(dtype, (), scalars.fold(op, dtype, constants))
    if op == "where" and numbers[0] is not None:
        return operands[1 if numbers[0] else 2]
    if len(operands) != 2:
        return None
    if operands[0] is operands[1] and op in ir.COMPARISONS:
        return ir.Constant(dtype, (), op in ("le", "ge", "eq"))
    neutral = _NEUTRAL.get(op)
    if neutral and neutral(numbers[1]):
        return operands[0]
    if neutral and op in ("add", "mul", "and") and neutral(numbers[0]):
        return operands[1]
    return None


_NEUTRAL: dict[str, Callable[[ir.Number | None], bool]] = {
    "add": lambda number: number == 0,
    "sub": lambda number: number == 0,
    "mul": lambda number: number == 1,
    "floordiv": lambda number: number == 1,
    "and": lambda number: number is True,
}

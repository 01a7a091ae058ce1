"""Splitting a kernel into phases, each of them one grid, and the host's steps around them.

Statements outside any grid run as a grid of one step. A later phase computes their values again
where that is cheap, and else loads them from a temporary.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kernwright.backends.simt.host import schedule as host
from kernwright.backends.simt.host.rewriting import Rewriter
from kernwright.ir import nodes as ir
from kernwright.ir.effects import find_effects
from kernwright.ir.passes import remove_dead_code
from kernwright.ir.scalars import can_fold
from kernwright.ir.traversal import walk


@dataclass(slots=True)
class _Draft:
    statements: list[ir.Node] = field(default_factory=list)
    on_host: dict[ir.Value, ir.Value] = field(default_factory=dict)
    """What stands for the values that the host knows when the phase runs."""


def split(function: ir.Function) -> host.Schedule:
    return _Splitter(function).schedule()


class _Splitter:
    def __init__(self, function: ir.Function) -> None:
        self._function = function
        self._written = find_effects(function).written
        self._drafts: list[_Draft] = []
        self._open = _Draft()
        self._homes: dict[ir.Value, tuple[_Draft, ir.Node]] = {}
        """Where each value outside the grids is defined, and by which statement."""
        self._kept: dict[ir.Value, ir.Tensor] = {}
        self._temporaries: dict[ir.Tensor, tuple[ir.Value, ...]] = {}
        self._scalars: list[ir.Scalar] = []

    def schedule(self) -> host.Schedule:
        steps = self._block(self._function.body, {})
        # Last first, since a phase adds stores to those that define its values.
        grids = [self._finish(draft) for draft in reversed(self._drafts)][::-1]
        parameters = (*self._function.parameters, *self._temporaries, *self._scalars)
        phases = {
            number: replace(self._function, parameters=parameters, body=(grid,))
            for number, grid in enumerate(grids)
            if grid is not None
        }
        return host.Schedule(steps, phases, self._temporaries, tuple(self._scalars))

    def _block(
        self,
        block: ir.Block,
        on_host: dict[ir.Value, ir.Value],
        yields: Sequence[tuple[ir.Value, ir.Value]] = (),
    ) -> host.Steps:
        """`yields` pairs each variable that the block gives a value to with that value."""
        steps: list[host.Step] = []
        for node in block:
            if any(isinstance(inner, ir.Grid) for inner in walk((node,))):
                self._control(node, steps, on_host)
            elif isinstance(node, ir.Require) and (known := self._known(node.condition, on_host)):
                if not all(isinstance(x, ir.Value) for x in self._open.statements):
                    self._close(steps, on_host)
                steps.append(host.Check(known, node))
            elif isinstance(node, ir.Elementwise) and (known := self._folded(node, on_host)):
                on_host[node] = known
            else:
                self._open.statements.append(node)
                self._homes |= dict.fromkeys(_results(node), (self._open, node))
        self._open.statements += (_store(self._kept[to], value) for to, value in yields)
        self._close(steps, on_host)
        return tuple(steps)

    def _control(
        self, node: ir.Node, steps: list[host.Step], on_host: dict[ir.Value, ir.Value]
    ) -> None:
        if isinstance(node, ir.Grid):
            self._learn(node.sizes, steps, on_host)
            self._open.statements.append(node)
            self._close(steps, on_host)
        elif isinstance(node, ir.Loop):
            for carry in node.carries:
                temporary = self._temporary(carry.current)
                self._kept[carry.current] = self._kept[carry.result] = temporary
                self._open.statements.append(_store(temporary, carry.initial))
            bounds = self._learn((node.start, node.stop, node.step), steps, on_host)
            variable = self._scalar(node.variable)
            yields = [(carry.current, carry.following) for carry in node.carries]
            body = self._block(node.body, on_host | {node.variable: variable}, yields)
            steps.append(host.Repeat(variable, bounds, body))
        elif isinstance(node, ir.If):
            self._kept |= {merge.result: self._temporary(merge.result) for merge in node.merges}
            (condition,) = self._learn((node.condition,), steps, on_host)
            if_true = [(merge.result, merge.if_true) for merge in node.merges]
            if_false = [(merge.result, merge.if_false) for merge in node.merges]
            arms = ((node.if_true, if_true), (node.if_false, if_false))
            steps.append(host.Branch(condition, *(self._block(x, {**on_host}, y) for x, y in arms)))

    def _known(self, value: ir.Value, on_host: dict[ir.Value, ir.Value]) -> ir.Value | None:
        on_device = value in self._homes or value in self._kept
        return on_host.get(value, None if on_device else value)

    def _folded(self, node: ir.Elementwise, on_host: dict[ir.Value, ir.Value]) -> ir.Value | None:
        operands = tuple(x for operand in node.operands if (x := self._known(operand, on_host)))
        known = len(operands) == len(node.operands) and can_fold(node.op, node.dtype, operands)
        return replace(node, operands=operands) if known else None

    def _learn(
        self, values: Sequence[ir.Value], steps: list[host.Step], on_host: dict[ir.Value, ir.Value]
    ) -> tuple[ir.Value, ...]:
        """End the open phase, and read back those of some scalars that the host does not know."""
        unknown = {x: self._temporary(x) for x in values if self._known(x, on_host) is None}
        self._open.statements += (_store(temporary, x) for x, temporary in unknown.items())
        self._close(steps, on_host)
        for value, temporary in unknown.items():
            on_host[value] = scalar = self._scalar(value)
            steps.append(host.Read(temporary, scalar))
        return tuple(on_host.get(value, value) for value in values)

    def _close(self, steps: list[host.Step], on_host: dict[ir.Value, ir.Value]) -> None:
        if self._open.statements:
            self._open.on_host = dict(on_host)
            steps.append(host.Run(len(self._drafts)))
            self._drafts.append(self._open)
            self._open = _Draft()

    def _scalar(self, value: ir.Value) -> ir.Scalar:
        self._scalars.append(ir.Scalar(value.dtype, (), _name(value)))
        return self._scalars[-1]

    def _temporary(self, value: ir.Value) -> ir.Tensor:
        layout: list[ir.AxisLayout] = ["any" for _ in value.shape[1:]]
        layout.append("unit" if value.shape else "single")
        tensor = ir.Tensor(_name(value), ir.TensorType(value.dtype, tuple(layout)))
        self._temporaries[tensor] = tuple(axis.bound for axis in value.shape or (ir.UNIT,))
        return tensor

    def _finish(self, draft: _Draft) -> ir.Grid | None:
        body = remove_dead_code(replace(self._function, body=tuple(draft.statements))).body
        if not any(isinstance(node, ir.Store | ir.Require) for node in walk(body)):
            return None
        fetched: list[ir.Node] = []

        def fetch(value: ir.Value) -> ir.Value:
            if self._known(value, {}):
                return value
            source = self._source(value)
            fetched.append(rewriter.statement(source))
            return rewriter.value(source if isinstance(source, ir.Value) else value)

        rewriter = Rewriter(draft.on_host, fetch)
        body = rewriter.block(body)
        grid = body[0] if isinstance(body[0], ir.Grid) else ir.Grid((), (), (), body)
        return replace(grid, body=(*fetched, *grid.body))

    def _source(self, value: ir.Value) -> ir.Node:
        """The statement that gives a later phase a value."""
        if value not in self._kept:
            draft, statement = self._homes[value]
            if all(map(self._is_cheap, walk((statement,)))):
                return statement
            self._kept[value] = self._temporary(value)
            draft.statements.append(_store(self._kept[value], value))
        return ir.Load(value.dtype, value.shape, self._kept[value], _whole(value.shape), None)

    def _is_cheap(self, node: ir.Node) -> bool:
        if isinstance(node, ir.Load):
            return node.tensor not in self._written
        return isinstance(node, ir.Elementwise | ir.View | ir.Iota | ir.If)


def _results(node: ir.Node) -> list[ir.Value]:
    if isinstance(node, ir.Loop):
        return [carry.result for carry in node.carries]
    if isinstance(node, ir.If):
        return [merge.result for merge in node.merges]
    return [node] if isinstance(node, ir.Value) else []


def _name(value: ir.Value) -> str:
    return value.name if isinstance(value, ir.Variable) else "kept"


def _whole(shape: ir.Shape) -> tuple[ir.Index, ...]:
    return tuple(ir.Index(ir.ZERO, axis, 1) for axis in range(len(shape))) or (ir.Index(ir.ZERO),)


def _store(temporary: ir.Tensor, value: ir.Value) -> ir.Store:
    return ir.Store(temporary, value.shape, _whole(value.shape), value, None, atomic_add=False)

"""Making a shader fit to read: no dead values, and no names for what is used once, close by."""

from collections import Counter
from dataclasses import replace

from kernwright.backends.simt import nodes as simt
from kernwright.backends.simt.traversal import expressions, leaves, walk

_LARGEST_EXPRESSION = 4
"""In leaves."""


def tidy(body: simt.Block) -> simt.Block:
    return _Tidier(body).block(body)


class _Tidier:
    def __init__(self, body: simt.Block) -> None:
        self.counts: Counter[simt.Value] = Counter()
        self.renamed: dict[simt.Value, simt.Value] = {}
        for statement in reversed(list(walk(body))):
            if not isinstance(statement, simt.Value) or self.counts[statement]:
                self.counts.update(leaves(*expressions(statement)))

    def expression(self, value: simt.Value) -> simt.Value:
        if isinstance(value, simt.Operation):
            return simt.Operation(
                value.dtype, value.op, tuple(map(self.expression, value.operands))
            )
        if isinstance(value, simt.Lane):
            load = self.renamed[value.load]
            assert isinstance(load, simt.Load)
            return simt.Lane(value.dtype, load, value.lane)
        return self.renamed.get(value, value)

    def block(self, block: simt.Block) -> simt.Block:
        live = [x for x in block if not isinstance(x, simt.Value) or self.counts[x]]
        users = {leaf: at for at, x in enumerate(live) for leaf in _used_once_by(x)}
        result: list[simt.Statement] = []
        for at, statement in enumerate(live):
            rewritten = self.statement(statement)
            if isinstance(statement, simt.Value) and isinstance(rewritten, simt.Value):
                self.renamed[statement] = rewritten
            if isinstance(statement, simt.Let) and isinstance(rewritten, simt.Let):
                once = self.counts[statement] == 1 and statement in users
                if once and _can_move(rewritten.value, live, at, users[statement]):
                    self.renamed[statement] = rewritten.value
                    continue
            result.append(rewritten)
        return tuple(result)

    def statement(self, statement: simt.Statement) -> simt.Statement:
        new = self.expression
        match statement:
            case simt.Let() | simt.Declare() | simt.Assign():
                return replace(statement, value=new(statement.value))
            case simt.Load():
                return replace(statement, index=new(statement.index))
            case simt.Store():
                values = tuple(map(new, statement.values))
                return replace(statement, index=new(statement.index), values=values)
            case simt.Loop():
                start, stop, step = map(new, expressions(statement))
                return simt.Loop(statement.variable, start, stop, step, self.block(statement.body))
            case simt.If():
                arms = self.block(statement.if_true), self.block(statement.if_false)
                return simt.If(new(statement.condition), *arms)
        return statement


def _used_once_by(statement: simt.Statement) -> list[simt.Value]:
    """A loop evaluates its bounds in each turn."""
    return [] if isinstance(statement, simt.Loop) else list(leaves(*expressions(statement)))


def _can_move(value: simt.Value, block: list[simt.Statement], source: int, target: int) -> bool:
    parts = list(leaves(value))
    if len(parts) > _LARGEST_EXPRESSION:
        return False
    if isinstance(value, simt.Operation) and value.op == "shuffle_xor":
        return False
    variables = {part for part in parts if isinstance(part, simt.Variable)}
    between = walk(tuple(block[source:target])) if variables else ()
    return not any(isinstance(x, simt.Assign) and x.variable in variables for x in between)

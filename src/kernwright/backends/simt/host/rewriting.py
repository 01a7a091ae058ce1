"""Copying IR with some values in place of others. What does not depend on them stays as it is."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar, cast

from kernwright.ir import nodes as ir

_Part = TypeVar("_Part")
_RECORDS = (ir.Index, ir.Carry, ir.Merge)


class Rewriter:
    """`fetch` gives what stands for a value that the copied statements use but do not define."""

    def __init__(
        self, values: Mapping[ir.Value, ir.Value], fetch: Callable[[ir.Value], ir.Value]
    ) -> None:
        self._values, self._fetch = dict(values), fetch
        self._axes: dict[ir.Axis, ir.Axis] = {}

    def value(self, value: ir.Value) -> ir.Value:
        if value not in self._values:
            self._values[value] = self._fetch(value)
        return self._values[value]

    def block(self, block: ir.Block) -> ir.Block:
        return tuple(map(self.statement, block))

    def statement(self, node: ir.Node) -> ir.Node:
        match node:
            case ir.Value():
                return self._define(node)
            case ir.Grid():
                for variable in node.variables:
                    self._define(variable)
                return self._record(node, body=self.block(node.body))
            case ir.Loop():
                self._define(node.variable)
                for carry in node.carries:
                    self._define(carry.current)
                    self._define(carry.result)
                return self._record(node, body=self.block(node.body))
            case ir.If():
                for merge in node.merges:
                    self._define(merge.result)
                if_true, if_false = self.block(node.if_true), self.block(node.if_false)
                return self._record(node, if_true=if_true, if_false=if_false)
            case ir.Require():
                # Its details are worked out from the kernel's own arguments.
                return self._record(node, details=node.details)
        return self._record(node)

    def _define(self, value: ir.Value) -> ir.Value:
        self._values[value] = self._record(value)
        return self._values[value]

    def _record(self, record: _Part, **done: object) -> _Part:
        fields = {name: getattr(record, name) for name in cast(Any, record).__dataclass_fields__}
        parts = {name: done[name] if name in done else self._part(x) for name, x in fields.items()}
        return record if parts == fields else replace(cast(Any, record), **parts)

    def _part(self, part: object) -> object:
        if isinstance(part, ir.Value):
            return self.value(part)
        if isinstance(part, ir.Axis):
            if part not in self._axes:
                self._axes[part] = self._record(part)
            return self._axes[part]
        if isinstance(part, tuple):
            return tuple(map(self._part, part))
        return self._record(part) if isinstance(part, _RECORDS) else part

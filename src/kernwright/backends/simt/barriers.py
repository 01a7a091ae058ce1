"""Keeping just the barriers that separate conflicting accesses.

The lowering marks every place between two statements of the kernel. Accesses between one mark and
the next never conflict; any others to one buffer do, unless both read or both add atomically.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from kernwright.backends.simt import nodes as simt


class _Access(NamedTuple):
    memory: object
    kind: Literal["read", "write", "add"]
    in_device: bool


@dataclass(frozen=True, slots=True)
class _State:
    marks: frozenset[simt.Barrier] = frozenset()
    """The last mark that was passed, on each way here."""
    before: frozenset[_Access] = frozenset()
    """What no barrier has yet ordered, from before those marks."""
    since: frozenset[_Access] = frozenset()

    def __or__(self, other: "_State") -> "_State":
        return _State(
            self.marks | other.marks, self.before | other.before, self.since | other.since
        )


def place_barriers(body: simt.Block, threads: int) -> simt.Block:
    needed: dict[simt.Barrier, bool] = {}
    if threads > 1:
        _visit(body, _State(), needed)
    return _keep(body, needed)


def _after_barrier(accesses: frozenset[_Access], device_memory: bool) -> frozenset[_Access]:
    return frozenset(x for x in accesses if x.in_device and not device_memory)


def _visit(block: simt.Block, state: _State, needed: dict[simt.Barrier, bool]) -> _State:
    for statement in block:
        match statement:
            case simt.Barrier():
                pending = state.before | state.since
                if statement in needed:
                    pending = _after_barrier(pending, needed[statement])
                state = _State(frozenset([statement]), pending)
            case simt.Load(uniform=True):
                before, since = (_after_barrier(x, False) for x in (state.before, state.since))
                state = _State(state.marks, before, since)
            case simt.Load() | simt.Store():
                state = _access(statement, state, needed)
            case simt.If():
                taken = _visit(statement.if_true, state, needed)
                state = taken | _visit(statement.if_false, state, needed)
            case simt.Loop():
                while (after := state | _visit(statement.body, state, needed)) != state:
                    state = after
    return state


def _access(
    statement: simt.Load | simt.Store, state: _State, needed: dict[simt.Barrier, bool]
) -> _State:
    buffer, binding = statement.buffer, statement.buffer.binding
    if binding is not None and (not binding.writable or binding.kind == "status"):
        return state
    access = _Access(
        buffer if buffer.memory is None else buffer.memory,
        "read" if isinstance(statement, simt.Load) else "add" if statement.atomic_add else "write",
        binding is not None,
    )
    before = state.before
    kinds = {other.kind for other in before if other.memory == access.memory}
    if kinds - {access.kind} or "write" in kinds:
        for mark in state.marks:
            needed[mark] = needed.get(mark, False) or access.in_device
        before = _after_barrier(before, access.in_device)
    return _State(state.marks, before, state.since | {access})


def _keep(block: simt.Block, needed: dict[simt.Barrier, bool]) -> simt.Block:
    def rewritten(statement: simt.Statement) -> simt.Statement:
        match statement:
            case simt.Barrier():
                return simt.Barrier(needed[statement])
            case simt.Loop():
                return replace(statement, body=_keep(statement.body, needed))
            case simt.If():
                arms = _keep(statement.if_true, needed), _keep(statement.if_false, needed)
                return simt.If(statement.condition, *arms)
        return statement

    return tuple(rewritten(x) for x in block if not isinstance(x, simt.Barrier) or x in needed)

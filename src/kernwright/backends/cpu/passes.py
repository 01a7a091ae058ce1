"""Gathering a block's statements into passes, each of which goes over a tile just once."""

from dataclasses import dataclass, field

from kernwright.backends.cpu.plan import Plan
from kernwright.ir import nodes as ir
from kernwright.ir.traversal import operands
from kernwright.ir.uses import is_identity

_MOST_REDUCTIONS = 4


@dataclass(slots=True)
class Pass:
    """Reductions along one axis of tiles of one shape, and what is written on the way."""

    shape: ir.Shape = ()
    reductions: list[ir.Reduce] = field(default_factory=list)
    writes: list[ir.Value | ir.Store] = field(default_factory=list)
    """Stores, and tiles whose buffers are filled."""
    next_stores: list[ir.Store] = field(default_factory=list)
    """Stores of the same shape that follow before any other pass."""
    read_again: bool = False
    """Whether the next pass, or one of those stores, loads from a tensor that this one does."""

    @property
    def tiles(self) -> list[ir.Value]:
        written = (node.value if isinstance(node, ir.Store) else node for node in self.writes)
        return [*(node.source for node in self.reductions), *written]


def schedule(block: ir.Block, plan: Plan, streaming: bool) -> list[ir.Node | Pass]:
    """What to run. A pass is put off for as long as nothing needs it, so that others can join."""
    reduced = {node.source.shape for node in block if isinstance(node, ir.Reduce)}
    scheduler = _Scheduler(plan, reduced, streaming)
    for node in block:
        scheduler.add(node)
    scheduler.close_all()
    return scheduler.statements


class _Scheduler:
    def __init__(self, plan: Plan, reduced_shapes: set[ir.Shape], streaming: bool) -> None:
        self.plan, self.reduced_shapes, self.streaming = plan, reduced_shapes, streaming
        self.statements: list[ir.Node | Pass] = []
        self.open, self.last = Pass(), Pass()
        self.during: set[ir.Value] = set()
        """Tiles that need the open pass's buffers, but only at the same position."""
        self.waiting: dict[ir.Value, None] = {}
        """The open pass's results, and the values that are put off until it is over, in order."""

    def add(self, node: ir.Node) -> None:
        if isinstance(node, ir.Value):
            self.add_value(node)
            return
        if isinstance(node, ir.Require) and node.condition not in self.waiting:
            self.statements.append(node)
            return
        if isinstance(node, ir.Store):
            while self.must_wait(node):
                self.close()
            if self.can_store(node):
                self.open.shape = node.shape
                self.open.writes.append(node)
                return
        self.close_all()
        self.statements.append(node)
        if isinstance(node, ir.Store) and node.shape == self.last.shape and not self.streaming:
            self.last.next_stores.append(node)
            self.note_rereading(node)

    def add_value(self, node: ir.Value) -> None:
        buffered, during = node in self.plan.buffered, not self.during.isdisjoint(operands(node))
        if self.must_wait(node):
            self.waiting[node] = None
        elif isinstance(node, ir.Reduce):
            self.waiting[node] = None
            others = self.open.reductions
            alike = len(others) < _MOST_REDUCTIONS and all(x.axis == node.axis for x in others)
            if alike and self.fits(node.source.shape):
                self.open.shape = node.source.shape
                others.append(node)
        elif buffered and isinstance(node, ir.Elementwise) and self.can_write(node):
            self.open.shape = node.shape
            self.open.writes.append(node)
            self.during.add(node)
        elif buffered and during:
            self.waiting[node] = None
        else:
            self.statements.append(node)
            if during:
                self.during.add(node)

    def must_wait(self, node: ir.Value | ir.Store) -> bool:
        """Whether the node needs more of the open pass than its buffers at the same position."""
        inputs = [*operands(node), *(axis.extent for axis in node.shape)]
        aligned = isinstance(node, ir.Elementwise | ir.Reduce | ir.Store) or (
            isinstance(node, ir.View) and is_identity(node)
        )
        if any(x in self.waiting or (x in self.during and not aligned) for x in inputs):
            return True
        stored = (store.tensor for store in self.open.writes if isinstance(store, ir.Store))
        return isinstance(node, ir.Load | ir.Store) and node.tensor in stored

    def fits(self, shape: ir.Shape) -> bool:
        return shape in self.reduced_shapes and self.open.shape in ((), shape)

    def can_write(self, node: ir.Value | ir.Store) -> bool:
        led = any(isinstance(x, ir.Dot | ir.Scan) for x in self.computed_by(node))
        return self.fits(node.shape) and not led

    def can_store(self, store: ir.Store) -> bool:
        """A pass may visit an element twice, and runs ahead of the loads that wait for it."""
        scatters = any(index.start.shape for index in store.indices)
        if store.atomic_add or scatters or self.streaming or not store.value.shape:
            return False
        loaded = self.loaded_by(store, *self.open.writes, *self.waiting)
        return self.can_write(store) and store.tensor not in loaded

    def note_rereading(self, *statements: ir.Value | ir.Store) -> None:
        last = self.last
        if self.loaded_by(*statements) & self.loaded_by(*last.reductions, *last.writes):
            last.read_again = True

    def loaded_by(self, *statements: ir.Value | ir.Store) -> set[ir.Tensor]:
        return {x.tensor for x in self.computed_by(*statements) if isinstance(x, ir.Load)}

    def computed_by(self, *statements: ir.Value | ir.Store) -> set[ir.Value | ir.Store]:
        """The statements, and the unbuffered tiles that they are made of."""
        found, pending = set(statements), list(statements)
        while pending:
            for x in operands(pending.pop()):
                if x.shape and x not in found and x not in self.plan.buffered:
                    found.add(x)
                    pending.append(x)
        return found

    def close(self) -> None:
        """What was put off then comes up again, and may open another pass."""
        done, put_off = self.open, self.waiting
        self.open, self.during, self.waiting = Pass(), set(), {}
        if done.reductions:
            self.statements.append(done)
            self.note_rereading(*done.reductions, *done.writes)
            self.last = done
        else:
            self.statements += done.writes
        for node in put_off:
            if node not in done.reductions:
                self.add_value(node)

    def close_all(self) -> None:
        while self.open.shape:
            self.close()

"""Gathering a block's statements into passes, each of which goes over a tile just once."""

from dataclasses import dataclass, field

from kernwright.backends.cpu.plan import Plan, is_identity
from kernwright.ir import nodes as ir
from kernwright.ir.traversal import operands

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
    scheduler.close()
    return scheduler.statements


class _Scheduler:
    def __init__(self, plan: Plan, reduced_shapes: set[ir.Shape], streaming: bool) -> None:
        self.plan, self.reduced_shapes, self.streaming = plan, reduced_shapes, streaming
        self.statements: list[ir.Node | Pass] = []
        self.open = Pass()
        self.during: set[ir.Value] = set()
        """Tiles that need the open pass's buffers, but only at the same position."""
        self.after: dict[ir.Value, None] = {}
        """Values that need the whole of the open pass, in order."""
        self.last = Pass()

    def add(self, node: ir.Node) -> None:
        if isinstance(node, ir.Value):
            self.add_value(node)
        elif isinstance(node, ir.Require) and node.condition not in self.after:
            self.statements.append(node)
        elif isinstance(node, ir.Store) and self.can_store(node):
            self.join(node, node.shape)
        else:
            self.close()
            self.statements.append(node)
            if isinstance(node, ir.Store) and node.shape == self.last.shape and not self.streaming:
                self.last.next_stores.append(node)

    def add_value(self, node: ir.Value) -> None:
        buffered, must_wait = node in self.plan.buffered, self.must_wait(node)
        fills = buffered and isinstance(node, ir.Elementwise) and self.can_write(node)
        if isinstance(node, ir.Reduce):
            others = self.open.reductions
            if (
                must_wait
                or len(others) == _MOST_REDUCTIONS
                or any(x.axis != node.axis for x in others)
            ):
                self.close()
            self.join(node, node.source.shape)
        elif fills:
            if must_wait:
                self.close()
            self.join(node, node.shape)
        elif must_wait or (buffered and not self.during.isdisjoint(operands(node))):
            self.after[node] = None
        else:
            self.statements.append(node)
            if not self.during.isdisjoint(operands(node)):
                self.during.add(node)

    def must_wait(self, node: ir.Value | ir.Store) -> bool:
        """Whether the node needs more of the open pass than its buffers at the same position."""
        inputs = [*operands(node), *(axis.extent for axis in node.shape)]
        aligned = isinstance(node, ir.Elementwise | ir.Reduce | ir.Store) or (
            isinstance(node, ir.View) and is_identity(node)
        )
        if any(x in self.after or (x in self.during and not aligned) for x in inputs):
            return True
        stored = (store.tensor for store in self.open.writes if isinstance(store, ir.Store))
        return isinstance(node, ir.Load | ir.Store) and node.tensor in stored

    def can_write(self, node: ir.Value | ir.Store) -> bool:
        led = any(isinstance(x, ir.Dot | ir.Scan) for x in self.computed_by(node))
        return node.shape in self.reduced_shapes and not led

    def can_store(self, store: ir.Store) -> bool:
        """A pass may visit an element twice, and runs ahead of the loads that wait for it."""
        if store.atomic_add or self.streaming or self.must_wait(store) or not self.can_write(store):
            return False
        pending = [store, *self.open.writes, *self.after]
        loads = (x for node in pending for x in self.computed_by(node) if isinstance(x, ir.Load))
        scatters = any(index.start.shape for index in store.indices)
        return (
            bool(store.value.shape)
            and not scatters
            and all(x.tensor is not store.tensor for x in loads)
        )

    def computed_by(self, statement: ir.Value | ir.Store) -> set[ir.Value | ir.Store]:
        """The statement, and the unbuffered tiles that it is made of."""
        found, pending = {statement}, [statement]
        while pending:
            for x in operands(pending.pop()):
                if x.shape and x not in found and x not in self.plan.buffered:
                    found.add(x)
                    pending.append(x)
        return found

    def join(self, node: ir.Value | ir.Store, shape: ir.Shape) -> None:
        if shape != self.open.shape:
            self.close()
        self.open.shape = shape
        if isinstance(node, ir.Reduce):
            self.open.reductions.append(node)
            self.after[node] = None
        else:
            self.open.writes.append(node)
            if isinstance(node, ir.Value):
                self.during.add(node)

    def close(self) -> None:
        if self.open.reductions:
            self.statements.append(self.open)
            self.last = self.open
        else:
            self.statements += self.open.writes
        self.statements += (node for node in self.after if not isinstance(node, ir.Reduce))
        self.open, self.during, self.after = Pass(), set(), {}

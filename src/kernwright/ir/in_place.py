"""Whether a kernel means the same when it reads an input from the output that replaces it."""

from collections.abc import Sequence

from kernwright.ir import nodes as ir
from kernwright.ir.traversal import same_value, walk


def reads_before_writing(function: ir.Function, source: ir.Tensor, target: ir.Tensor) -> bool:
    """If the two are one array, not empty, whether no load of `source` sees a store to `target`.

    `source` is never stored to.
    """
    _, rest = _split_at_first_store(function.body, target)
    if not rest or not isinstance(rest[0], ir.Grid) or _loads(rest[1:], source):
        return False
    return _step_reads_first(rest[0].body, source, target)


def _step_reads_first(block: ir.Block, source: ir.Tensor, target: ir.Tensor) -> bool:
    """Steps do not race, so no other step writes what this one is sure to write."""
    before, rest = _split_at_first_store(block, target)
    if not _loads(rest, source):
        sure = [x for x in _stores(rest, target) if x in rest and not (x.mask or x.atomic_add)]
        return all(any(_covers(store, load) for store in sure) for load in _loads(before, source))
    loop, *after = rest
    if not isinstance(loop, ir.Loop) or _loads((*before, *after), source):
        return False
    # One turn must not read what an earlier one wrote.
    by_axis = zip(*(store.indices for store in _stores(loop.body, target)), strict=True)
    apart = any(all(x.start is loop.variable and x.axis is None for x in xs) for xs in by_axis)
    return apart and _step_reads_first(loop.body, source, target)


def _covers(store: ir.Store, load: ir.Load) -> bool:
    """Whether the store reaches every element that the load does."""

    def whole_axis(extent: ir.Value) -> int | None:
        if isinstance(extent, ir.Size) and extent.tensor in (store.tensor, load.tensor):
            return extent.axis
        return None

    def is_filled(axis: ir.Axis) -> bool:
        constant = isinstance(axis.extent, ir.Constant) and axis.extent.value > 0
        return constant or axis.kind == "tile" or whole_axis(axis.extent) is not None

    def reaches(written: ir.Index, read: ir.Index) -> bool:
        if written.start.shape or not same_value(written.start, read.start):
            return False
        if read.axis is None:
            return written.axis is None or is_filled(store.shape[written.axis])
        if written.axis is None or written.step != read.step:
            return False
        stored, loaded = store.shape[written.axis].extent, load.shape[read.axis].extent
        return same_value(stored, loaded) or whole_axis(stored) == whole_axis(loaded) is not None

    return all(map(reaches, store.indices, load.indices))


def _split_at_first_store(block: ir.Block, tensor: ir.Tensor) -> tuple[ir.Block, ir.Block]:
    at = next((at for at, node in enumerate(block) if _stores([node], tensor)), len(block))
    return block[:at], block[at:]


def _loads(nodes: Sequence[ir.Node], tensor: ir.Tensor) -> list[ir.Load]:
    return [x for x in walk(tuple(nodes)) if isinstance(x, ir.Load) and x.tensor is tensor]


def _stores(nodes: Sequence[ir.Node], tensor: ir.Tensor) -> list[ir.Store]:
    return [x for x in walk(tuple(nodes)) if isinstance(x, ir.Store) and x.tensor is tensor]

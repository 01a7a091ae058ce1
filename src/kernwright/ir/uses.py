"""Where each tile is needed, for back ends that compute a tile in the statements that use it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TypeAlias

from kernwright.ir import nodes as ir
from kernwright.ir.traversal import operands, same_indices

_DEEPEST_FUSION = 48

Storage: TypeAlias = ir.Tensor | ir.Variable
"""Memory that is written more than once: a tensor, or the buffer of a carried tile."""


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    """A statement, which computes the unbuffered tiles that it uses."""

    position: int
    scopes: tuple[object, ...]
    """The loops, grids and arms of branches around it."""
    node: ir.Node | None
    writes: Storage | None = None
    copied: ir.Value | None = None
    """The tile that it hands over to a variable."""


@dataclass(frozen=True, slots=True)
class Use:
    site: Site
    aligned: bool
    """Whether element i of the site's result takes element i of the tile, and no other."""
    repeated: bool = False


def is_identity(view: ir.View) -> bool:
    """Whether a view only renames axes."""
    return len(view.indices) == len(view.shape) and all(
        index == ir.Index(ir.ZERO, axis, 1) for axis, index in enumerate(view.indices)
    )


def loops_between(outer: Site, inner: Site) -> list[object]:
    return [s for s in inner.scopes[len(outer.scopes) :] if isinstance(s, ir.Loop | ir.Grid)]


class Uses:
    """A planner goes through `sites` backwards, and calls `pass_on` for each that has a node."""

    def __init__(self, function: ir.Function) -> None:
        self.sites: list[Site] = []
        self.of: dict[ir.Value, set[Use]] = defaultdict(set)
        self.merges: list[tuple[ir.Merge, Site]] = []
        self._writers: dict[Storage, list[Site]] = defaultdict(list)
        self._depths: dict[ir.Value, int] = defaultdict(int)
        self._number(function.body, ())

    def _site(
        self,
        scopes: tuple[object, ...],
        node: ir.Node | None,
        writes: Storage | None = None,
        copied: ir.Value | None = None,
    ) -> Site:
        self.sites.append(Site(len(self.sites), scopes, node, writes, copied))
        if writes:
            self._writers[writes].append(self.sites[-1])
        return self.sites[-1]

    def _copy(self, value: ir.Value, to: ir.Variable, scopes: tuple[object, ...]) -> None:
        if value.shape and value is not to:
            self.of[value].add(Use(self._site(scopes, None, to, value), aligned=True))

    def _number(self, block: ir.Block, scopes: tuple[object, ...]) -> None:
        """List the statements in the order in which they run."""
        for node in block:
            match node:
                case ir.Value():
                    self._site(scopes, node)
                case ir.Store():
                    self._site(scopes, node, node.tensor)
                case ir.Grid():
                    self._number(node.body, (*scopes, node))
                case ir.Loop():
                    for carry in node.carries:
                        self._copy(carry.initial, carry.current, scopes)
                    self._number(node.body, (*scopes, node))
                    for carry in node.carries:
                        self._copy(carry.following, carry.current, (*scopes, node))
                case ir.If():
                    branch = self._site(scopes, None)
                    self.merges += ((merge, branch) for merge in node.merges)
                    for taken, arm in ((True, node.if_true), (False, node.if_false)):
                        inner = (*scopes, (node, taken))
                        self._number(arm, inner)
                        for merge in node.merges:
                            value = merge.if_true if taken else merge.if_false
                            self._copy(value, merge.result, inner)

    def pass_on(self, site: Site, fused: bool) -> None:
        """The site's operands are needed there or, if its tile is fused, wherever that is."""
        node = site.node
        assert node is not None
        uses, depth = {Use(site, aligned=True)}, 0
        if fused and isinstance(node, ir.Value):
            uses = self.of[node]
            depth = 0 if isinstance(node, ir.Dot | ir.Scan) else self._depths[node] + 1
        aligned, repeated = not isinstance(node, ir.Reduce | ir.Scan | ir.Dot), False
        if isinstance(node, ir.View):
            aligned = is_identity(node)
            followed = {index.axis for index in node.indices}
            repeated = any(a.capacity != 1 for p, a in enumerate(node.shape) if p not in followed)
        for operand in operands(node):
            if operand.shape:
                self._depths[operand] = max(self._depths[operand], depth)
                self.of[operand].update(
                    Use(use.site, use.aligned and aligned, use.repeated or repeated) for use in uses
                )

    def cannot_wait(self, node: ir.Value, site: Site) -> bool:
        """Whether a tile must be computed where it stands, and not later in its users."""
        too_deep = self._depths[node] > _DEEPEST_FUSION
        return too_deep or any(self._is_overwritten(node, site, use) for use in self.of[node])

    def _is_overwritten(self, node: ir.Value, site: Site, use: Use) -> bool:
        """Whether memory that the node reads may have changed by the time of this use."""
        storages: list[Storage] = [x for x in operands(node) if isinstance(x, ir.Variable)]
        if isinstance(node, ir.Load):
            storages.append(node.tensor)
        loops = loops_between(site, use.site)
        for storage in storages:
            for writer in self._writers.get(storage, ()):
                in_place = writer is use.site and use.aligned and _in_place(node, writer, storage)
                if any(loop in writer.scopes for loop in loops):
                    return True
                if site.position < writer.position <= use.site.position and not in_place:
                    return True
        return False


def _in_place(node: ir.Value, writer: Site, storage: Storage) -> bool:
    """Whether the writer replaces each element just after this node has read that same one."""
    if isinstance(storage, ir.Variable):
        return isinstance(node, ir.Elementwise) or (isinstance(node, ir.View) and is_identity(node))
    store = writer.node
    assert isinstance(node, ir.Load) and isinstance(store, ir.Store)
    return same_indices(node.indices, store.indices)

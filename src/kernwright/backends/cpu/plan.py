"""Which tiles get a buffer. All others are computed where they are used, in their user's loop."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TypeAlias

from kernwright.ir import nodes as ir
from kernwright.ir.traversal import operands, same_indices

_EXPENSIVE = 10
_DEEPEST_FUSION = 48
_LARGEST_OPTIONAL_BUFFER = 1 << 22
_COSTS = {"div": 6, "sqrt": 6, "rsqrt": 10, "floordiv": 8, "mod": 10, "pow": 40, "cast": 1}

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


@dataclass(frozen=True, slots=True)
class _Use:
    site: Site
    aligned: bool
    """Whether element i of the site's result takes element i of the tile, and no other."""
    repeated: bool = False


@dataclass(slots=True)
class Plan:
    buffered: set[ir.Value] = field(default_factory=set)
    fused_dots: set[ir.Dot] = field(default_factory=set)
    """The dots that hand their registers straight to the one statement that uses them."""
    fused_scans: dict[ir.Store, ir.Scan] = field(default_factory=dict)
    """The running sums that do likewise, by the store that uses them."""
    costs: dict[ir.Value, int] = field(default_factory=dict)
    heirs: dict[ir.Variable, ir.Value] = field(default_factory=dict)
    """Results of branches that take over the buffer of the tile which one arm leaves alone."""


def make_plan(function: ir.Function) -> Plan:
    planner = _Planner()
    planner.number(function.body, ())
    for site in reversed(planner.sites):
        planner.decide(site)
    for merge, branch in planner.merges:
        planner.inherit(merge, branch)
    return planner.plan


def is_identity(view: ir.View) -> bool:
    """Whether a view only renames axes."""
    return len(view.indices) == len(view.shape) and all(
        index == ir.Index(ir.ZERO, axis, 1) for axis, index in enumerate(view.indices)
    )


class _Planner:
    def __init__(self) -> None:
        self.plan = Plan()
        self.sites: list[Site] = []
        self.uses: dict[ir.Value, set[_Use]] = defaultdict(set)
        self.writers: dict[Storage, list[Site]] = defaultdict(list)
        self.depths: dict[ir.Value, int] = defaultdict(int)
        self.led_sites: set[Site] = set()
        """Statements that run in the loops of a dot or a scan, and not in their own."""
        self.merges: list[tuple[ir.Merge, Site]] = []

    def site(
        self, scopes: tuple[object, ...], node: ir.Node | None, writes: Storage | None = None
    ) -> Site:
        self.sites.append(Site(len(self.sites), scopes, node, writes))
        if writes:
            self.writers[writes].append(self.sites[-1])
        return self.sites[-1]

    def copy(self, value: ir.Value, to: ir.Variable, scopes: tuple[object, ...]) -> None:
        if value.shape and value is not to:
            self.uses[value].add(_Use(self.site(scopes, None, to), aligned=True))

    def number(self, block: ir.Block, scopes: tuple[object, ...]) -> None:
        """List the statements in the order in which they run."""
        for node in block:
            match node:
                case ir.Value():
                    self.site(scopes, node)
                    self.plan.costs[node] = self.cost(node)
                case ir.Store():
                    self.site(scopes, node, node.tensor)
                case ir.Grid():
                    self.number(node.body, (*scopes, node))
                case ir.Loop():
                    for carry in node.carries:
                        self.copy(carry.initial, carry.current, scopes)
                    self.number(node.body, (*scopes, node))
                    for carry in node.carries:
                        self.copy(carry.following, carry.current, (*scopes, node))
                case ir.If():
                    branch = self.site(scopes, None)
                    self.merges += ((merge, branch) for merge in node.merges)
                    for taken, arm in ((True, node.if_true), (False, node.if_false)):
                        inner = (*scopes, (node, taken))
                        self.number(arm, inner)
                        for merge in node.merges:
                            self.copy(
                                merge.if_true if taken else merge.if_false, merge.result, inner
                            )

    def cost(self, node: ir.Value) -> int:
        """Roughly the instructions for one vector, if nothing before it is buffered."""
        if not node.shape or isinstance(node, ir.Reduce | ir.Scan | ir.Dot):
            return 0
        own = 0
        if isinstance(node, ir.Elementwise):
            heavy = node.op in ir.FLOAT_FUNCTIONS and node.op not in ("floor", "round")
            own = _COSTS.get(node.op, 16 if heavy else 1)
        elif isinstance(node, ir.Load):
            own = 4 if any(index.start.shape for index in node.indices) else 1
        return min(own + sum(self.plan.costs.get(x, 0) for x in set(operands(node))), 1000)

    def decide(self, site: Site) -> None:
        node = site.node
        if node is None:
            return
        uses, depth = {_Use(site, aligned=True)}, 0
        if isinstance(node, ir.Value) and node.shape and node not in self.plan.buffered:
            if self.needs_buffer(node, site):
                self.plan.buffered.add(node)
            elif isinstance(node, ir.Dot | ir.Scan):
                (use,) = uses = self.uses[node]
                self.led_sites.add(use.site)
                if isinstance(node, ir.Dot):
                    self.plan.fused_dots.add(node)
                elif isinstance(use.site.node, ir.Store):
                    self.plan.fused_scans[use.site.node] = node
            else:
                uses, depth = self.uses[node], self.depths[node] + 1

        aligned = not isinstance(node, ir.Reduce | ir.Scan | ir.Dot)
        repeated = False
        if isinstance(node, ir.View):
            if any(index.start.shape for index in node.indices):
                self.plan.buffered.add(node.source)
            aligned = is_identity(node)
            followed = {index.axis for index in node.indices}
            repeated = any(a.capacity != 1 for p, a in enumerate(node.shape) if p not in followed)
        for operand in operands(node):
            if operand.shape:
                self.depths[operand] = max(self.depths[operand], depth)
                self.uses[operand].update(
                    _Use(use.site, use.aligned and aligned, use.repeated or repeated)
                    for use in uses
                )

    def needs_buffer(self, node: ir.Value, site: Site) -> bool:
        uses = self.uses[node]
        if isinstance(node, ir.Reduce) or self.depths[node] > _DEEPEST_FUSION:
            return True
        if any(self.is_overwritten(node, site, use) for use in uses):
            return True
        if isinstance(node, ir.Dot | ir.Scan):
            return len(uses) != 1 or not all(self.can_lead(use, site) for use in uses)
        # A float operand of products in a later loop competes with them, however cheap it is.
        invariant = node.dtype.kind == "f" and any(
            isinstance(use.site.node, ir.Dot | ir.Reduce) or use.site in self.led_sites
            for use in uses
            if not use.aligned and _loops_between(site, use.site)
        )
        if isinstance(node, ir.View) or self.plan.costs[node] < (2 if invariant else _EXPENSIVE):
            return False
        size = 1
        for axis in node.shape:
            size *= _LARGEST_OPTIONAL_BUFFER + 1 if axis.capacity is None else axis.capacity
        again = len(uses) > 1 or any(use.repeated or _loops_between(site, use.site) for use in uses)
        return again and size <= _LARGEST_OPTIONAL_BUFFER

    def inherit(self, merge: ir.Merge, branch: Site) -> None:
        """`if edge: x = f(x)` works in place, if that is the last use of `x`."""
        for site in self.sites[: branch.position]:
            value = site.node
            if value in (merge.if_true, merge.if_false) and value in self.plan.buffered:
                later = (use for use in self.uses[value] if use.site.position > branch.position)
                in_place = all(use.aligned and use.site.writes is merge.result for use in later)
                if in_place and site.scopes == branch.scopes:
                    self.plan.heirs[merge.result] = value

    def can_lead(self, use: _Use, site: Site) -> bool:
        user = use.site.node
        if isinstance(site.node, ir.Scan) and not isinstance(user, ir.Store):
            return False
        atomic = isinstance(user, ir.Store) and user.atomic_add
        free = use.site not in self.led_sites and not isinstance(user, ir.Dot)
        return use.aligned and free and not atomic and use.site.scopes == site.scopes

    def is_overwritten(self, node: ir.Value, site: Site, use: _Use) -> bool:
        """Whether memory that the node reads may have changed by the time of this use."""
        storages: list[Storage] = [x for x in operands(node) if isinstance(x, ir.Variable)]
        if isinstance(node, ir.Load):
            storages.append(node.tensor)
        loops = _loops_between(site, use.site)
        for storage in storages:
            for writer in self.writers.get(storage, ()):
                in_place = writer is use.site and use.aligned and _in_place(node, writer, storage)
                if any(loop in writer.scopes for loop in loops):
                    return True
                if site.position < writer.position <= use.site.position and not in_place:
                    return True
        return False


def _loops_between(outer: Site, inner: Site) -> list[object]:
    return [s for s in inner.scopes[len(outer.scopes) :] if isinstance(s, ir.Loop | ir.Grid)]


def _in_place(node: ir.Value, writer: Site, storage: Storage) -> bool:
    """Whether the writer replaces each element just after this node has read that same one."""
    if isinstance(storage, ir.Variable):
        return isinstance(node, ir.Elementwise) or (isinstance(node, ir.View) and is_identity(node))
    store = writer.node
    assert isinstance(node, ir.Load) and isinstance(store, ir.Store)
    return same_indices(node.indices, store.indices)

"""A grid step as a list of tasks: passes of the workgroup over a tile.

A few tiles are kept, in registers or in memory. All others are computed in the tasks that use them.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

from kernwright.ir import nodes as ir
from kernwright.ir.traversal import operands
from kernwright.ir.uses import Site, Uses


@dataclass(frozen=True, slots=True)
class Product:
    """`result` is the dot, or its sum with `addend`, at which the accumulators then start."""

    result: ir.Value
    dot: ir.Dot
    addend: ir.Value | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Task:
    shape: ir.Shape
    values: tuple[ir.Value, ...]
    """What it evaluates at each position."""
    results: tuple[ir.Value, ...] = ()
    """The kept tile that each of the values becomes, or is reduced to."""
    reduced: tuple[int, ...] = ()
    store: ir.Store | None = None
    lead: Product | ir.Scan | None = None
    """What is computed for a whole chunk before the values, which use it."""


@dataclass(slots=True)
class Plan:
    tasks: dict[Hashable, Task] = field(default_factory=dict)
    """By the node at which each runs; a hand-over's key is its value and its variable."""
    kept: set[ir.Value] = field(default_factory=set)
    same_as: dict[ir.Value, ir.Value] = field(default_factory=dict)
    """Each carry's result, and its variable in the loop."""


def make_plan(function: ir.Function) -> Plan:
    return _Planner(function).plan()


class _Planner:
    def __init__(self, function: ir.Function) -> None:
        self.uses, self.result = Uses(function), Plan()
        sites = self.uses.sites
        self.site_of = {site.node: site for site in sites if site.node}
        self.users = Counter(x for site in sites if site.node for x in operands(site.node))
        self.users.update(site.copied for site in sites if site.copied)
        self.leads: dict[Site, Product | ir.Scan] = {}
        self.absorbed: set[ir.Value] = set()
        """Dots that are part of a sum's product, and reductions that are part of a wider one."""
        self.products: dict[ir.Value, Product] = {}
        self.wanted: set[ir.Value] = set()
        """Tiles that are better kept, although they could be computed again."""

    def plan(self) -> Plan:
        for site in self.uses.sites:
            self.look_ahead(site)
        for site in reversed(self.uses.sites):
            if site.node is not None:
                self.uses.pass_on(site, self.fuses(site))
        last: Site | None = None
        for site in self.uses.sites:
            if isinstance(site.writes, ir.Variable):
                self.result.kept.add(site.writes)
            if (task := self.task(site)) is None:
                continue
            if last and self.can_join(last, site, task):
                earlier = self.result.tasks.pop(last.node)
                values, results = earlier.values + task.values, earlier.results + task.results
                task = replace(task, values=values, results=results)
            self.result.tasks[site.node or (site.copied, site.writes)] = task
            last = site if task.reduced else None
        loops = {x for site in self.uses.sites for x in site.scopes if isinstance(x, ir.Loop)}
        self.result.same_as = {c.result: c.current for loop in loops for c in loop.carries}
        return self.result

    def only_for(self, value: ir.Value, site: Site) -> bool:
        """Whether the site, in the same block, is the value's one user."""
        return self.users[value] == 1 and self.site_of[value].scopes == site.scopes

    def look_ahead(self, site: Site) -> None:
        match node := site.node:
            case ir.Dot():
                self.products[node] = Product(node, node)
                # Each element of an operand is needed many times, by many threads.
                for operand in (node.left, node.right):
                    if isinstance(operand, ir.Elementwise) and any(self.states(operand)):
                        self.wanted.add(operand)
            case ir.Elementwise(op="add", operands=(first, second)):
                for addend, dot in ((first, second), (second, first)):
                    # A sum that is rescaled on its way, as attention's is, may run over a million
                    # terms. It is more accurate if each dot starts from zero.
                    running = isinstance(addend, ir.Variable) or addend in self.products
                    if isinstance(dot, ir.Dot) and running and self.only_for(dot, site):
                        self.products[node] = Product(node, dot, addend)
                        self.absorbed.add(dot)
                        break
            case ir.Reduce(source=ir.Reduce() as inner) if inner.op == node.op != "argmax":
                if self.only_for(inner, site):
                    self.absorbed.add(inner)

    def states(self, value: ir.Value) -> Iterator[ir.Value]:
        """The carried tiles and products that a tile is made from, element by element."""
        pending, seen = [value], set()
        while pending:
            if (node := pending.pop()).shape and node not in seen:
                seen.add(node)
                if isinstance(node, ir.Variable) or node in self.products:
                    yield node
                elif isinstance(node, ir.Elementwise | ir.View):
                    pending += operands(node)

    def fuses(self, site: Site) -> bool:
        node = site.node
        if not isinstance(node, ir.Value) or not node.shape:
            return False
        waits = not self.uses.cannot_wait(node, site)
        if node in self.absorbed:
            if waits:
                return True
            self.separate(node)
        lead = self.products.get(node) or (node if isinstance(node, ir.Scan) else None)
        if lead is None:
            if waits and not isinstance(node, ir.Reduce) and node not in self.wanted:
                return True
        elif waits and len(uses := self.uses.of[node]) == 1:
            (use,) = uses
            plain = not isinstance(use.site.node, ir.Reduce) and use.site not in self.leads
            if use.aligned and plain and use.site.scopes == site.scopes:
                self.leads[use.site] = lead
                return True
        if lead is not None:
            self.leads[site] = lead
        self.result.kept.add(node)
        return False

    def separate(self, node: ir.Value) -> None:
        """Give a task of its own to what was to be part of a later one."""
        self.absorbed.remove(node)
        for site, lead in list(self.leads.items()):
            if isinstance(lead, Product) and lead.dot is node:
                del self.leads[site]

    def task(self, site: Site) -> Task | None:
        node, lead = site.node, self.leads.get(site)
        if site.copied and isinstance(site.writes, ir.Variable):
            return Task(site.copied.shape, (site.copied,), (site.writes,), lead=lead)
        if isinstance(node, ir.Store):
            return Task(node.shape, tuple(operands(node)), store=node, lead=lead)
        if isinstance(node, ir.Reduce) and node not in self.absorbed:
            source, reduced = node.source, [node.axis]
            while isinstance(source, ir.Reduce) and source in self.absorbed:
                reduced = [source.axis, *(x + (x >= source.axis) for x in reduced)]
                source = source.source
            return Task(source.shape, (source,), (node,), tuple(sorted(reduced)))
        if isinstance(node, ir.Value) and node in self.result.kept:
            return Task(node.shape, (node,), (node,), lead=lead)
        return None

    def can_join(self, last: Site, site: Site, task: Task) -> bool:
        """Whether the reductions at `last` can wait for this one, and share its pass."""
        earlier = self.result.tasks[last.node]
        alike = (earlier.shape, earlier.reduced, last.scopes) == (
            task.shape,
            task.reduced,
            site.scopes,
        )
        results = earlier.results
        # A scalar may steer a branch or a requirement, which have no place among the sites.
        if not alike or not all(result.shape for result in results):
            return False
        return all(use.site.position > site.position for x in results for use in self.uses.of[x])

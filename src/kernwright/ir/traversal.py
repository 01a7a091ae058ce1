"""Walking the IR."""

from collections.abc import Iterator

from kernwright.ir import nodes as ir


def operands(node: ir.Node) -> list[ir.Value]:
    """The values that a node reads itself, without those that its blocks read or yield."""
    match node:
        case ir.Elementwise():
            return list(node.operands)
        case ir.View():
            return [node.source, *(index.start for index in node.indices)]
        case ir.Load():
            return _addressing(node)
        case ir.Store():
            return [node.value, *_addressing(node)]
        case ir.Reduce() | ir.Scan():
            return [node.source]
        case ir.Dot():
            return [node.left, node.right]
        case ir.Require() | ir.If():
            return [node.condition]
        case ir.Loop():
            return [node.start, node.stop, node.step]
        case ir.Grid():
            return [*node.sizes, *node.blocks]
    return []


def _addressing(node: ir.Load | ir.Store) -> list[ir.Value]:
    return [index.start for index in node.indices] + ([node.mask] if node.mask else [])


def blocks(node: ir.Node) -> tuple[ir.Block, ...]:
    if isinstance(node, ir.Loop | ir.Grid):
        return (node.body,)
    if isinstance(node, ir.If):
        return (node.if_true, node.if_false)
    return ()


def walk(block: ir.Block) -> Iterator[ir.Node]:
    """Every node of a block and of the blocks inside it, in program order."""
    for node in block:
        yield node
        for inner in blocks(node):
            yield from walk(inner)


def requirements(function: ir.Function) -> list[ir.Require]:
    return [node for node in walk(function.body) if isinstance(node, ir.Require)]


def same_indices(first: tuple[ir.Index, ...], second: tuple[ir.Index, ...]) -> bool:
    """Whether two accesses reach the same distinct elements in the same order."""
    return len(first) == len(second) and all(
        (a.axis, a.step) == (b.axis, b.step) and not a.start.shape and same_value(a.start, b.start)
        for a, b in zip(first, second, strict=True)
    )


def same_value(first: ir.Value, second: ir.Value) -> bool:
    if isinstance(first, ir.Constant) and isinstance(second, ir.Constant):
        return first.dtype == second.dtype and repr(first.value) == repr(second.value)
    return first is second

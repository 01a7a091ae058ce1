"""Passes over the IR."""

from dataclasses import replace

from kernwright.ir import nodes as ir
from kernwright.ir.traversal import operands, walk


def remove_dead_code(function: ir.Function) -> ir.Function:
    """Drop the values, carries and merges that no store or requirement depends on."""
    sources: dict[ir.Value, list[ir.Value]] = {}
    pending: list[ir.Value] = []
    for node in walk(function.body):
        if not isinstance(node, ir.Value):
            pending += operands(node)
        if isinstance(node, ir.Store):
            pending += (axis.extent for axis in node.shape)
        elif isinstance(node, ir.Loop):
            for carry in node.carries:
                sources[carry.current] = [carry.initial, carry.following]
                sources[carry.result] = [carry.current]
        elif isinstance(node, ir.If):
            for merge in node.merges:
                sources[merge.result] = [merge.if_true, merge.if_false]

    live: set[ir.Value] = set()
    while pending:
        value = pending.pop()
        if value not in live:
            live.add(value)
            pending += operands(value) + sources.get(value, [])
            pending += (axis.extent for axis in value.shape)

    def sweep(block: ir.Block) -> ir.Block:
        return tuple(prune(n) for n in block if not isinstance(n, ir.Value) or n in live)

    def prune(node: ir.Node) -> ir.Node:
        match node:
            case ir.Loop():
                carries = tuple(carry for carry in node.carries if carry.current in live)
                return replace(node, body=sweep(node.body), carries=carries)
            case ir.If():
                merges = tuple(merge for merge in node.merges if merge.result in live)
                return ir.If(node.condition, sweep(node.if_true), sweep(node.if_false), merges)
            case ir.Grid():
                return replace(node, body=sweep(node.body))
        return node

    return replace(function, body=sweep(function.body))

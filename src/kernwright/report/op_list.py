"""The list of ops."""

import itertools
from collections.abc import Sequence

from rich.console import Console

from kernwright.ops.listing import OpSummary
from kernwright.report.text import show


def print_ops(console: Console, ops: Sequence[OpSummary]) -> None:
    for family, members in itertools.groupby(ops, lambda op: op.family):
        show(console, family, "bold")
        for op in members:
            arguments = ", ".join((*op.inputs, *(f"{name}=" for name in op.attributes)))
            show(console, f"{op.name}({arguments})", indent=2, hang=4)

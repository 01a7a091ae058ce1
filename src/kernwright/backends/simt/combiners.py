"""What a reduction carries, and how two of those become one."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from kernwright import dtypes
from kernwright.backends.simt import nodes as simt
from kernwright.backends.simt.builder import Builder
from kernwright.backends.simt.spreads import Spread
from kernwright.backends.simt.sweeps import Chunk, Range, Sweeper
from kernwright.dtypes import DType

State: TypeAlias = tuple[simt.Value, ...]
"""A value, and for argmax its position."""
_TURNS_PER_BLOCK = 128


@dataclass(frozen=True, slots=True)
class Combiner:
    builder: Builder
    op: str
    dtype: DType

    def identity(self) -> State:
        constant = self.builder.constant
        if self.op == "sum":
            return (constant(0, self.dtype),)
        low, high = -math.inf, math.inf
        if not dtypes.is_float(self.dtype):
            low, high = np.iinfo(self.dtype).min, np.iinfo(self.dtype).max
        value = constant(high if self.op == "min" else low, self.dtype)
        return (value, constant((1 << 31) - 1)) if self.op == "argmax" else (value,)

    def only_if(self, condition: simt.Value, state: State) -> State:
        pairs = zip(state, self.identity(), strict=True)
        return tuple(self.builder.compute("where", condition, *pair) for pair in pairs)

    def combine(self, first: State, second: State) -> State:
        """Commutative, so that threads which swap their states get the same result."""
        compute = self.builder.compute
        if self.op != "argmax":
            op = "add" if self.op == "sum" else self.op
            return (compute(op, first[0], second[0], name=self.op),)
        (a, a_at), (b, b_at) = first, second
        earlier = compute("lt", b_at, a_at)
        wins = compute("or", compute("gt", b, a), compute("and", compute("eq", b, a), earlier))
        if dtypes.is_float(self.dtype):
            a_nan, b_nan = compute("isnan", a), compute("isnan", b)
            wins = compute(
                "where", a_nan, compute("and", b_nan, earlier), compute("or", b_nan, wins)
            )
        return compute("where", wins, b, a, name="top"), compute(
            "where", wins, b_at, a_at, name="at"
        )

    def tree(self, states: Sequence[State]) -> State:
        if len(states) == 1:
            return states[0]
        half = len(states) // 2
        return self.combine(self.tree(states[:half]), self.tree(states[half:]))


class Totals:
    """States that are carried round a loop."""

    def __init__(self, builder: Builder, combiners: Sequence[Combiner]) -> None:
        self._builder, self._combiners = builder, combiners
        self._variables = [[builder.declare(c.op, x) for x in c.identity()] for c in combiners]

    def read(self) -> list[State]:
        return [tuple(map(self._builder.read, variables)) for variables in self._variables]

    def add(self, states: Sequence[State]) -> None:
        for combiner, variables, state in zip(
            self._combiners, self._variables, states, strict=True
        ):
            combined = combiner.combine(tuple(map(self._builder.read, variables)), state)
            for variable, value in zip(variables, combined, strict=True):
                self._builder.emit(simt.Assign(variable, value))


@contextmanager
def turns(
    sweeper: Sweeper,
    axes: Sequence[Range],
    spreads: Sequence[Spread],
    combiners: Sequence[Combiner],
    totals: Totals,
) -> Iterator[tuple[Chunk, list[Totals]]]:
    """The body runs for each chunk, and adds to the last of the totals that it is given.

    A long sum of floats goes by blocks, so that no small term meets a huge total.
    """
    builder = sweeper.builder
    long = [number for number, axis in enumerate(axes) if axis.facts.capacity is None]
    if not long or not any(x.op == "sum" and dtypes.is_float(x.dtype) for x in combiners):
        with sweeper.chunks(axes, spreads) as chunk:
            yield chunk, [totals]
        return
    extent, block = axes[long[0]].extent, spreads[long[0]].span * _TURNS_PER_BLOCK
    with builder.loop("block", 0, extent, block) as start:
        inner = Totals(builder, combiners)
        stop = builder.compute("min", builder.compute("add", start, block), extent, name="stop")
        with sweeper.chunks(axes, spreads, (long[0], start, stop)) as chunk:
            yield chunk, [totals, inner]
        totals.add(inner.read())

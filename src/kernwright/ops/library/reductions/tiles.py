"""Helpers for kernels whose tiles are rows: `x[*batch, m, k]`, with any further axes whole."""

from typing import Any

from kernwright import language as kw


@kw.func
def blocks(KEPT: int, ROWS: int, block: int) -> Any:
    """For a grid over `x.shape[: KEPT + 1]`."""
    return (None,) * (KEPT - 1) + (ROWS, block)


@kw.func
def within(tile: Any) -> Any:
    """The axes within a tile's rows."""
    return tuple(range(1, tile.ndim))


@kw.func
def beside(statistic: Any, tile: Any) -> Any:
    """One value for each row, shaped to broadcast against the rows."""
    return statistic[(...,) + (None,) * (tile.ndim - 1)]


@kw.func
def broadcast(other: Any, x: Any, rows: Any, k: Any) -> Any:
    """The part of a tensor that goes with `x[*rows, k]`."""
    missing = x.ndim - other.ndim
    wanted, only = (*rows, k)[missing:], (*(0,) * len(rows), slice(None))[missing:]
    single = [kw.static(size == 1) for size in other.shape]
    return other[tuple([only[a] if single[a] else wanted[a] for a in range(len(wanted))])]

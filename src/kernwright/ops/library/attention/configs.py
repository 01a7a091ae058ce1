"""Attention's default config and tuning space."""

import functools
from typing import Any

from kernwright.ir.options import Options
from kernwright.ops.library.attention.arguments import Attributes, Inputs, Sizes, measure
from kernwright.ops.library.attention.kernels import MOST_ROWS
from kernwright.runtime.devices import get_device
from kernwright.tuner.space import Config, Space

FEW_ROWS = 4
"""Up to this many rows are multiplied by the keys as they lie."""
# Less work than this many multiply-adds is done before a second thread could start.
_SHARED_WORK = 1 << 17


@functools.lru_cache(maxsize=256, typed=True)
def options(threads: int, prefetch: int, unroll: int) -> Options:
    return Options(threads=threads, prefetch=prefetch, unroll=unroll)


def folds_heads(queries: int) -> bool:
    """Whether the heads that share their keys become rows of one step, to share the loads."""
    return queries < 48


def _divide(size: int, parts: int) -> int:
    return -(-size // parts)


def _default(sizes: Sizes, given: Attributes) -> Config:
    heads, rows = sizes.batch * sizes.heads, sizes.queries
    if folds_heads(rows) and heads:
        heads, rows = sizes.batch * sizes.key_heads, rows * sizes.heads // sizes.key_heads
    heads, rows = max(heads, 1), max(rows, 1)
    work = heads * max(rows, 4) * sizes.keys * (sizes.key_size + sizes.value_size)
    threads = get_device().threads if work >= _SHARED_WORK else 1
    tallest = 96 if given.is_causal else 192
    blocks = max(_divide(rows, tallest), min(_divide(threads, heads), rows // 48))
    steps = heads * blocks
    balanced = steps % threads == 0 or steps >= 4 * threads
    return {
        "BM": rows if blocks == 1 else _divide(rows, 6 * blocks) * 6,
        "BN": 256,
        "SPLITS": 1 if balanced else max(1, min(_divide(4 * threads, steps), sizes.keys // 256)),
        "THREADS": threads,
        "PREFETCH": 256,
        "UNROLL": 4,
    }


def default(*arrays: Any, **attributes: Any) -> Config:
    given = Attributes(**attributes)
    return _default(measure(Inputs(*arrays), given), given)


def space(*arrays: Any, **attributes: Any) -> Space:
    base = default(*arrays, **attributes)
    return Space({"BM": sorted({base["BM"], 48, 96, 192, MOST_ROWS}), "BN": [64, 128, 256, 512]})

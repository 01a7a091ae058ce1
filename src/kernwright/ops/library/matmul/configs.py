"""MatMul's default config and tuning space.

The blocks and the split are arguments of the kernels, so they follow the shape closely. All else
is compiled in, and so takes few values: a changing size must not keep compiling.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.hardware.resources import SHORT_AXIS, Resources
from kernwright.ir.options import Options, Order
from kernwright.ops.library.matmul.views import (
    NO_EXTRAS,
    Extras,
    as_matrices,
    product_shape,
    runs_along_sums,
)
from kernwright.runtime.devices import get_device
from kernwright.tuner.space import Config, Space

# The order of the loops, and whether `b` is staged. docs/ops.md describes each.
_VARIANTS: dict[str, tuple[Order, bool]] = {
    "large": ("rows", True),
    "medium": ("columns", True),
    "skinny": ("columns", False),
    "matrix-vector": ("columns", False),
}
# Less work than this many multiply-adds is done before a second thread could start.
_SHARED_WORK = 1 << 18
# A longer block would fall in another size class, and so compile again.
_WIDEST = SHORT_AXIS


@functools.lru_cache(maxsize=1024, typed=True)
def options(variant: str, registers: str, depth: int, stage_a: bool, prefetch: int) -> Options:
    if variant not in _VARIANTS:
        raise ArgumentError(f"VARIANT must be one of {', '.join(_VARIANTS)}, not {variant!r}")
    rows, _, columns = str(registers).partition("x")
    if not (rows.isdecimal() and columns.isdecimal() and len(rows + columns) < 9):
        raise ArgumentError(f"REGISTERS must be rows x columns, such as '6x16', not {registers!r}")
    order, stage_b = _VARIANTS[variant]
    return Options(
        register_rows=int(rows),
        register_columns=int(columns),
        depth=depth,
        stage_left=stage_a,
        stage_right=stage_b,
        dot_order=order,
        prefetch=prefetch,
        unroll=4 if variant == "large" else 2,
    )


@dataclass(frozen=True, slots=True)
class _Problem:
    """The product as the kernels see it, and the device that is to work on it."""

    batch: int
    m: int
    k: int
    n: int
    itemsize: int
    plain_a: bool
    """Whether `a` is float32 with contiguous rows, which the micro-kernel can read in place."""
    along_sums: bool
    """Whether `a` has few rows and `b` contiguous columns, which are then read in place."""
    threads: int
    device: Resources

    @property
    def b_streams(self) -> bool:
        """Whether `b` comes from beyond the second-level caches."""
        return self.batch * self.k * self.n * self.itemsize > 2 * self.device.l2 * self.threads


def _problem(a: HostArray, b: HostArray, extras: Extras) -> _Problem:
    out = np.broadcast_to(np.float32(0), product_shape("A product", a.shape, b.shape))
    a, b, out, _ = as_matrices(a, b, out, extras)
    device, sizes = get_device(), (math.prod(out.shape[:-2]), *a.shape[-2:], b.shape[-1])
    batch, m, k, n = (max(size, 1) for size in sizes)
    # With few rows, columns or terms, the time goes into loads and stores.
    work = batch * max(m * n * max(k, 16), 8 * k * (m + n))
    threads = max(1, min(device.threads, work // _SHARED_WORK))
    plain_a = a.itemsize == 4 and (a.strides[-1] == 4 or k == 1)
    along_sums = runs_along_sums(a, b)
    return _Problem(batch, m, k, n, a.itemsize, plain_a, along_sums, threads, device.resources)


def _divide(size: int, parts: int) -> int:
    return -(-size // parts)


def _block(size: int, parts: int, multiple: int) -> int:
    return _divide(_divide(size, parts), multiple) * multiple


def _register_tiles(problem: _Problem) -> list[tuple[int, int]]:
    """The tiles worth trying, as rows and columns, the most promising first."""
    lanes, wide = problem.device.lanes, problem.device.registers >= 32
    m, n = problem.m, problem.n
    tiles = [(6, 4), (8, 3), (4, 4), (8, 2), (8, 1)] if wide else [(6, 2), (4, 3), (8, 1)]
    if m <= 4 and n > 3 * lanes:
        rows = 4 if m > 2 else m
        widths = {1: (8, 4), 2: (8, 4) if wide else (4, 2), 4: (4, 2) if wide else (3, 2)}
        tiles = [(rows, vectors) for vectors in widths[rows]]

    def effort(tile: tuple[int, int]) -> float:
        """The products, padding included, and the loads that feed them."""
        rows, vectors = tile
        padded = _block(m, 1, rows) * _block(n, 1, vectors * lanes)
        # The margins keep to the first tiles unless another saves real work.
        return padded * (1 + 0.5 / rows + 0.5 / vectors) * (1 + 0.06 * min(tiles.index(tile), 2))

    return [(rows, vectors * lanes) for rows, vectors in sorted(tiles, key=effort)]


def _matrix_vector(problem: _Problem) -> Config:
    m, k, n, lanes = problem.m, problem.k, problem.n, problem.device.lanes
    parts = _divide(4 * problem.threads, problem.batch) if problem.threads > 1 else 1
    most = 6 if problem.device.registers >= 32 else 4 if m == 4 or problem.itemsize == 1 else 3
    long = k >= 1 << 16 and problem.batch == 1
    return {
        "VARIANT": "matrix-vector",
        "BM": m,
        "BN": min(_block(n, parts, lanes), 2048),
        "SPLIT_K": _divide(parts, _divide(n, lanes)) if long else 1,
        "REGISTERS": f"{_divide(m, _divide(m, most))}x8",
        "DEPTH": 4096,
        "STAGE_A": True,
        "PREFETCH": 512,
    }


def _cut(
    problem: _Problem, variant: str, tile: tuple[int, int], widest: int
) -> tuple[int, int, int]:
    """Into how many parts to cut the rows, the columns and the sums."""
    batch, m, k, n, threads = problem.batch, problem.m, problem.k, problem.n, problem.threads
    large = variant == "large"
    # Equal parts, at least one for each thread. Large ones come in several, because a thread that
    # shares its core is slow, and the others can then take over some of its share.
    each = min(4, 1 + batch * m * n * k // (threads << 26)) if large and threads > 1 else 1
    down, across, splits = _divide(m, 512), _divide(n, max(widest, tile[1])), 1
    while True:
        parts, height, width = batch * down * across * splits, m / down, n / across
        if parts >= 4 * threads or (parts >= each * threads and parts % threads == 0):
            break
        # Each part stages its own columns of `b`, so cutting rows is free only if those are few.
        cheap_rows = height >= 4 * tile[0] and 4 * k * width <= problem.device.l2 / 8
        wide = width >= 2 * tile[1] and (not large or width >= min(height / 2, 4 * tile[1]))
        if not large and batch == 1 and k // splits >= max(1024, 4 * width, 4 * height):
            splits += 1
        elif wide and not cheap_rows:
            across += 1
        elif height >= 2 * tile[0]:
            down += 1
        else:
            break
    return down, across, splits


def _default(problem: _Problem) -> Config:
    if problem.along_sums:
        return _matrix_vector(problem)
    m, k, n, l2 = problem.m, problem.k, problem.n, problem.device.l2
    rows, columns = _register_tiles(problem)[0]
    streams = problem.b_streams and n * problem.itemsize >= 2048
    # When `b` streams, a pass reads `depth` of its rows side by side, and the processor's
    # prefetcher follows only so many: at 32 the bandwidth halved on a Skylake Xeon. With more
    # rows of `a` the arithmetic takes longer, and deeper passes pay.
    if m <= rows:
        variant, depth, widest = "skinny", (8 if m <= 2 else 16) if streams else 64, _WIDEST
    elif streams and m <= 48:
        variant, widest = "medium", l2 // (14 * m)
        depth = 24 if problem.itemsize == 4 else 32
    elif m <= 128 and not problem.b_streams:
        variant, depth, widest = "medium", 64 if m <= 32 else 256, 1024
    else:
        # The staged part of `b` takes half of the second-level cache.
        # Where `a` is staged too, wider blocks share that cost.
        variant, depth = "large", (512 if l2 >= 1 << 20 else 256) * (1 + problem.plain_a)
        widest = min(l2 // (8 * min(depth, k)), 4096)
    prefetch = (128 if m == 1 else 64) * problem.itemsize
    down, across, splits = _cut(problem, variant, (rows, columns), widest)
    return {
        "VARIANT": variant,
        "BM": _block(m, down, rows),
        "BN": min(_block(n, across, columns), _WIDEST // columns * columns),
        "SPLIT_K": splits,
        "REGISTERS": f"{rows}x{columns}",
        "DEPTH": depth,
        "STAGE_A": not problem.plain_a or (streams and variant == "medium"),
        "PREFETCH": prefetch if streams or variant == "large" else 0,
    }


def default(a: HostArray, b: HostArray, extras: Extras = NO_EXTRAS) -> Config:
    return _default(_problem(a, b, extras))


def _around(block: int, size: int, multiple: int) -> list[int]:
    """Blocks that cut `size` into about half, and about twice, as many equal parts."""
    parts = _divide(size, block)
    counts = {max(1, parts // 4), max(1, parts // 2), 2 * parts, 4 * parts}
    blocks = {block, *(_block(size, count, multiple) for count in counts)}
    return sorted(x for x in blocks if x <= _WIDEST)


def space(a: HostArray, b: HostArray, extras: Extras = NO_EXTRAS) -> Space:
    problem = _problem(a, b, extras)
    base = _default(problem)
    few_results = problem.batch == 1 and problem.m <= 64 and problem.k >= 1024
    splits = {1, base["SPLIT_K"], *((problem.threads, 4 * problem.threads) if few_results else ())}
    values = {name: [value] for name, value in base.items()} | {"SPLIT_K": sorted(splits)}
    if problem.along_sums:
        rows = base["REGISTERS"].partition("x")[0]
        return Space(
            values
            | {
                "BN": _around(base["BN"], problem.n, problem.device.lanes),
                "REGISTERS": [f"{rows}x{columns}" for columns in (2, 4, 8)],
                "DEPTH": [1024, 4096, 16384],
                "PREFETCH": [0, 256, 512, 2048],
            }
        )

    tiles = _register_tiles(problem)[:3]
    depths = {base["DEPTH"] * quarters // 4 for quarters in (2, 3, 4, 6, 8)}
    variants = {"large": ["medium", "large"], "skinny": ["skinny"]}
    return Space(
        values
        | {
            "VARIANT": variants.get(base["VARIANT"], ["skinny", "medium", "large"]),
            "BM": _around(base["BM"], problem.m, tiles[0][0]) if problem.m > 32 else [base["BM"]],
            "BN": _around(base["BN"], problem.n, tiles[0][1]),
            "REGISTERS": [
                f"{rows}x{columns}" for rows, columns in (*tiles[1:2], tiles[0], *tiles[2:])
            ],
            "DEPTH": sorted(x for x in depths if x < 2 * problem.k or x == base["DEPTH"]),
            "STAGE_A": [False, True] if problem.itemsize == 4 else [True],
            "PREFETCH": [0, base["PREFETCH"]]
            if base["VARIANT"] == "large"
            else [0, 128, 256, 512, 1024],
        }
    )

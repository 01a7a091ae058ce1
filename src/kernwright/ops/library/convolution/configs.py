"""Conv's default config and tuning space. docs/ops/convolution.md describes the parameters."""

import functools
from dataclasses import dataclass

from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.hardware.resources import Resources
from kernwright.ir.options import Options
from kernwright.ops.library.convolution.channels_first import shifts_in_place
from kernwright.ops.library.convolution.channels_last import run_length
from kernwright.ops.library.convolution.geometry import LARGEST_IMAGE, Geometry
from kernwright.runtime.devices import get_device
from kernwright.tuner.space import Config, Space

# Less work than this many multiply-adds is done before a second thread could start.
_SHARED_WORK = 1 << 18
_LARGEST_BLOCK = 4096


def has_channels_last(x: HostArray, shape: Geometry) -> bool:
    """Whether they lie side by side, and are few enough to be counted in int32 with the pixels."""
    if x.strides[1] != x.itemsize or not x.size:
        return False
    height, width = (axis.before + axis.size + axis.after for axis in (shape.rows, shape.columns))
    return bool(height * width * x.shape[1] * shape.columns.taps <= LARGEST_IMAGE)


def variants(x: HostArray, shape: Geometry) -> list[str]:
    """Those that can compute this convolution, the most promising first."""
    if shape.channels == shape.filters == 1:
        return ["depthwise"]
    if has_channels_last(x, shape):
        short = run_length(shape) < min(64, shape.terms)
        return ["regrouped", "in-place"] if short else ["in-place"]
    return ["in-place", "regrouped"] if shifts_in_place(shape) else ["regrouped"]


@functools.lru_cache(maxsize=256, typed=True)
def options(variant: str, register_rows: int, register_columns: int, depth: int) -> Options:
    if variant not in ("in-place", "regrouped"):
        raise ArgumentError(f"Conv has no VARIANT {variant!r}")
    return Options(
        register_rows=register_rows, register_columns=register_columns, depth=depth, unroll=4
    )


@dataclass(frozen=True, slots=True)
class _Product:
    """The matrix product that a variant computes, `count` times."""

    count: int
    rows: int
    columns: int
    threads: int
    device: Resources


def _product(variant: str, last: bool, shape: Geometry) -> _Product:
    device, count = get_device(), max(1, shape.batch * shape.groups)
    sizes = max(1, shape.filters), shape.pixels
    if variant == "depthwise":
        count, sizes = max(1, shape.batch), (shape.groups, shape.rows.outputs)
    elif last:
        sizes = sizes[::-1]
    work = shape.batch * shape.groups * max(shape.filters, 8) * shape.pixels * shape.terms
    threads = max(1, min(device.threads, work // _SHARED_WORK))
    return _Product(count, *sizes, threads, device.resources)


def _divide(size: int, parts: int) -> int:
    return -(-size // parts)


def _block(size: int, parts: int, multiple: int) -> int:
    return _divide(_divide(size, parts), multiple) * multiple


def _register_tiles(product: _Product) -> list[tuple[int, int]]:
    """Rows and columns, by the products that they take with their padding, and their loads."""
    lanes, wide = product.device.lanes, product.device.registers >= 32
    tiles = [(6, 4), (8, 3), (8, 2), (4, 4)] if wide else [(6, 2), (4, 3)]

    def effort(tile: tuple[int, int]) -> float:
        rows, vectors = tile
        padded = _block(product.rows, 1, rows) * _block(product.columns, 1, vectors * lanes)
        return padded * (1 + 0.25 / rows + 0.25 / vectors)

    return [(rows, vectors * lanes) for rows, vectors in sorted(tiles, key=effort)]


def _cut(product: _Product, tile: tuple[int, int], tallest: int, widest: int) -> tuple[int, int]:
    """Blocks of about equal size, in a number that the threads can share evenly."""
    down, across = _divide(product.rows, tallest), _divide(product.columns, widest)
    threads = product.threads
    while (parts := product.count * down * across) % threads and parts < 4 * threads:
        height, width = product.rows / down, product.columns / across
        # Every part stages its own columns, which costs the more the fewer rows it has.
        if width >= 2 * tile[1] and width >= min(height / 4, 4 * tile[1]):
            across += 1
        elif height >= 2 * tile[0]:
            down += 1
        else:
            break
    return _block(product.rows, down, tile[0]), _block(product.columns, across, tile[1])


def _depthwise_blocks(x: HostArray, shape: Geometry, product: _Product) -> tuple[int, int]:
    wanted = max(1, (1 << 14) // shape.columns.outputs)
    if has_channels_last(x, shape):
        channels = min(product.rows, 256)
        return channels, max(1, 2048 // channels)
    return _divide(
        product.count * product.rows, 4 * product.threads if product.threads > 1 else 1
    ), 1


def default(x: HostArray, shape: Geometry) -> Config:
    variant = variants(x, shape)[0]
    product = _product(variant, has_channels_last(x, shape), shape)
    tile = _register_tiles(product)[0]
    depth = 512 if product.device.l2 >= 1 << 20 else 256
    if variant == "depthwise":
        blocks = _depthwise_blocks(x, shape, product)
    else:
        # The staged columns take a quarter of the second-level cache, and the sums at most half.
        widest = max(tile[1], product.device.l2 // (16 * max(64, min(depth, shape.terms))))
        blocks = _cut(
            product, tile, product.device.l2 // (8 * min(widest, product.columns, 128)), widest
        )
    return {
        "VARIANT": variant,
        "BM": min(blocks[0], _LARGEST_BLOCK),
        "BN": min(blocks[1], _LARGEST_BLOCK),
        "REGISTER_ROWS": tile[0],
        "REGISTER_COLUMNS": tile[1],
        "DEPTH": depth,
    }


def _around(block: int, size: int, multiple: int) -> list[int]:
    parts = _divide(size, block)
    counts = {max(1, parts // 4), max(1, parts // 2), 2 * parts, 4 * parts}
    return sorted({block, *(min(_block(size, x, multiple), _LARGEST_BLOCK) for x in counts)})


def space(x: HostArray, shape: Geometry) -> Space:
    base = default(x, shape)
    return Space({name: [value] for name, value in base.items()})

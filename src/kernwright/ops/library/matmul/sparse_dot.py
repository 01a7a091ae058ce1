"""A tile's product with 2:4 sparse weights, whose format `sparse.py` describes."""

from typing import Any

from kernwright import language as kw


@kw.func
def expand(values: Any, positions: Any, start: Any, count: Any, index: Any, dtype: Any) -> Any:
    """`count` rows of the dense matrix, from `start` on."""
    *batch, _, n = index
    k = kw.arange(count)
    pair, row = start // 2 + 2 * (k >> 2), (k & 3)[:, None]
    bits = positions[start // 8 + (k >> 3), n].astype(kw.int32) >> (k & 4)[:, None]
    first = (row < 3) & (kw.minimum(bits & 3, 2) == row)
    second = (row > 0) & (kw.maximum(bits & 12, 4) == 4 * row)
    low, high = values[*batch, pair, n].astype(dtype), values[*batch, pair + 1, n].astype(dtype)
    return kw.where(first, low, 0) + kw.where(second, high, 0)


@kw.func
def is_set(bits: Any, bit: Any) -> Any:
    """The bit is moved to the sign, by which one instruction can choose."""
    return bits * (1 << 30 - bit) * 2 < 0


@kw.func
def sparse_dot(a: Any, left: Any, values: Any, positions: Any, start: Any, index: Any) -> Any:
    """`left` is the part of `a` from the term `start`, a multiple of 8."""
    *batch, m, n = index
    count, dtype = left.shape[1], kw.sum(left).dtype
    # For one row it is quicker to find each value's factor than to rebuild the weights. But that
    # would miss an infinity or a NaN that meets only zeros.
    if kw.static(a.shape[-2] == 1) and count % 8 == 0 and kw.sum(left * 0) == 0:
        total = kw.zeros((m, n), dtype)
        for byte in range(start // 8, (start + count) // 8):
            bits = positions[byte, n].astype(kw.int32)
            for half in range(2):
                x = [a[*batch, 0, 8 * byte + 4 * half + i].astype(dtype) for i in range(4)]
                on = [is_set(bits, 4 * half + i) for i in range(4)]
                first = kw.where(on[1], x[2], kw.where(on[0], x[1], x[0]))
                second = kw.where(on[3], kw.where(on[2], x[3], x[2]), x[1])
                total += first * values[*batch, 4 * byte + 2 * half, n]
                total += second * values[*batch, 4 * byte + 2 * half + 1, n]
    else:
        total = kw.dot(left, expand(values, positions, start, count, index, dtype))
    return total

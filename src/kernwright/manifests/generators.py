"""Making a tensor's data: the same on every machine, and a chunk at a time.

Random floats are looked up in a table of 65,536 quantiles that is already in the tensor's dtype.
That is several times faster than sampling and converting, most of all for 16-bit floats.
"""

import functools
import statistics
from collections.abc import Callable
from typing import TypeAlias, assert_never

import numpy as np

from kernwright import dtypes
from kernwright.dtypes import DType, HostArray
from kernwright.errors import ArgumentError
from kernwright.manifests import records
from kernwright.manifests.records import Data, Tensor
from kernwright.runtime.array import host_empty

_LEVELS = 1 << 16
_CHUNK = 1 << 16

_Source: TypeAlias = Callable[[int, int], HostArray]
"""Gives `count` elements from position `start`. It is asked for consecutive chunks."""


def generate(tensor: Tensor) -> HostArray:
    """A new array of an input's data, or of an output's expected data."""
    if tensor.data is None:
        raise ArgumentError(f"the manifest gives no data for {tensor.name}")
    array = host_empty(tensor.shape, tensor.dtype)
    fill(array, tensor.data)
    return array


def fill(array: HostArray, data: Data) -> None:
    """Overwrite the array in row-major order."""
    if array.size == 0:
        return
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    with np.errstate(all="ignore"):
        source = _source(data, array.dtype, array.size)
        for start in range(0, array.size, _CHUNK):
            count = min(_CHUNK, array.size - start)
            flat[start : start + count] = source(start, count)


def _source(data: Data, dtype: DType, size: int) -> _Source:
    match data:
        case records.Normal(seed, scale, offset):
            return _from_table(_convert(offset + scale * _normal_quantiles(), dtype), seed)
        case records.Uniform(seed, scale, offset, signed):
            unit = (np.arange(_LEVELS) + 0.5) / _LEVELS
            levels = offset + scale * (2 * unit - 1 if signed else unit)
            return _from_table(_convert(levels, dtype), seed)
        case records.RandomIntegers(seed, low, high):
            return _random_integers(seed, low, high - low + 1, dtype)
        case records.NibblePairs(seed):
            bits, stored = np.random.PCG64(seed), dtype.newbyteorder("<")
            return lambda _, count: _random_bits(bits, count, stored)
        case records.LinearMod(mod, step, seed):
            return lambda start, count: (
                ((seed + start * step) % mod + np.arange(count) * (step % mod)) % mod
            ).astype(dtype)
        case records.Waves(sin_step, cos_step, scale, offset):
            return _from_formula(
                lambda i: offset + scale * (np.sin(i * sin_step) + np.cos(i * cos_step)) / 2, dtype
            )
        case records.Linspace(first, last):
            steps = max(1, size - 1)
            return _from_formula(lambda i: first * (1 - i / steps) + last * (i / steps), dtype)
        case records.Cycle(values):
            period = np.array(values, np.float64 if dtypes.is_float(dtype) else np.int64)
            repeated = np.tile(period.astype(dtype), min(size, _CHUNK) // len(values) + 2)
            return lambda start, count: repeated[start % len(values) :][:count]
    assert_never(data)


def _from_table(table: HostArray, seed: int) -> _Source:
    bits = np.random.PCG64(seed)
    return lambda _, count: table.take(_random_bits(bits, count, np.dtype("<u2")), mode="clip")


def _from_formula(formula: Callable[[HostArray], HostArray], dtype: DType) -> _Source:
    return lambda start, count: _convert(formula(np.arange(start, start + count, 1.0)), dtype)


def _random_integers(seed: int, low: int, span: int, dtype: DType) -> _Source:
    if span <= 256:  # Then the table favours no value by more than 0.4%.
        return _from_table((low + np.arange(_LEVELS) * span // _LEVELS).astype(dtype), seed)
    bits = np.random.PCG64(seed)

    def draw(_: int, count: int) -> HostArray:
        drawn = _random_bits(bits, count, np.dtype("<u8"))
        offsets = drawn % np.uint64(span) if span < 2**64 else drawn
        return (offsets.astype(np.int64) + low).astype(dtype)

    return draw


def _random_bits(bits: np.random.PCG64, count: int, dtype: DType) -> HostArray:
    # NumPy keeps a bit generator's raw stream stable between releases, but not its distributions.
    words = bits.random_raw(-(-count * dtype.itemsize // 8))
    return words.astype("<u8", copy=False).view(dtype)[:count]


@functools.cache
def _normal_quantiles() -> HostArray:
    inverse = statistics.NormalDist().inv_cdf
    lower = np.array([inverse((level + 0.5) / _LEVELS) for level in range(_LEVELS // 2)])
    return np.concatenate([lower, -lower[::-1]])


def _convert(values: HostArray, dtype: DType) -> HostArray:
    """Floats round to the dtype. Integers round to the nearest, and saturate."""
    if dtypes.is_float(dtype):
        return values.astype(dtype)
    low, high = (0, 1) if dtype == dtypes.bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    # The largest int64 is no float64; 2**63 - 1024 is the nearest one below it.
    rounded: HostArray = np.clip(np.rint(values), low, min(high, 2**63 - 1024))
    return rounded.astype(dtype)

"""Which dtype an operation works in, and how a value gets there."""

from typing import TypeAlias

import numpy as np

from kernwright import dtypes
from kernwright.dtypes import DType, HostArray

Number: TypeAlias = bool | int | float
Operand: TypeAlias = HostArray | Number
"""An array has a dtype. A Python number is weak: it adopts the dtype of what it meets."""


def wrap_to_int64(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63


def dtype_of(value: Operand) -> DType:
    """An array's dtype, or the one that a weak scalar takes when it becomes a tile alone."""
    if isinstance(value, np.ndarray):
        return value.dtype
    if isinstance(value, bool):
        return dtypes.bool_
    return dtypes.int32 if isinstance(value, int) else dtypes.float32


def promote(*values: Operand) -> DType:
    """The dtype in which an operation on `values` computes."""
    every = [dtype_of(value) for value in values]
    if any(dtypes.is_float(dtype) for dtype in every):
        return dtypes.float32
    typed = [value.dtype for value in values if isinstance(value, np.ndarray)]
    result = np.result_type(*(typed if any(map(dtypes.is_integer, typed)) else every))
    return dtypes.int32 if result == np.int16 else result


def accumulator(dtype: DType) -> DType:
    """The dtype of a sum of `dtype`."""
    if dtypes.is_float(dtype):
        return dtypes.float32
    return dtype if dtype in (dtypes.uint32, dtypes.int64) else dtypes.int32


def convert(value: Operand, dtype: DType) -> HostArray:
    """`value` as `dtype`, by the rules of `astype` and of stores. It may share `value`'s memory."""
    if not isinstance(value, np.ndarray):
        if isinstance(value, float):
            value = np.array(value, np.float32)
        else:
            value = np.array(wrap_to_int64(value), np.int64)
    if value.dtype == dtype:
        return value
    if dtypes.is_float(dtype):
        return value.astype(np.float32, copy=False).astype(dtype, copy=False)
    if dtypes.is_float(value.dtype) and dtypes.is_integer(dtype):
        return _saturate(value.astype(np.float64), dtype)
    return value.astype(dtype)


def _saturate(value: HostArray, dtype: DType) -> HostArray:
    limits = np.iinfo(dtype)
    # The largest int64 is no float64, so the top of the range is set after the cast.
    too_large = value >= float(limits.max)
    castable = np.where(np.isnan(value) | too_large, 0.0, np.maximum(value, float(limits.min)))
    return np.where(too_large, np.array(limits.max, dtype), castable.astype(dtype))

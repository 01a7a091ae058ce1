"""Python numbers as operands, and the dtype that torch gives to a result of mixed ones."""

import functools
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright.dtypes import DType
from kernwright.errors import ArgumentError
from kernwright.runtime.resident import ARRAYS

_CATEGORIES = (
    {dtypes.bool_: 0} | dict.fromkeys(dtypes.INTEGERS, 1) | dict.fromkeys(dtypes.FLOATS, 2)
)
_OF_NUMBERS = {bool: dtypes.bool_, int: dtypes.int64, float: dtypes.float32}
_LARGEST_HALF = 65504
_NUMBER, _NO_AXES, _ARRAY = range(3)


def result_dtype(op: str, *operands: Any) -> DType:
    """Floats outrank integers, and those bools. Among equals, arrays outrank scalars."""
    kinds = []
    for x in operands:
        if isinstance(x, ARRAYS) and x.dtype in _CATEGORIES:
            kinds.append((_ARRAY if x.ndim else _NO_AXES, x.dtype))
        elif (number := type(x.item() if isinstance(x, np.generic) else x)) in _OF_NUMBERS:
            kinds.append((_NUMBER, _OF_NUMBERS[number]))
        else:
            raise _refusal(op, x)
    return _promote(*kinds)


def _refusal(op: str, x: Any) -> ArgumentError:
    what = f"an array of {x.dtype}" if isinstance(x, ARRAYS) else type(x).__name__
    return ArgumentError(
        f"{op} takes numbers, and arrays of {', '.join(dtypes.BY_NAME)}; not {what}"
    )


@functools.cache
def _promote(*kinds: tuple[int, DType]) -> DType:
    best = max((_CATEGORIES[dtype], rank) for rank, dtype in kinds)
    first, *others = {dtype for rank, dtype in kinds if (_CATEGORIES[dtype], rank) == best}
    if not others:
        return first
    if dtypes.is_float(first):
        return dtypes.float32
    wide: DType = np.result_type(first, *others)
    return wide if wide in dtypes.NAMES else dtypes.int32  # There is no int16.


def as_operand(op: str, value: Any, dtype: DType) -> Any:
    """A number becomes an array of no axes. Too large for a float dtype, it is infinite."""
    if isinstance(value, ARRAYS):
        return value
    number = value.item() if isinstance(value, np.generic) else value
    if type(number) not in _OF_NUMBERS:
        raise _refusal(op, value)
    try:
        if abs(number) > _LARGEST_HALF and dtypes.is_float(dtype):
            with np.errstate(over="ignore"):
                return np.array(float(number)).astype(dtype)
        return np.array(number, dtype)
    except (OverflowError, ValueError):
        raise ArgumentError(f"{op}: {value!r:.40} does not fit in {dtype}") from None

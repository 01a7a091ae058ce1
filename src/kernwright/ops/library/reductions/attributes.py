"""Checks of the attributes and dtypes that reductions and norms have in common."""

from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError


def is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def check_axis(op: str, axis: Any, rank: int) -> None:
    if not is_integer(axis) or not -rank <= axis < rank:
        wanted = f"axes {-rank} to {rank - 1}" if rank else "no axes"
        raise ArgumentError(f"{op}: there is no axis {axis!r}; the input has {wanted}")


def check_flags(op: str, **flags: Any) -> None:
    for name, value in flags.items():
        if not isinstance(value, int | np.integer) or value not in (0, 1):
            raise ArgumentError(f"{op}: {name} must be 0 or 1, not {value!r}")


def check_floats(op: str, **arrays: HostArray | None) -> None:
    for name, array in arrays.items():
        if array is not None and not dtypes.is_float(array.dtype):
            raise ArgumentError(
                f"{op}: {name} must be float32, float16 or bfloat16, not {array.dtype}"
            )

"""DLPack, through NumPy. NumPy knows no bfloat16, which therefore passes as uint16."""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError

CPU = (1, 0)
_UNSIGNED, _BFLOAT = 1, 4
_VERSIONED = b"dltensor_versioned"
_VERSIONED_HEADER = 32
"""The bytes of a versioned capsule's version, context, deleter and flags, before its tensor."""

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    """The start of a `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


@dataclass(frozen=True, slots=True)
class _Exported:
    """Hands NumPy a capsule that is already made."""

    capsule: Any

    def __dlpack__(self, **_: Any) -> Any:
        return self.capsule


def _relabel(capsule: Any, old: int, new: int) -> bool:
    """Change the kind of 16-bit elements, and say whether they were of the old kind."""
    name = _name_of(capsule)
    header = _VERSIONED_HEADER if name == _VERSIONED else 0
    tensor = _Tensor.from_address(_pointer_of(capsule, name) + header)
    if (tensor.code, tensor.bits) != (old, 16):
        return False
    tensor.code = new
    return True


def host_view(producer: Any, name: str) -> HostArray:
    try:
        try:
            capsule = producer.__dlpack__(max_version=(1, 0), copy=False)
        except TypeError:  # It predates DLPack 1.0.
            capsule = producer.__dlpack__()
        is_bfloat16 = _relabel(capsule, _BFLOAT, _UNSIGNED)
        array = np.from_dlpack(_Exported(capsule))
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(
            f"{name} is a {type(producer).__name__} that DLPack cannot share as an array on the "
            f"CPU: {error}"
        ) from None
    return array.view(dtypes.bfloat16) if is_bfloat16 else array


def export(array: HostArray, request: dict[str, Any]) -> Any:
    if array.dtype != dtypes.bfloat16:
        return array.__dlpack__(**request)
    capsule = array.view(np.uint16).__dlpack__(**request)
    _relabel(capsule, _UNSIGNED, _BFLOAT)
    return capsule

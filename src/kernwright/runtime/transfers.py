"""Moving arrays to a GPU and back. Strides are kept, so that a copy runs the code that it would."""

import functools
from collections.abc import Hashable
from typing import Any, TypeGuard, cast

import numpy as np

from kernwright import dtypes
from kernwright.backends.memory import span
from kernwright.dtypes import DType, HostArray
from kernwright.errors import ArgumentError, DeviceError
from kernwright.runtime import strides
from kernwright.runtime.devices import Device, ResidentDevice
from kernwright.runtime.resident import ResidentArray, allocate

_WORD = 4
_MOST_CONSTANT_BYTES = 256


def is_gpu(device: Device) -> TypeGuard[ResidentDevice]:
    return device.resources.workgroups is not None


def is_usable(array: ResidentArray, device: Device) -> bool:
    return array.owner is device or (is_gpu(device) and array.owner.memory is device.memory)


def check_usable(array: object, device: Device, name: str) -> None:
    if type(array) is ResidentArray and not is_usable(array, device):
        raise ArgumentError(
            f"{name} is on {array.device}, but the launch is on {device.name}; "
            f"move it with kw.asarray(x, device={device.name!r})"
        )


def on_device(array: Any, device: Device) -> Any:
    """The array itself if the device can use it, and else a copy that it can."""
    if type(array) is ResidentArray and is_usable(array, device):
        return array
    return upload(on_host(array), device) if is_gpu(device) else on_host(array)


def on_host(array: Any) -> Any:
    return download(array) if type(array) is ResidentArray else array


def upload(array: HostArray, device: ResidentDevice) -> ResidentArray:
    resident = room_for(array, device)
    refresh(resident, array)
    return resident


def room_for(array: HostArray, device: ResidentDevice) -> ResidentArray:
    """An array with arbitrary contents that lies as this one does, unless that would be a waste."""
    steps = array.strides
    if any(step % array.itemsize for step in steps) or _is_sparse(array):
        sizes = _distinct(array).shape
        steps = strides.broadcast(sizes, strides.packed(sizes, steps, array.itemsize), array.shape)
    return allocate(device, array.shape, array.dtype, steps)


def refresh(resident: ResidentArray, array: HostArray) -> None:
    """Copy values to what `room_for` gave. The gaps between its elements are overwritten too."""
    if array.size:
        if not _lie_alike(array, resident):
            array, values = _host_room(resident), array
            _distinct(array)[...] = values[_first_of_repeats(array)]
        resident.allocation.write(_start(resident), _bytes_under(array))


def download(resident: ResidentArray, target: HostArray | None = None) -> HostArray:
    """Wait, and read into a new array or into `target`, of which only the elements are touched."""
    if not resident.size:
        return np.empty(resident.shape, resident.dtype) if target is None else target
    if _is_sparse(resident):
        resident = np.broadcast_to(_distinct(resident).copy("K"), resident.shape)  # type: ignore[assignment]
    direct = target is not None and _lie_alike(target, resident) and _is_dense(resident)
    array = target if direct and target is not None else _host_room(resident)
    resident.allocation.read(_start(resident), _bytes_under(array))
    if target is None:
        array.flags.writeable = _distinct(array).size == array.size
        return array
    if not direct:
        target[...] = array
    return target


def assign(target: ResidentArray, value: Any) -> None:
    """`target[...] = value`, as NumPy broadcasts it."""
    from kernwright.runtime.copying import copy_elements

    if not target.writeable:
        raise ArgumentError(f"{target!r} is read-only")
    if type(value) is not ResidentArray or value.dtype != target.dtype:
        value = np.asarray(value).astype(target.dtype, copy=False)
    source = np.broadcast_to(value, target.shape)
    whole_words = not (_start(target) | target.nbytes) % _WORD and _is_dense(target)
    if type(source) is np.ndarray and whole_words and _is_dense(source):
        refresh(target, source)
    elif target.size:
        copy_elements(target, on_device(source, target.owner))


def is_constant(array: object) -> bool:
    """Whether an input is so small that its copy is kept for any launch with the same values."""
    return (
        type(array) is np.ndarray
        and array.nbytes <= _MOST_CONSTANT_BYTES
        and array.flags.c_contiguous
        and array.dtype in dtypes.NAMES
    )


def constant(array: HostArray, device: ResidentDevice) -> ResidentArray:
    return _constant(array.tobytes(), array.shape, array.dtype, cast(Hashable, device))


@functools.lru_cache(maxsize=256)
def _constant(values: bytes, shape: strides.Sizes, dtype: DType, device: Any) -> ResidentArray:
    resident = upload(np.frombuffer(values, dtype).reshape(shape), device)
    resident.writeable = False
    return resident


def _first_of_repeats(array: Any) -> tuple[Any, ...]:
    return (*(slice(None if step else 1) for step in array.strides), ...)


def _distinct(array: Any) -> Any:
    """Without what broadcasting repeats."""
    return array[_first_of_repeats(array)]


def _span(array: Any) -> tuple[int, int]:
    return span(array.shape, array.strides, array.itemsize)


def _start(resident: ResidentArray) -> int:
    return resident.offset - _span(resident)[0]


def _is_sparse(array: Any) -> bool:
    """Whether packing the elements costs less than moving the gaps between them."""
    size = _span(array)[1]
    return size > 1 << 16 and size > 4 * _distinct(array).nbytes


def _is_dense(array: Any) -> bool:
    """Whether each byte of the span belongs to one element."""
    dense = strides.packed(array.shape, array.strides, array.itemsize)
    axes = zip(array.shape, array.strides, dense, strict=True)
    return all(size == 1 or abs(step) == wanted for size, step, wanted in axes)


def _lie_alike(first: Any, second: Any) -> bool:
    axes = zip(first.shape, first.strides, second.strides, strict=True)
    return all(size == 1 or a == b for size, a, b in axes)


def _host_room(like: ResidentArray) -> HostArray:
    before, size = _span(like)
    try:
        return np.ndarray(like.shape, like.dtype, np.empty(size, np.uint8), before, like.strides)
    except MemoryError:
        raise DeviceError(f"out of memory for a copy of {like!r} ({size:,} bytes)") from None


def _bytes_under(array: HostArray) -> HostArray:
    """From the lowest element to the highest, with the gaps. The array is not empty."""
    if array.flags.c_contiguous:
        return array.reshape(-1).view(np.uint8)
    rising = array[tuple(slice(None, None, -1 if step < 0 else 1) for step in array.strides)]
    first = rising[(0,) * array.ndim + (None,)].view(np.uint8)
    return np.lib.stride_tricks.as_strided(first, (_span(array)[1],), (1,))

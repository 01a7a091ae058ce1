"""Gather: the slices of an array at some positions along one axis."""

import functools
import math
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError, KernelError
from kernwright.ops.definition import TensorSpec
from kernwright.ops.library.attributes import check_axis, check_dtype
from kernwright.ops.library.elementwise import layout, mapping
from kernwright.ops.library.movement.copying import copy, merged, movement_op, reshaped
from kernwright.runtime.array import host_empty
from kernwright.runtime.kernel import kernel

INDEX_DTYPES = (dtypes.int32, dtypes.int64)


@kw.func
def checked_positions(indices: Any, size: Any) -> Any:
    """Negative indices count from the end."""
    assert not kw.max((indices < -size) | (indices >= size)), "an index is out of range"
    wide = indices.astype(kw.int64)
    return kw.where(wide < 0, wide + size, wide)


def check_indices(op: str, indices: HostArray, size: int) -> None:
    """Name the index that a kernel has refused."""
    outside = (indices < -size) | (indices >= size)
    if outside.any():
        place = np.unravel_index(outside.argmax(), indices.shape)
        raise ArgumentError(
            f"{op}: the index {indices[place]} at {list(map(int, place))} is out of range "
            f"for an axis of length {size}"
        ) from None


@kernel
def gather(
    data: kw.Tensor, indices: kw.Tensor, out: kw.Tensor, planes: int, rows: int, block: int
) -> None:
    for p, m, n in kw.grid(out.shape, (planes, rows, block)):
        out[p, m, n] = data[p, checked_positions(indices[m], data.shape[1]), n]


@functools.lru_cache(maxsize=256)
def _plan(shape: tuple[int, ...], axis: int, count: int, elements: int) -> tuple[int, ...]:
    """The sizes before and after the axis, and the blocks."""
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis:][1:])
    return outer, inner, *layout.blocks(count, inner, elements, elements)


def launch(
    data: HostArray,
    indices: HostArray,
    *,
    out: HostArray,
    axis: int = 0,
    BLOCK: int,
    PREFETCH: int,
    STREAMING: bool,
    UNROLL: int,
) -> None:
    size, count = data.shape[axis], indices.size
    if not out.size:
        check_indices("Gather", indices, size)
        return
    options = mapping.options(PREFETCH, STREAMING, UNROLL)
    outer, inner, *blocks = _plan(data.shape, axis, count, BLOCK)
    table = merged(data, (outer, size, inner), BLOCK, options)
    positions = merged(indices, (count,), BLOCK, options)
    direct = reshaped(out, outer, count, inner)
    result = host_empty((outer, count, inner), out.dtype) if direct is None else direct
    try:
        gather(table, positions, result, *blocks, options=options)
    except KernelError:
        check_indices("Gather", indices, size)
        raise
    if direct is None:
        copy(result.reshape(out.shape), out, BLOCK, options)


def outputs(data: HostArray, indices: HostArray, *, axis: int = 0) -> list[TensorSpec]:
    at = check_axis("Gather", "axis", axis, data.ndim)
    check_dtype("Gather", "the indices", indices, INDEX_DTYPES)
    shape = (*data.shape[:at], *indices.shape, *data.shape[at + 1 :])
    if len(shape) > dtypes.MAX_RANK:
        raise ArgumentError(f"Gather: the result {list(shape)} has over {dtypes.MAX_RANK} axes")
    return [TensorSpec(shape, data.dtype)]


def _with_numpy(data: HostArray, indices: HostArray, *, axis: int = 0) -> HostArray:
    check_indices("Gather", indices, data.shape[axis])
    return data[(slice(None),) * (axis % data.ndim) + (indices,)]


def _with_torch(torch: Any, data: Any, indices: Any, *, out: Any, axis: int = 0) -> None:
    if indices.ndim != 1:
        at, indices = axis % data.ndim, indices.view(-1)
        out = out.view(*data.shape[:at], len(indices), *data.shape[at + 1 :])
    torch.index_select(data, axis, indices, out=out)


GATHER = movement_op(
    "ai.onnx.Gather",
    ("data", "indices"),
    launch=launch,
    outputs=outputs,
    with_numpy=_with_numpy,
    with_torch=_with_torch,
)

"""Gather: the slices of an array at some positions along one axis."""

import dataclasses
import math
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError, KernelError
from kernwright.ir.options import Options
from kernwright.ops.definition import TensorSpec
from kernwright.ops.library.attributes import check_axis, check_choice, check_dtype
from kernwright.ops.library.elementwise import layout, mapping
from kernwright.ops.library.movement.copying import copy, merged, movement_op, reshaped
from kernwright.runtime.array import temporary
from kernwright.runtime.kernel import kernel, launcher

INDEX_DTYPES = (dtypes.int32, dtypes.int64)
# Fewer columns than this fill no vector, so they are copied one by one, from top to bottom.
_FEW = 8


@kw.func
def _from_front(at: Any, size: Any) -> Any:
    return kw.where(at < 0, at.astype(kw.int64) + size, at)


@kernel
def gather(
    planes: int,
    rows: int,
    block: int,
    lowest: int,
    out: kw.Tensor,
    data: kw.Tensor,
    indices: kw.Tensor,
) -> None:
    size = data.shape[1]
    for p, m, n in kw.grid(out.shape, (planes, rows, block)):
        at = indices[m]
        assert lowest <= kw.min(at) and kw.max(at) < size, "an index is out of range"
        if kw.static(out.shape[2] == 1) and kw.static(out.shape[1] < _FEW):
            for k in range(m.start, m.stop):
                out[p, k, 0] = data[p, _from_front(indices[k], size), 0]
        else:
            out[p, m, n] = data[p, _from_front(at, size), n]


def check_indices(op: str, indices: HostArray, lowest: int, size: int) -> None:
    """Name the index that a kernel has refused."""
    indices = np.asarray(indices)
    outside = (indices < lowest) | (indices >= size)
    if outside.any():
        place = np.unravel_index(outside.argmax(), indices.shape)
        raise ArgumentError(
            f"{op}: the index {indices[place]} at {list(map(int, place))} is out of range; "
            f"it must be at least {lowest} and less than {size}"
        ) from None


def prepare(
    block: int,
    options: Options,
    out: HostArray,
    data: HostArray,
    indices: HostArray,
    *,
    axis: int = 0,
    from_end: bool = True,
) -> mapping.Run:
    size, count = data.shape[axis], indices.size
    lowest = -size if from_end else 0
    if not out.size:
        return lambda out, data, indices: check_indices("Gather", indices, lowest, size)
    outer, inner = math.prod(data.shape[:axis]), math.prod(data.shape[axis:][1:])
    result, table = (outer, count, inner), (outer, size, inner)
    scalars = (*layout.blocks(count, inner, block, block), lowest)
    # Here it is later rows that are prefetched, which helps short ones most.
    streaming = mapping.for_rows(options, inner * out.itemsize).streaming
    launch = launcher(gather, dataclasses.replace(options, streaming=streaming))

    def run(out: HostArray, data: HostArray, indices: HostArray) -> None:
        try:
            launch(*scalars, out.reshape(result), data.reshape(table), indices.reshape(count))
        except KernelError:
            check_indices("Gather", indices, lowest, size)
            raise

    def run_on_copies(out: HostArray, data: HostArray, indices: HostArray) -> None:
        target = temporary(out, out.shape, out.dtype) if reshaped(out, *result) is None else out
        run(target, merged(data, table, block, options), merged(indices, (count,), block, options))
        if target is not out:
            copy(target, out, block, options)

    views = reshaped(out, *result), reshaped(data, *table), reshaped(indices, count)
    return run_on_copies if any(view is None for view in views) else run


def outputs(
    data: HostArray, indices: HostArray, *, axis: int = 0, from_end: bool = True
) -> list[TensorSpec]:
    """Without `from_end` a negative index is out of range, as it is in torch."""
    check_choice("Gather", "from_end", from_end, False, True)
    at = check_axis("Gather", "axis", axis, data.ndim)
    check_dtype("Gather", "the indices", indices, INDEX_DTYPES)
    shape = (*data.shape[:at], *indices.shape, *data.shape[at + 1 :])
    if len(shape) > dtypes.MAX_RANK:
        raise ArgumentError(f"Gather: the result {list(shape)} has over {dtypes.MAX_RANK} axes")
    return [TensorSpec(shape, data.dtype)]


def _with_numpy(
    data: HostArray, indices: HostArray, *, axis: int = 0, from_end: bool = True
) -> HostArray:
    check_indices("Gather", indices, -data.shape[axis] if from_end else 0, data.shape[axis])
    return data[(slice(None),) * (axis % data.ndim) + (indices,)]


def _with_torch(
    torch: Any, data: Any, indices: Any, *, out: Any, axis: int = 0, from_end: bool = True
) -> None:
    if indices.ndim != 1:
        at, indices = axis % data.ndim, indices.view(-1)
        out = out.view(*data.shape[:at], len(indices), *data.shape[at + 1 :])
    torch.index_select(data, axis, indices, out=out)


GATHER = movement_op(
    "ai.onnx.Gather",
    ("data", "indices"),
    prepare=prepare,
    outputs=outputs,
    with_numpy=_with_numpy,
    with_torch=_with_torch,
    onnx_graph=lambda graph, *inputs, axis=0, from_end=True: graph("Gather", *inputs, axis=axis),
)

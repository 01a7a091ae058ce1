"""Concat: each launch fills in a batch of the inputs, seen as matrices side by side."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.hardware.resources import SHORT_AXIS
from kernwright.ir.options import Options
from kernwright.ops.definition import TensorSpec
from kernwright.ops.library.attributes import check_axis
from kernwright.ops.library.elementwise import mapping
from kernwright.ops.library.elementwise.formulas import one_dtype
from kernwright.ops.library.movement.copying import copied, copy, movement_op
from kernwright.runtime.kernel import kernel

# Batches are padded to one of these sizes, since each size is a compilation.
_BATCH_SIZES = (2, 4, 16)


@kernel
def place_columns(
    parts: kw.Tensor, spans: kw.Tensor, out: kw.Tensor, first: int, last: int, rows: int, block: int
) -> None:
    """Each part goes to the columns that its row of `spans` gives, all from `first` to `last`."""
    for m, n in kw.grid((out.shape[0], last - first), (rows, block)):
        for number, part in enumerate(parts):  # type: ignore[arg-type, var-annotated]
            start, stop = int(spans[number, 0]), int(spans[number, 1])
            low, high = max(first + n.start, start), min(first + n.stop, stop)
            if low < high:
                out[m, low:high] = part[m, low - start : high - start]


@dataclass(frozen=True, slots=True)
class _Batch:
    members: tuple[int, ...]
    """The inputs' numbers."""
    spans: HostArray
    limits_and_blocks: tuple[int, int, int, int]


@dataclass(frozen=True, slots=True)
class _Plan:
    height: int
    batches: tuple[_Batch, ...]
    singles: tuple[tuple[int, tuple[slice, ...]], ...]
    """The inputs that are no matrix with contiguous rows, and where each goes in the output."""


def _is_matrix(shape: Sequence[int], strides: Sequence[int], axis: int, itemsize: int) -> bool:
    """Whether the axes before `axis` merge into one, and the rest into a contiguous one."""
    outer = [(n, stride) for n, stride in zip(shape[:axis], strides, strict=False) if n > 1]
    inner = [(n, stride) for n, stride in zip(shape[axis:], strides[axis:], strict=True) if n > 1]
    pairs = (*itertools.pairwise(outer), *itertools.pairwise([*inner, (1, itemsize)]))
    return all(stride == size * step for (_, stride), (size, step) in pairs)


@functools.lru_cache(maxsize=256)
def _plan(axis: int, itemsize: int, elements: int, *layouts: tuple[int, ...]) -> _Plan:
    """`layouts` are the shape and the strides of the output, and then of each input."""
    (whole, *shapes), (steps, *strides) = layouts[::2], layouts[1::2]
    height, inner = math.prod(whole[:axis]), math.prod(whole[axis + 1 :])
    edges = [0, *itertools.accumulate(shape[axis] for shape in shapes)]
    takes_batches = _is_matrix(whole, steps, axis, itemsize)
    singles, kinds = [], dict[tuple[bool, ...], list[int]]()
    for number, (shape, own) in enumerate(zip(shapes, strides, strict=True)):
        if takes_batches and _is_matrix(shape, own, axis, itemsize):
            # A kernel is compiled for its arrays' layouts, so a batch does not mix them.
            kind = (shape[axis] * inner == 1, 0 in own[:axis])
            kinds.setdefault(kind, []).extend([number] * (shape[axis] > 0))
        else:
            place = (slice(None),) * axis + (slice(edges[number], edges[number + 1]),)
            singles.append((number, place))

    def batch(members: list[int]) -> _Batch:
        padding = next(size for size in _BATCH_SIZES if size >= len(members)) - len(members)
        spans = [(edges[x] * inner, edges[x + 1] * inner) for x in members]
        first, last = spans[0][0], spans[-1][1]
        rows = min(max(elements // (last - first), 1), SHORT_AXIS)
        return _Batch(
            (*members, *members[:1] * padding),
            np.array(spans + [(0, 0)] * padding, np.int64),
            (first, last, rows, elements),
        )

    most = _BATCH_SIZES[-1]
    groups = (kind[at : at + most] for kind in kinds.values() for at in range(0, len(kind), most))
    return _Plan(height, tuple(map(batch, groups)), tuple(singles))


def concatenate(
    inputs: Sequence[HostArray], axis: int, out: HostArray, block: int, options: Options
) -> None:
    if not out.size:
        return
    layouts = [out.shape, out.strides]
    for x in inputs:
        layouts += x.shape, x.strides
    plan = _plan(axis % out.ndim, out.itemsize, block, *layouts)
    if len(plan.batches) + len(plan.singles) > 1:  # One launch must not change another's inputs.
        inputs = [copied(x, block, options) if np.may_share_memory(x, out) else x for x in inputs]
    shape = (plan.height, -1)
    for batch in plan.batches:
        parts = tuple([inputs[number].reshape(shape) for number in batch.members])
        place_columns(
            parts, batch.spans, out.reshape(shape), *batch.limits_and_blocks, options=options
        )
    for number, place in plan.singles:
        copy(inputs[number], out[place], block, options)


def launch(
    *inputs: HostArray,
    out: HostArray,
    axis: int,
    BLOCK: int,
    PREFETCH: int,
    STREAMING: bool,
    UNROLL: int,
) -> None:
    concatenate(inputs, axis, out, BLOCK, mapping.options(PREFETCH, STREAMING, UNROLL))


def outputs(*inputs: HostArray, axis: int) -> list[TensorSpec]:
    if not inputs or any(x is None for x in inputs):
        raise ArgumentError("Concat needs at least one input, and none can be omitted")
    first = inputs[0].shape
    at = check_axis("Concat", "axis", axis, len(first))
    before, after = first[:at], first[at + 1 :]
    for number, x in enumerate(inputs):
        if (x.ndim, x.shape[:at], x.shape[at + 1 :]) != (len(first), before, after):
            raise ArgumentError(
                f"Concat: the inputs may differ only along axis {axis}, "
                f"but input 0 is {list(first)} and input {number} is {list(x.shape)}"
            )
    shape = (*before, sum(x.shape[at] for x in inputs), *after)
    return [TensorSpec(shape, one_dtype("Concat", *inputs))]


CONCAT = movement_op(
    "ai.onnx.Concat",
    ("*inputs",),
    launch=launch,
    outputs=outputs,
    with_numpy=lambda *inputs, axis: np.concatenate(inputs, axis),
    with_torch=lambda torch, *inputs, out, axis: torch.cat(inputs, axis, out=out),
)

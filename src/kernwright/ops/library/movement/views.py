"""Transpose, Slice and Contiguous: each is a copy of some view of its input."""

import functools
from collections.abc import Callable, Sequence
from operator import itemgetter, methodcaller
from typing import Any

from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ir.options import Options
from kernwright.ops.definition import Op, TensorSpec
from kernwright.ops.library.attributes import check_axis, check_integers
from kernwright.ops.library.elementwise import mapping
from kernwright.ops.library.elementwise.layout import View
from kernwright.ops.library.movement.copying import movement_op, prepare_copy

_Integers = Sequence[int]


def _view_op(
    name: str,
    make_view: Callable[..., View],
    check: Callable[..., None],
    with_torch: Callable[..., Any],
    **others: Any,
) -> Op:
    """`make_view(shape, **attributes)` gives the function that takes the view."""

    def prepare(
        block: int, options: Options, out: HostArray, x: HostArray, **attributes: Any
    ) -> mapping.Run:
        view = make_view(x.shape, **attributes)
        run = prepare_copy(block, options, out, view(x))
        return lambda out, x: run(out, view(x))

    def viewed(x: HostArray, **attributes: Any) -> HostArray:
        return make_view(x.shape, **attributes)(x)

    @functools.wraps(check)
    def outputs(x: HostArray, **attributes: Any) -> list[TensorSpec]:
        check(x, **attributes)
        return [TensorSpec(viewed(x, **attributes).shape, x.dtype)]

    return movement_op(
        name,
        ("data",),
        prepare=prepare,
        outputs=outputs,
        with_numpy=viewed,
        with_torch=with_torch,
        **others,
    )


def _check_transpose(x: HostArray, *, perm: _Integers | None = None) -> None:
    if perm is not None:
        check_integers("Transpose", "perm", perm, x.ndim)
        _check_axes("Transpose", "perm", perm, x.ndim)


def _check_axes(op: str, name: str, axes: _Integers, rank: int) -> None:
    if len({check_axis(op, f"each of {name}", axis, rank) for axis in axes}) < len(axes):
        raise ArgumentError(f"{op}: {name} names an axis twice: {list(axes)}")


def _transpose_with_torch(torch: Any, x: Any, *, out: Any, perm: _Integers | None = None) -> None:
    out.copy_(x.permute(perm or tuple(reversed(range(x.ndim)))))


def _check_slice(
    x: HostArray,
    *,
    starts: _Integers,
    ends: _Integers,
    axes: _Integers | None = None,
    steps: _Integers | None = None,
) -> None:
    check_integers("Slice", "starts", starts)
    check_integers("Slice", "ends", ends, len(starts))
    for name, values in (("axes", axes), ("steps", steps)):
        if values is not None:
            check_integers("Slice", name, values, len(starts))
    _check_axes("Slice", "axes", range(len(starts)) if axes is None else axes, x.ndim)
    if steps and 0 in steps:
        raise ArgumentError(f"Slice: a step cannot be 0, as in {list(steps)}")


def _cuts(
    shape: Sequence[int],
    starts: _Integers,
    ends: _Integers,
    axes: _Integers | None = None,
    steps: _Integers | None = None,
) -> list[slice]:
    cuts = [slice(None)] * len(shape)
    for number, start in enumerate(starts):
        axis = axes[number] if axes else number
        # Going backwards from before the start, ONNX takes the first element, and Python none.
        cuts[axis] = slice(max(start, -shape[axis]), ends[number], steps[number] if steps else 1)
    return cuts


def _slice_with_torch(torch: Any, x: Any, *, out: Any, **attributes: Any) -> Any:
    """torch has no negative steps, but flips in one pass."""
    spans = [range(n)[cut] for n, cut in zip(x.shape, _cuts(x.shape, **attributes), strict=True)]
    rising = (span if span.step > 0 else span[::-1] for span in spans)
    view = x[tuple(slice(span.start, span.stop, span.step) for span in rising)]
    falling = [axis for axis, span in enumerate(spans) if span.step < 0]
    return view.flip(falling) if falling else out.copy_(view)


TRANSPOSE = _view_op(
    "ai.onnx.Transpose",
    lambda shape, perm=None: methodcaller("transpose", None if perm is None else tuple(perm)),
    _check_transpose,
    _transpose_with_torch,
)
SLICE = _view_op(
    "ai.onnx.Slice",
    lambda shape, **attributes: itemgetter((*_cuts(shape, **attributes), ...)),
    _check_slice,
    _slice_with_torch,
    folded=("starts", "ends", "axes", "steps"),
)
CONTIGUOUS = _view_op(
    "kernwright.Contiguous",
    lambda shape: lambda x: x,
    lambda x: None,
    lambda torch, x, out: out.copy_(x),
    onnx_graph=lambda graph, x: graph("Identity", x),
)

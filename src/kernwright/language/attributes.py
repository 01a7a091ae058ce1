"""Attributes of tensors, tiles, tile indices and compile-time objects."""

import difflib
import functools
import types
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright.errors import KernelError
from kernwright.ir import nodes as ir
from kernwright.language import arithmetic, tile_operations
from kernwright.language.context import Context, is_library
from kernwright.language.source import NotCompilableError
from kernwright.language.symbols import (
    Dynamic,
    Method,
    Span,
    Symbol,
    TensorRef,
    TileIndex,
    describe,
)

_METHODS = ("astype", "reshape", "sum", "max", "min", "argmax", "cumsum")
_SHAPE_ATTRIBUTES = ("shape", "dtype", "ndim", "size")


def attribute(context: Context, owner: Any, name: str) -> Any:
    known: tuple[str, ...] = ()
    if isinstance(owner, TileIndex):
        known = ("start", "stop", "index")
        if name in known:
            return _of_tile_index(context, owner, name)
    elif isinstance(owner, TensorRef):
        known = _SHAPE_ATTRIBUTES
        if name in known:
            sizes = tuple(Dynamic(context.pinned.get(x, x), weak=True) for x in owner.sizes)
            return _of_shape(context, sizes, owner.tensor.type.dtype, name)
        if name in (*_METHODS, "T"):
            arithmetic.number(owner)  # Raises, with the advice to load a tile first.
    elif isinstance(owner, Dynamic):
        known = (*_SHAPE_ATTRIBUTES, *_METHODS, "T")
        if name in _SHAPE_ATTRIBUTES:
            lengths = tuple(map(_length, owner.value.shape))
            return _of_shape(context, lengths, owner.value.dtype, name)
        if name in known:
            return tile_operations.transpose(context, owner) if name == "T" else Method(owner, name)
    elif not isinstance(owner, Symbol):
        if hasattr(owner, name):
            return _of_object(context, owner, name)
        known = tuple(x for x in dir(owner) if not x.startswith("_"))
    shown = owner.__name__ if isinstance(owner, types.ModuleType) else describe(owner)
    remedy = f"It has {', '.join(known)}." if 0 < len(known) < 15 else "Check the name."
    if owner is None:
        remedy = "Test for a missing tensor with `if x is not None:`."
    elif close := difflib.get_close_matches(name, known, 1):
        remedy = f"Did you mean {close[0]}?"
    # A captured list arrives as a tuple, so this may be Python that the interpreter can run.
    error = NotCompilableError if isinstance(owner, tuple) else KernelError
    raise error(f"{shown} has no attribute {name!r}", remedy)


def _length(axis: ir.Axis) -> Any:
    return axis.capacity if axis.kind == "static" else Dynamic(axis.extent, weak=True, axis=axis)


def _of_shape(context: Context, shape: tuple[Any, ...], dtype: dtypes.DType, name: str) -> Any:
    if name != "size":
        return {"shape": shape, "dtype": dtype, "ndim": len(shape)}[name]
    if len(shape) == 1:
        return shape[0]
    count: ir.Value = ir.integer(1)
    for size in shape:
        count = context.builder.arithmetic("mul", count, arithmetic.number(size).value)
    return Dynamic(count, weak=True)


def _of_tile_index(context: Context, index: TileIndex, name: str) -> Dynamic:
    compute, span = context.builder.arithmetic, index.span
    if name == "index":
        return tile_operations.positions(context, index.axis, index.start)
    if name == "start":
        return Dynamic(index.start, weak=True, span=span)
    span = span and Span(compute("add", span.low, 1), compute("add", span.high, 1))
    return Dynamic(compute("add", index.start, index.axis.extent), weak=True, span=span)


def _of_object(context: Context, owner: Any, name: str) -> Any:
    if is_library(owner) or isinstance(owner, np.dtype | tuple | int | float | str):
        return getattr(owner, name)
    return context.capture((id(owner), name), functools.partial(getattr, owner, name, None))

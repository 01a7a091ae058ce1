"""Calls to the language's functions, to tiles' methods and to Python's built-ins."""

import builtins
import functools
import inspect
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from kernwright import dtypes
from kernwright.errors import KernelError
from kernwright.ir import nodes as ir
from kernwright.language import arithmetic, indexing, primitives, reshaping, tile_operations
from kernwright.language.arithmetic import constant_integer, number
from kernwright.language.attributes import attribute
from kernwright.language.context import Context
from kernwright.language.source import NotCompilableError
from kernwright.language.symbols import (
    Dynamic,
    GridLoop,
    Method,
    NeedsConstantError,
    SequentialLoop,
    Symbol,
    TensorRef,
    describe,
    is_static,
)

_LONGEST_SEQUENCE = 1024


def call(context: Context, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if isinstance(callee, Method):
        if callee.name in _METHODS:
            return _apply(
                _METHODS[callee.name], callee.name, (context, callee.owner, *args), kwargs
            )
        callee, args = getattr(primitives, callee.name), (callee.owner, *args)
    if isinstance(callee, Symbol) or not callable(callee):
        raise KernelError(f"cannot call {describe(callee)}", "Index with [ ], not ( ).")
    name = getattr(callee, "__name__", "this")
    if name in _PRIMITIVES and getattr(primitives, name) is callee:
        bound = _bind(callee, f"kw.{name}", args, kwargs)
        return _PRIMITIVES[name](context, *bound.args)
    static = is_static((*args, *kwargs.values()))
    if getattr(builtins, name, None) is callee:
        if name in _SEQUENCE_BUILTINS:
            return _sequence_builtin(context, callee, args, kwargs)
        if name in _SCALAR_BUILTINS and not (static and name != "range"):
            return _apply(_SCALAR_BUILTINS[name], name, (context, *args), kwargs)
    if static and _is_pure(callee, name):
        return compile_time(callee, *args, **kwargs)
    if _is_pure(callee, name) and is_static(fixed := _fix_constants(args)):
        return compile_time(callee, *fixed, **kwargs)
    if name in ("print", "breakpoint", "set_trace"):
        remedy = 'It works with device="interpreter".'
    elif name in _PRIMITIVES:
        remedy = f"Use kw.{name}."
    elif inspect.isfunction(callee):
        remedy = "Decorate it with @kw.func."
    else:
        remedy = "Use the functions of kw, or compute it outside the kernel and pass it in."
    raise NotCompilableError(f"a kernel cannot call {name}", remedy)


def compile_time(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Run Python on compile-time values."""
    try:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)
    except (ArithmeticError, TypeError, ValueError, LookupError) as error:
        remedy = "This is computed at compile time: check the constants and ranks that it uses."
        raise KernelError(f"{type(error).__name__}: {error}", remedy) from None


def _fix_constants(args: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(
        x.value.value if isinstance(x, Dynamic) and isinstance(x.value, ir.Constant) else x
        for x in args
    )


def _is_pure(callee: Any, name: str) -> bool:
    return (
        (name in _PURE_BUILTINS and getattr(builtins, name) is callee)
        or getattr(callee, "__module__", None) == "math"
        or isinstance(callee, np.ufunc)
        or callee in (np.dtype, np.finfo, np.iinfo, ml_dtypes.finfo)
        or (isinstance(callee, type) and issubclass(callee, np.generic))
        or isinstance(getattr(callee, "__self__", None), int | float | str | tuple)
    )


@functools.cache
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function)


def _bind(
    function: Callable[..., Any], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> inspect.BoundArguments:
    signature = _signature(function)
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        names = [x for x in signature.parameters if x not in ("context", "tile")]
        raise KernelError(f"{name}: {error}", f"It takes ({', '.join(names)}).") from None
    bound.apply_defaults()
    return bound


def _apply(
    function: Callable[..., Any], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    return function(*_bind(function, name, args, kwargs).args)


def items(thing: Any) -> tuple[Any, ...]:
    """The elements of a sequence whose length is known at compile time."""
    if isinstance(thing, SequentialLoop) and thing.block is None:
        bounds = (constant_integer(x, "this range") for x in (thing.start, thing.stop, thing.step))
        thing = compile_time(range, *bounds)
    if not isinstance(thing, tuple | list | range):
        raise KernelError(
            f"cannot unpack or loop over {describe(thing)}",
            "Use kw.grid, kw.tiles or range directly in a `for` statement, or a tuple. "
            "kw.grid yields a tuple only when its size is one.",
        )
    if thing[_LONGEST_SEQUENCE:]:
        remedy = "Loop over it with a `for` statement and range."
        raise KernelError(f"a compile-time sequence has at most {_LONGEST_SEQUENCE} items", remedy)
    return tuple(thing)


def _sequence_builtin(
    context: Context, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    if callee is len and len(args) == 1 and isinstance(args[0], TensorRef | Dynamic):
        return compile_time(lambda shape: shape[0], attribute(context, args[0], "shape"))
    if callee is slice:
        return compile_time(slice, *args)
    sequences = args if callee is zip else args[:1]
    args = (*map(items, sequences), *args[len(sequences) :])
    if callee is len:
        return compile_time(len, *args)
    return compile_time(lambda: tuple(callee(*args, **kwargs)))


def _block(context: Context, thing: Any) -> ir.Value:
    block = arithmetic.integer(context, thing, "a block")
    if not context.builder.known_at_launch(block):
        raise NeedsConstantError(
            "a block must be known at launch",
            "Use a constant, or arithmetic on shapes and int parameters.",
        )
    if not context.decide(context.builder.arithmetic("gt", block, 0)):
        raise KernelError(f"a block cannot be {context.value_now(block)}", "Use a positive size.")
    return context.pinned.get(block, block)


def _grid(context: Context, size: Any, block: Any) -> GridLoop:
    several = isinstance(size, tuple)
    sizes = size if several else (size,)
    blocks = block if isinstance(block, tuple) else (block,) * len(sizes)
    if len(sizes) != len(blocks):
        raise KernelError(
            f"the grid has {len(sizes)} {'axis' if len(sizes) == 1 else 'axes'} but "
            f"{len(blocks)} blocks",
            "Check the rank of the argument, or give one block for each axis.",
        )
    return GridLoop(
        tuple(arithmetic.integer(context, x, "a grid's size") for x in sizes),
        tuple(None if x is None else _block(context, x) for x in blocks),
        several,
    )


def _tiles(context: Context, *bounds: Any) -> SequentialLoop:
    if len(bounds) not in (2, 3):
        raise KernelError("kw.tiles takes ([start,] stop, block)", "Give two or three arguments.")
    block = _block(context, bounds[-1])
    return SequentialLoop(bounds[0] if len(bounds) == 3 else 0, bounds[-2], Dynamic(block), block)


def _range(context: Context, start: Any, stop: Any = ..., step: Any = 1) -> SequentialLoop:
    return SequentialLoop(0, start, step) if stop is ... else SequentialLoop(start, stop, step)


def _static(context: Context, size: Any) -> Any:
    if isinstance(size, tuple):
        return tuple(_static(context, item) for item in size)
    if not isinstance(size, Symbol):
        return size
    value = number(size).value
    now = context.value_now(value) if context.builder.known_at_launch(value) else None
    if now is None or dtypes.is_float(value.dtype):
        raise NeedsConstantError(
            f"kw.static cannot fix {describe(size)}",
            "It takes shapes, int parameters and arithmetic on them.",
        )
    context.pinned[value] = ir.Constant(value.dtype, (), now)
    context.decide(context.builder.arithmetic("eq", value, context.pinned[value]))
    return now


def _extreme(op: str) -> Callable[..., Any]:
    def builtin(context: Context, *values: Any) -> Any:
        several = len(values) != 1 or isinstance(values[0], tuple)
        values = items(values[0]) if len(values) == 1 and several else values
        if not several or not values or any(number(x).value.shape for x in values):
            remedy = f"Use kw.{op} to reduce a tile, or kw.{op}imum to compare two."
            raise KernelError(f"Python's {op} takes only scalars", remedy)
        return functools.reduce(functools.partial(arithmetic.binary, context, op), values)

    return builtin


def _conversion(dtype: dtypes.DType) -> Callable[..., Any]:
    def builtin(context: Context, x: Any) -> Dynamic:
        value = number(x).value
        if value.shape:
            raise KernelError(f"cannot make a Python number of {describe(x)}", "Use .astype.")
        return Dynamic(context.builder.cast(value, dtype), weak=True)

    return builtin


def _sum(context: Context, values: Any, start: Any = 0) -> Any:
    if isinstance(values, Dynamic):
        raise KernelError("Python's sum cannot reduce a tile", "Use kw.sum.")
    return functools.reduce(
        functools.partial(arithmetic.binary, context, "add"), items(values), start
    )


def _abs(context: Context, x: Any) -> Dynamic:
    return arithmetic.unary(context, "abs", x)


def _astype(context: Context, tile: Dynamic, dtype: Any) -> Dynamic:
    return tile_operations.astype(context, tile, dtype)


def _with_op(function: Callable[..., Any], op: str) -> Callable[..., Any]:
    return lambda context, *args: function(context, op, *args)


_PRIMITIVES: dict[str, Callable[..., Any]] = {
    "grid": _grid,
    "tiles": _tiles,
    "static": _static,
    "zeros": lambda context, shape, dtype: tile_operations.full(context, shape, 0, dtype),
    "full": tile_operations.full,
    "arange": tile_operations.arange,
    "load": indexing.load,
    "store": indexing.store,
    "atomic_add": functools.partial(indexing.store, atomic=True),
    "bitcast": tile_operations.bitcast,
    "where": arithmetic.where,
    "dot": tile_operations.dot,
    "cumsum": tile_operations.cumsum,
    "maximum": _with_op(arithmetic.binary, "max"),
    "minimum": _with_op(arithmetic.binary, "min"),
    **{op: _with_op(arithmetic.unary, op) for op in (*ir.FLOAT_FUNCTIONS, "abs", "isnan")},
    **{op: _with_op(tile_operations.reduce, op) for op in ("sum", "max", "min", "argmax")},
}
_METHODS: dict[str, Callable[..., Any]] = {"astype": _astype, "reshape": reshaping.reshape}
_SCALAR_BUILTINS: dict[str, Callable[..., Any]] = {
    "range": _range,
    "min": _extreme("min"),
    "max": _extreme("max"),
    "sum": _sum,
    "abs": _abs,
    "int": _conversion(dtypes.int64),
    "float": _conversion(dtypes.float32),
    "bool": _conversion(dtypes.bool_),
}
_SEQUENCE_BUILTINS = ("len", "tuple", "list", "zip", "enumerate", "reversed", "slice")
_PURE_BUILTINS = (*_SCALAR_BUILTINS, "round", "pow", "divmod", "isinstance", "all", "any")

"""Checking a call's inputs and attributes against its op, without touching any data."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kernwright import dtypes
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ops.definition import Op, TensorSpec


def output_specs(
    op: Op, inputs: Sequence[HostArray | None], attributes: Mapping[str, Any]
) -> tuple[TensorSpec, ...]:
    """The shapes and dtypes of the outputs. Raises `ArgumentError` if the call does not fit."""
    for name in attributes:
        if not isinstance(name, str) or name == "out":
            raise ArgumentError(f"{op.name} cannot take an attribute named {name!r}")
    for array in inputs:
        if array is not None and array.dtype not in dtypes.NAMES:
            raise ArgumentError(
                f"{op.name} cannot take an input of dtype {array.dtype}; "
                f"convert it with .astype() to one of {', '.join(dtypes.BY_NAME)}"
            )
    check_call(op.name, op.outputs, inputs, attributes)
    return tuple(op.outputs(*inputs, **attributes))


def check_call(
    name: str, function: Callable[..., Any], inputs: Sequence[Any], keywords: Mapping[str, Any]
) -> None:
    """Raise `ArgumentError` if the function cannot take these inputs and keywords."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # NumPy's functions, among others, tell none.
        return
    try:
        bound = signature.bind(*inputs, **keywords)
    except TypeError as error:
        problem = str(error).replace("got an unexpected keyword argument", "it has no attribute")
        problem = problem.replace("positional arguments", "inputs")
        problem = problem.replace("a required argument", "the input or attribute")
        raise ArgumentError(f"{name}: {problem}") from None
    for key, value in bound.arguments.items():
        required = signature.parameters[key].default is inspect.Parameter.empty
        if value is None and required and key not in keywords:
            raise ArgumentError(f"{name}: the input {key} cannot be omitted")

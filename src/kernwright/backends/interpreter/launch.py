"""Runs one launch, and turns whatever goes wrong in it into an error at the kernel's line."""

import bdb
from collections.abc import Callable
from typing import Any

import numpy as np

from kernwright.backends.interpreter.evaluator import Evaluator
from kernwright.backends.interpreter.scalar import Scalar
from kernwright.backends.interpreter.source import failing_location
from kernwright.backends.interpreter.tensor import LaunchState, Tensor
from kernwright.errors import Error, KernelError
from kernwright.language import primitives


def interpret(
    function: Callable[..., Any], arguments: dict[str, object], constants: frozenset[str]
) -> None:
    """Run a kernel's function. `arguments` holds every parameter, already validated."""
    state = LaunchState()
    evaluator = Evaluator(state)
    token = primitives.evaluator.set(evaluator)
    try:
        with np.errstate(all="ignore"):
            values = {
                name: value if name in constants else _run_time_value(name, value, state)
                for name, value in arguments.items()
            }
            code = function.__code__
            positional = [values.pop(name) for name in code.co_varnames[: code.co_posonlyargcount]]
            evaluator.adopt(function)(*positional, **values)
    except bdb.BdbQuit:
        raise
    except Exception as error:
        # Keeping the traceback lets a post-mortem debugger reach the kernel's variables.
        raise _located(error).with_traceback(error.__traceback__) from None
    finally:
        primitives.evaluator.reset(token)


def _run_time_value(name: str, value: object, state: LaunchState) -> object:
    if isinstance(value, np.ndarray):
        return Tensor(name, value, state)
    if isinstance(value, tuple):
        return tuple(_run_time_value(f"{name}[{i}]", item, state) for i, item in enumerate(value))
    return Scalar(value) if isinstance(value, int | float) else value


def _located(error: Exception) -> KernelError:
    location = failing_location(error.__traceback__)
    if isinstance(error, KernelError):
        return KernelError(error.problem, error.remedy, error.location or location)
    if isinstance(error, AssertionError):
        problem = f"assertion failed: {error}" if error.args else "assertion failed"
        return KernelError(problem, "Launch the kernel with arguments that meet it.", location)
    problem = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    remedy = "Put print(...) or breakpoint() before this line to see the values that it uses."
    return KernelError(problem, remedy, location)

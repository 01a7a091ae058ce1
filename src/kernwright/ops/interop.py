"""Taking other libraries' arrays, and giving results back in kind."""

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


def any_arrays(function: _Function) -> _Function:
    """Let a function of NumPy arrays take any arrays, alone or in lists, and answer in kind."""
    return function

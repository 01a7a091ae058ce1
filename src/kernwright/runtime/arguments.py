"""Checking a launch's arguments against the kernel's parameters."""

import difflib
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from operator import is_not
from typing import Any

import numpy as np

from kernwright.errors import ArgumentError
from kernwright.language.parameters import REQUIRED, Parameter
from kernwright.language.translate import tensor_type
from kernwright.runtime.array import Array, host_array, is_array, shared_view
from kernwright.runtime.resident import ARRAYS

_PLAIN = frozenset({*ARRAYS, int, float, bool, type(None)})
_NUMBERS = (np.floating, np.integer)
_ACCEPTED: dict[type, tuple[type, ...]] = {
    int: (int, np.integer),
    float: (float, int, np.floating, np.integer),
    bool: (bool, np.bool_),
}


def places(
    kernel: str, parameters: Sequence[Parameter], count: int, keywords: Collection[str]
) -> dict[str, int]:
    """Each parameter's place among `count` arguments, then the keywords, then all the defaults."""
    positional = [p.name for p in parameters if not p.keyword_only]
    if count > len(positional):
        raise ArgumentError(
            f"{kernel} takes ({', '.join(positional)}), but was given {count} arguments"
        )
    names, given = [p.name for p in parameters], [*positional[:count], *keywords]
    for name in keywords:
        if name in positional[:count]:
            raise ArgumentError(f"{kernel} was given {name} twice")
        if name not in names:
            raise ArgumentError(f"{kernel} has no parameter {name!r}; {keyword_hint(name, names)}")
    if missing := [p.name for p in parameters if p.default is REQUIRED and p.name not in given]:
        raise ArgumentError(f"{kernel} was given no {', '.join(missing)}")
    return {name: (given + names).index(name) for name in names}


def keyword_hint(name: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(name, known, 1)
    return f"did you mean {close[0]}?" if close else f"it has {', '.join(known) or 'none'}"


def bind(
    kernel: str, parameters: Sequence[Parameter], args: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    """Every parameter's value, in the parameters' order."""
    values = (*args, *keywords.values(), *(p.default for p in parameters))
    return {
        name: values[at] for name, at in places(kernel, parameters, len(args), keywords).items()
    }


def check(kernel: str, parameters: Sequence[Parameter], bound: Mapping[str, Any]) -> dict[str, Any]:
    """The same values as NumPy or resident arrays, tuples and Python numbers."""
    checked = {}
    for parameter in parameters:
        value, name = bound[parameter.name], f"{kernel}: {parameter.name}"
        if parameter.kind == "tensor":
            checked[parameter.name] = _tensors(value, name)
        elif parameter.number and not (
            value is None and parameter.default is None and parameter.kind == "constant"
        ):
            checked[parameter.name] = _number(value, parameter.number, name)
        else:
            checked[parameter.name] = _constant(value, name)
    return checked


def _tensors(value: Any, name: str) -> Any:
    if isinstance(value, tuple | list):
        return tuple(
            None if x is None else host_array(x, f"{name}[{i}]") for i, x in enumerate(value)
        )
    return None if value is None else host_array(value, name)


def _number(value: Any, kind: type, name: str) -> Any:
    if not isinstance(value, _ACCEPTED[kind]) or (kind is not bool and isinstance(value, bool)):
        raise ArgumentError(
            f"{name} is declared {kind.__name__}, but was given {type(value).__name__}"
        )
    if isinstance(value, int | np.integer) and not -(1 << 63) <= int(value) < 1 << 63:
        raise ArgumentError(f"{name} does not fit in 64 bits")
    return kind(value)


def _constant(value: Any, name: str) -> Any:
    if isinstance(value, tuple | list) and not hasattr(value, "_fields"):
        return tuple(_constant(item, name) for item in value)
    try:
        hash(value)
    except TypeError:
        problem = f"{name} is a kw.Const, so it cannot be a {type(value).__name__}"
        raise ArgumentError(f"{problem}; use a number, a dtype, a @kw.func or a tuple") from None
    return value


def leaves(value: Any) -> Iterator[Any]:
    return (x for x in (value if isinstance(value, tuple | list) else (value,)) if x is not None)


def flatten(parameters: Sequence[Parameter], checked: Mapping[str, Any]) -> list[Any]:
    """The arrays and scalars, in the order of the IR's parameters."""
    return [x for p in parameters if p.kind != "constant" for x in leaves(checked[p.name])]


def unflatten(
    parameters: Sequence[Parameter], checked: Mapping[str, Any], flat: Sequence[Any]
) -> dict[str, Any]:
    """The arguments with other arrays and scalars in their places."""
    rest = iter(flat)

    def replace(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(None if item is None else next(rest) for item in value)
        return None if value is None else next(rest)

    return {
        p.name: checked[p.name] if p.kind == "constant" else replace(checked[p.name])
        for p in parameters
    }


def signature(parameters: Sequence[Parameter], checked: Mapping[str, Any]) -> Hashable:
    """What picks a specialisation, apart from its assumptions."""

    def of_tensor(value: Any) -> Hashable:
        if isinstance(value, tuple):
            return tuple(map(of_tensor, value))
        return None if value is None else tensor_type(value)

    def of_constant(value: Any) -> object:
        # To Python 1, 1.0 and True are equal, and so are 0.0 and -0.0.
        if isinstance(value, tuple):
            return type(value), *map(of_constant, value)
        return type(value), repr(value) if isinstance(value, float | np.floating) else value

    return tuple(
        (of_tensor if p.kind == "tensor" else of_constant)(checked[p.name])
        for p in parameters
        if p.kind != "scalar"
    )


def plain(value: Any, name: str, foreign: list[tuple[str, Any]]) -> Any:
    """An array or a number as a shortcut takes it. What is plain already stays the same object.

    Each array that is replaced by a view is added to `foreign`, with its name.
    """
    if type(value) in _PLAIN:
        return value
    if is_array(value):
        foreign.append((name, value))
        return shared_view(value, name)
    if isinstance(value, tuple | list):
        items = [plain(item, name, foreign) for item in value]
        return items if any(map(is_not, items, value)) else value
    return value.item() if isinstance(value, _NUMBERS) and value.itemsize <= 8 else value


def device_of(kernel: str, foreign: Iterable[tuple[str, Any]]) -> str | None:
    """The device that the resident arrays among the arguments are on."""
    found = {x.device for _, x in foreign if isinstance(x, Array)}
    if len(found) > 1:
        raise ArgumentError(
            f"{kernel} was given arrays on {' and '.join(sorted(found))}; name one with device="
        )
    return found.pop() if found else None

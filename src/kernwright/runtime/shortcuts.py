"""The way past all checks in Python, for a launch that is like an earlier one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kernwright.backends.cpu.abi import Status
from kernwright.runtime.specialisations import Specialisation


class Shortcut(NamedTuple):
    attempt: Callable[..., int]
    """Checks its arguments natively, runs if they fit, and gives a status: 0 on success."""
    reads: tuple[Callable[[], Any], ...]
    values: tuple[Any, ...]
    """What `reads` gave when the kernel was compiled."""
    exact: Callable[[Mapping[str, Any]], bool] | None
    """Whether constants that are equal to the compiled ones also mean the same."""
    specialisation: Specialisation


def make_shortcut(
    specialisation: Specialisation, args: Sequence[Any], constants: Mapping[str, Any]
) -> Shortcut | None:
    """None for constants that can be no key, as a list cannot."""
    try:
        hash(tuple(constants.values()))
    except TypeError:
        return None
    lengths = {at: len(x) for at, x in enumerate(args) if isinstance(x, tuple | list)}
    flat = [x for at, value in enumerate(args) for x in (value if at in lengths else (value,))]
    attempt = specialisation.program.shortcut([x is None for x in flat])
    return Shortcut(
        _flattening(attempt, lengths) if lengths else attempt,
        tuple(capture.read for capture in specialisation.captures),
        tuple(capture.value for capture in specialisation.captures),
        _exactness(constants),
        specialisation,
    )


def _flattening(attempt: Callable[..., int], lengths: Mapping[int, int]) -> Callable[..., int]:
    last_first = sorted(lengths.items(), reverse=True)

    def flattened(*args: Any) -> int:
        flat = list(args)
        for at, length in last_first:
            items = args[at]
            if type(items) not in (tuple, list) or len(items) != length:
                return Status.REFUSED
            flat[at : at + 1] = items
        return attempt(*flat)

    return flattened


def _exactness(constants: Mapping[str, Any]) -> Callable[[Mapping[str, Any]], bool] | None:
    """A key holds each constant's type, but still takes -0.0 for 0.0, and (1.0,) for (1,)."""
    doubtful = [
        (name, value, repr(value))
        for name, value in constants.items()
        if isinstance(value, tuple) or (isinstance(value, float | np.floating) and not value)
    ]

    def exact(given: Mapping[str, Any]) -> bool:
        for name, value, text in doubtful:
            if given[name] is not value and repr(given[name]) != text:
                return False
        return True

    return exact if doubtful else None

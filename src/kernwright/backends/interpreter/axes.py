"""What each axis of a tile runs over, and which axes may meet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from kernwright.backends.interpreter.scalar import Scalar
from kernwright.backends.interpreter.source import variable_name
from kernwright.errors import KernelError


class Loop:
    """The identity of one tiled axis of a `kw.grid` or `kw.tiles` loop."""

    __slots__ = ()


Origin: TypeAlias = Loop | Literal["static", "run-time"]


@dataclass(frozen=True, slots=True)
class Axis:
    length: int
    origin: Origin

    @property
    def broadcasts(self) -> bool:
        """A tile axis never does: it has length 1 only by the luck of the last tile."""
        return self.length == 1 and not isinstance(self.origin, Loop)

    def __str__(self) -> str:
        if not isinstance(self.origin, Loop):
            return str(self.length)
        name = variable_name(lambda value: _is_index_of(value, self.origin))
        return name or f"a tile of {self.length}"


Axes: TypeAlias = tuple[Axis, ...]
UNIT = Axis(1, "static")


class Length(Scalar):
    """An entry of a tile's `.shape`. It remembers its axis, so that `kw.zeros` can rebuild it."""

    __slots__ = ("axis",)

    def __init__(self, axis: Axis) -> None:
        super().__init__(axis.length)
        self.axis = axis


def _is_index_of(value: object, origin: Origin) -> bool:
    axis = getattr(value, "axis", None)
    return isinstance(axis, Axis) and axis.origin is origin and not isinstance(value, Length)


def lengths(axes: Axes) -> tuple[int, ...]:
    return tuple(axis.length for axis in axes)


def describe(axes: Axes) -> str:
    return f"({', '.join(map(str, axes))}{',' if len(axes) == 1 else ''})"


def identify(a: Axis, b: Axis) -> Axis | None:
    """The axis that both are, without broadcasting; None if they differ."""
    if a.length != b.length:
        return None
    if b.origin == "run-time" or b.broadcasts or a.origin == b.origin:
        return a
    return b if a.origin == "run-time" or a.broadcasts else None


def broadcast(operands: Sequence[Axes]) -> Axes:
    """The axes of an elementwise operation's result."""
    result: Axes = ()
    for axes in operands:
        if not result or axes == result:
            result = axes
            continue
        rank = max(len(result), len(axes))
        merged = []
        for a, b in zip(_padded(result, rank), _padded(axes, rank), strict=True):
            axis = b if a.broadcasts else a if b.broadcasts else identify(a, b)
            if axis is None:
                raise mismatch(f"cannot combine {describe(result)} with {describe(axes)}", a, b)
            merged.append(axis)
        result = tuple(merged)
    return result


def check_broadcasts_to(axes: Axes, target: Axes, what: str) -> None:
    rank = max(len(axes), len(target))
    for a, b in zip(_padded(axes, rank), _padded(target, rank), strict=True):
        if not a.broadcasts and identify(a, b) is None:
            problem = f"{what} is {describe(axes)} but the indexed elements are {describe(target)}"
            raise mismatch(problem, a, b)


def mismatch(problem: str, a: Axis, b: Axis) -> KernelError:
    origins = (a.origin, b.origin)
    if a.origin == b.origin or "run-time" in origins or origins == ("static", "static"):
        remedy = f"Lengths {a.length} and {b.length} differ. Check the shapes of the arguments."
    elif "static" in origins:
        remedy = (
            "A tile index is an axis of its own, whose last tile may be short. Use the index "
            "itself for the size, as in kw.zeros((m,)), and m.index for its positions."
        )
    else:
        remedy = (
            f"{a} and {b} are different axes. Use one index for both, or give each its own "
            "place, as in v[:, None] + w[None, :]."
        )
    return KernelError(problem, remedy)


def _padded(axes: Axes, rank: int) -> Axes:
    return (UNIT,) * (rank - len(axes)) + axes

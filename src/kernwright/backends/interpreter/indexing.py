"""Works out which elements of a tensor an index names."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright.backends.interpreter.axes import (
    UNIT,
    Axes,
    Axis,
    broadcast,
    check_broadcasts_to,
    lengths,
)
from kernwright.backends.interpreter.conversion import convert
from kernwright.backends.interpreter.loops import TileIndex
from kernwright.backends.interpreter.rearranging import expand_index
from kernwright.backends.interpreter.scalar import is_constant, weak_value
from kernwright.backends.interpreter.tile import Tile, operand
from kernwright.dtypes import HostArray
from kernwright.errors import KernelError


@dataclass(frozen=True, slots=True)
class Selection:
    """`array[key]` holds the elements, in the order of a tile over `axes`.

    Either `active` is None and the key makes a view, or the key lists the coordinates of the
    tile's active elements.
    """

    axes: Axes
    key: tuple[Any, ...]
    active: HostArray | None = None


@dataclass(frozen=True, slots=True)
class _Run:
    """Evenly spaced positions, which are axis number `place` of the result but for gathers."""

    positions: range
    place: int


def select(name: str, shape: tuple[int, ...], index: object, mask: object) -> Selection:
    """Raises if an element that the mask leaves on is out of range."""
    parts, axes, gather_place = _parse(expand_index(index, len(shape)), shape)
    if mask is None and gather_place is None and all(map(_is_inside, parts, shape)):
        key = tuple(_as_slice(p.positions) if isinstance(p, _Run) else p for p in parts)
        return Selection(axes, key)

    gathered = broadcast([part.axes for part in parts if isinstance(part, Tile)])
    place = gather_place or 0
    result = (*axes[:place], *gathered, *axes[place:])
    mask_data, mask_axes = operand(True if mask is None else mask)
    check_broadcasts_to(mask_axes, result, "the mask")
    active = spread(convert(mask_data, dtypes.bool_), result)

    coordinates = []
    for dimension, (part, size) in enumerate(zip(parts, shape, strict=True)):
        if isinstance(part, _Run):
            positions = part.positions.start + np.arange(len(part.positions)) * part.positions.step
            after = len(axes) - 1 - part.place + (len(gathered) if part.place < place else 0)
        else:
            positions = part.data if isinstance(part, Tile) else np.array(part)
            after = len(axes) - place
        chosen = spread(positions.reshape(positions.shape + (1,) * after), result)[active]
        outside = (chosen < 0) | (chosen >= size)
        if outside.any():
            raise _out_of_range(name, shape, dimension, int(chosen[outside][0]))
        coordinates.append(chosen)
    return Selection(result, tuple(coordinates), active)


def spread(data: HostArray, axes: Axes) -> HostArray:
    """`data` broadcast over `axes`. As in a NumPy store, it may have spare leading axes of 1."""
    spare = max(0, data.ndim - len(axes))
    return np.broadcast_to(data.reshape(data.shape[spare:]), lengths(axes))


def _parse(entries: list[Any], shape: tuple[int, ...]) -> tuple[list[Any], Axes, int | None]:
    """What indexes each axis, the result's axes without those of gathers, and where those go."""
    parts: list[_Run | Tile | int] = []
    axes: list[Axis] = []
    advanced: list[int] = []
    gather_place = 0
    for position, entry in enumerate(entries):
        if entry is None:
            axes.append(UNIT)
        elif isinstance(entry, TileIndex):
            parts.append(_Run(range(entry.first, entry.first + entry.axis.length), len(axes)))
            axes.append(entry.axis)
        elif isinstance(entry, slice):
            positions = range(shape[len(parts)])[entry]
            parts.append(_Run(positions, len(axes)))
            axes.append(Axis(len(positions), "run-time"))
        elif entry is not Ellipsis:
            parts.append(_integer_entry(entry, shape[len(parts)]))
            advanced.append(position)
            gather_place = len(axes)
    if not any(isinstance(part, Tile) for part in parts):
        return parts, tuple(axes), None
    # NumPy leaves the gathered axes in place if their indices are neighbours, else puts them first.
    neighbours = advanced[-1] - advanced[0] == len(advanced) - 1
    return parts, tuple(axes), gather_place if neighbours else 0


def _integer_entry(entry: Any, size: int) -> Tile | int:
    if isinstance(entry, Tile) and dtypes.is_integer(entry.dtype):
        return entry if entry.axes else operator.index(entry)
    number = weak_value(entry)
    if type(number) is int:
        return number + size if is_constant(entry) and -size <= number < 0 else number
    if isinstance(entry, Tile):
        kind = f"a {entry.dtype} tile"
    else:
        kind = type(entry if number is None else number).__name__
    raise KernelError(
        f"cannot index a tensor with {kind}",
        "Use tile indices, slices, integers and integer tiles. Masks go to kw.load and kw.store.",
    )


def _is_inside(part: _Run | int, size: int) -> bool:
    if isinstance(part, int):
        return 0 <= part < size
    positions = part.positions
    return not positions or (0 <= positions[0] < size and 0 <= positions[-1] < size)


def _as_slice(positions: range) -> slice:
    if not positions:
        return slice(0, 0)
    return slice(positions.start, positions.stop if positions.stop >= 0 else None, positions.step)


def _out_of_range(name: str, shape: tuple[int, ...], dimension: int, index: int) -> KernelError:
    remedy = "Keep the index in range, or give kw.load or kw.store a mask that leaves it out."
    if index < 0:
        remedy = f"Only a constant index counts from the end. {remedy}"
    return KernelError(
        f"index {index} is out of range for axis {dimension} of {name}, whose shape is {shape}",
        remedy,
    )

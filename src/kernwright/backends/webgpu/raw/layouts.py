"""How WGSL lays a type out in memory."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from kernwright.backends.webgpu.raw.declarations import Module, split_list, take_attributes
from kernwright.hardware.sizes import round_up

_SCALAR_BYTES = {"f32": 4, "i32": 4, "u32": 4, "bool": 4, "f16": 2}
_SUFFIXES = {"f": "f32", "h": "f16", "i": "i32", "u": "u32"}


@dataclass(frozen=True, slots=True)
class Scalar:
    name: str
    """That of the member which holds it."""
    type: str
    offset: int


@dataclass(frozen=True, slots=True)
class Layout:
    """A scalar, a struct of `members` at their offsets, or `count` times an `element`."""

    size: int
    """With none of the elements of an array whose length is open."""
    alignment: int
    scalar: str = ""
    members: tuple[tuple[str, int, "Layout"], ...] = ()
    element: "Layout | None" = None
    count: int | None = None

    @property
    def stride(self) -> int:
        return round_up(self.size, self.alignment)

    def open_array(self) -> "tuple[int, Layout] | None":
        """The offset and the element of the array that takes the rest of a buffer."""
        if self.members:
            _, offset, last = self.members[-1]
            return (inner := last.open_array()) and (offset + inner[0], inner[1])
        return (0, self.element) if self.element and self.count is None else None

    def scalar_types(self) -> set[str]:
        parts = [self.element] if self.element else [layout for _, _, layout in self.members]
        return {name for part in parts for name in part.scalar_types()} or {self.scalar}

    def scalars(self, name: str, offset: int = 0) -> Iterator[Scalar]:
        if self.scalar:
            yield Scalar(name, self.scalar, offset)
        for member, start, layout in self.members:
            yield from layout.scalars(member, offset + start)
        if self.element:
            for index in range(self.count or 0):
                yield from self.element.scalars(name, offset + index * self.element.stride)


def layout_of(type_: str, module: Module, number: Callable[[str], int]) -> Layout | None:
    """None for a type that is not plain data. `number` evaluates a constant expression."""
    name, _, inside = (part.strip() for part in type_.partition("<"))
    arguments = split_list(inside.removesuffix(">"))
    if declared := module.named.get(name):
        if declared.keyword == "alias":
            return layout_of(declared.value, module, number)
        return _struct(declared.rest.strip()[1:-1], module, number)
    if size := _SCALAR_BYTES.get(name):
        return Layout(size, size, name)
    shaped = re.fullmatch(r"(?:vec|mat(\d)x)(\d)([fhiu]?)", name)
    if shaped and shaped[3]:
        arguments = [_SUFFIXES[shaped[3]]]
    if not arguments or not (element := layout_of(arguments[0], module, number)):
        return None
    if shaped:
        count = int(shaped[2])
        alignment = element.size * round_up(count, 2)
        vector = Layout(count * element.size, alignment, element=element, count=count)
        return _array(vector, int(shaped[1])) if shaped[1] else vector
    if name == "array":
        return _array(element, number(arguments[1]) if len(arguments) > 1 else None)
    return element if name == "atomic" else None


def _array(element: Layout, count: int | None) -> Layout:
    return Layout((count or 0) * element.stride, element.alignment, element=element, count=count)


def _struct(body: str, module: Module, number: Callable[[str], int]) -> Layout | None:
    members, end, widest = [], 0, 1
    for member in split_list(body):
        attributes, at = take_attributes(member, 0)
        name, _, type_ = member[at:].partition(":")
        if not (layout := layout_of(type_, module, number)):
            return None
        alignment = number(attributes["align"]) if "align" in attributes else layout.alignment
        offset, widest = round_up(end, alignment), max(widest, alignment)
        end = offset + (number(attributes["size"]) if "size" in attributes else layout.size)
        members.append((name.strip(), offset, layout))
    return Layout(round_up(end, widest), widest, members=tuple(members))

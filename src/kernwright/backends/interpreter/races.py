"""Finds two steps of one grid that touch the same memory.

Steps run in order, so it is enough to remember the first read, write and atomic add of each
element. Each access gets a mark smaller than all before it, and untouched memory holds 0. So
`maximum` keeps the first, and one `max` over a tile says whether an earlier step was there.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from kernwright.backends.interpreter.loops import Grid
from kernwright.backends.interpreter.shadow import make_shadows, overlapping_groups
from kernwright.backends.interpreter.source import Site, current_site
from kernwright.dtypes import HostArray
from kernwright.errors import KernelError

Kind: TypeAlias = Literal["reads", "writes", "adds to"]
Key: TypeAlias = tuple[Any, ...]

_CONFLICTS: dict[Kind, tuple[Kind, ...]] = {
    "reads": ("writes", "adds to"),
    "writes": ("writes", "adds to", "reads"),
    "adds to": ("writes", "reads"),
}
_FIRST_MARK = 2**31 - 1
# Most tensors are only read, so reads wait in a list until the memory is written, or the list
# grows to about this many bytes.
_WAITING_BYTES = 32 << 20
_BYTES_PER_READ = 400


@dataclass(frozen=True, slots=True)
class _Access:
    step: int
    site: Site
    name: str


@dataclass(slots=True)
class _Memory:
    """Tensors that may overlap, and the marks on them."""

    arrays: dict[str, HostArray]
    shadows: dict[Kind, dict[str, HostArray]] = field(default_factory=dict)
    waiting_reads: list[tuple[str, Key, int]] = field(default_factory=list)
    waiting_bytes: int = 0

    def mark(self, kind: Kind, name: str, key: Key, mark: int) -> None:
        if kind not in self.shadows:
            self.shadows[kind] = make_shadows(self.arrays)
        shadow = self.shadows[kind][name]
        shadow[key] = np.maximum(shadow[key], mark)

    def note_read(self, name: str, key: Key, mark: int) -> None:
        self.waiting_reads.append((name, key, mark))
        self.waiting_bytes += _BYTES_PER_READ + sum(getattr(part, "nbytes", 0) for part in key)
        if self.waiting_bytes > _WAITING_BYTES:
            self.mark_waiting_reads()

    def mark_waiting_reads(self) -> None:
        for read in self.waiting_reads:
            self.mark("reads", *read)
        self.waiting_reads.clear()
        self.waiting_bytes = 0


class RaceDetector:
    """Watches one run of one grid."""

    def __init__(self, grid: Grid, arrays: dict[str, HostArray]) -> None:
        self._grid = grid
        self._memories: dict[str, _Memory] = {}
        for group in overlapping_groups(arrays):
            if len(grid) > 1 and any(array.flags.writeable for array in group.values()):
                self._memories |= dict.fromkeys(group, _Memory(group))
        self._accesses: list[_Access] = []
        self.begin_step(0)

    def begin_step(self, step: int) -> None:
        self._step = step
        self._first_mark_of_step = _FIRST_MARK - len(self._accesses)
        self._marks: dict[tuple[Site, str], int] = {}

    def record(self, kind: Kind, name: str, key: Key) -> None:
        """Note an access to `key` of the tensor `name`; raise if it races with an earlier step."""
        memory = self._memories.get(name)
        if memory is None:
            return
        if kind != "reads":
            memory.mark_waiting_reads()
        for earlier_kind in _CONFLICTS[kind]:
            if earlier_kind in memory.shadows:
                marks = memory.shadows[earlier_kind][name][key]
                if marks.max(initial=0) > self._first_mark_of_step:
                    raise self._race(kind, earlier_kind, name, key, marks)
        if kind == "reads":
            memory.note_read(name, key, self._mark_for(name))
        else:
            memory.mark(kind, name, key, self._mark_for(name))

    def _mark_for(self, name: str) -> int:
        site = current_site()
        if (site, name) not in self._marks:
            self._marks[site, name] = _FIRST_MARK - len(self._accesses)
            self._accesses.append(_Access(self._step, site, name))
        return self._marks[site, name]

    def _race(
        self, kind: Kind, earlier_kind: Kind, name: str, key: Key, marks: HostArray
    ) -> KernelError:
        earlier = self._accesses[_FIRST_MARK - int(marks.max())]
        place = np.unravel_index(marks.argmax(), marks.shape)[:-1]
        shape = self._memories[name].arrays[name].shape
        coordinates: tuple[HostArray, ...] = np.indices(shape, sparse=True)
        element = [str(np.broadcast_to(along, shape)[key][place]) for along in coordinates]
        alias = "it" if earlier.name == name else f"the same memory through {earlier.name}"
        location = earlier.site.location()
        lines = [
            f"Step {self._grid[earlier.step]} {earlier_kind} {alias} at {location}:",
            location.excerpt(),
            "Grid steps run in parallel. Give each its own elements, add with kw.atomic_add, "
            "or move one access to a later kw.grid.",
        ]
        return KernelError(
            f"two grid steps race: step {self._grid[self._step]} {kind} "
            f"{name}[{', '.join(element)}]",
            "\n".join(line for line in lines if line),
        )

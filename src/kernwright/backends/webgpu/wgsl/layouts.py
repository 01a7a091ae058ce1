"""Chooses the WGSL array that holds a buffer, from the accesses that the shader makes to it."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernwright import dtypes
from kernwright.backends.simt import nodes
from kernwright.backends.simt.target import Target
from kernwright.backends.webgpu.wgsl.values import TYPES
from kernwright.dtypes import DType
from kernwright.hardware.resources import VECTOR

Access = nodes.Load | nodes.Store


@dataclass(frozen=True, slots=True)
class Layout:
    """An array of slots. A slot is a cell or a vector of cells, and a cell holds elements."""

    cell: str
    elements_per_cell: int = 1
    cells_per_slot: int = 1
    atomic: bool = False

    @property
    def elements_per_slot(self) -> int:
        return self.elements_per_cell * self.cells_per_slot

    @property
    def value_type(self) -> str:
        """What reading a slot gives."""
        return self.cell if self.cells_per_slot == 1 else f"vec{self.cells_per_slot}<{self.cell}>"

    @property
    def slot_type(self) -> str:
        if not self.atomic:
            return self.value_type
        if self.cell == "vec2u":
            return "array<atomic<u32>, 2>"
        return "atomic<i32>" if self.cell == "i32" else "atomic<u32>"


def choose_layout(dtype: DType, accesses: Sequence[Access], target: Target) -> Layout:
    loads = [x for x in accesses if isinstance(x, nodes.Load)]
    stores = [x for x in accesses if isinstance(x, nodes.Store)]
    packed = dtype.itemsize < 4
    cell, per_cell = ("u32", 4 // dtype.itemsize) if packed else (TYPES[dtype], 1)
    # Writing one component of a vector may write all of them, and so race with a neighbour.
    single_stores = any(len(x.values) == 1 for x in stores)
    if single_stores and dtype == dtypes.float16 and target.f16:
        return Layout("f16")
    if (single_stores and packed) or any(x.atomic_add for x in stores):
        return Layout(cell, per_cell, atomic=True)
    vectors = bool(stores) or any(x.width == VECTOR for x in loads)
    # workgroupUniformLoad takes a pointer, and a component has no address.
    if vectors and not (single_stores or dtype == dtypes.int64 or any(x.uniform for x in loads)):
        return Layout(cell, per_cell, VECTOR // per_cell)
    return Layout(cell, per_cell)

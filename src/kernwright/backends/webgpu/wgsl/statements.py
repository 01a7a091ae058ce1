"""Prints a shader's body."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import assert_never

from kernwright import dtypes
from kernwright.backends.simt import nodes
from kernwright.backends.simt.interface import Field
from kernwright.backends.webgpu.wgsl import packing
from kernwright.backends.webgpu.wgsl.arrays import Array
from kernwright.backends.webgpu.wgsl.integers import integer_operation
from kernwright.backends.webgpu.wgsl.names import Names
from kernwright.backends.webgpu.wgsl.operations import operation
from kernwright.backends.webgpu.wgsl.syntax import (
    Code,
    binary,
    braced,
    call,
    comment,
    component,
    indented,
)
from kernwright.backends.webgpu.wgsl.values import integer, literal


@dataclass(frozen=True, slots=True)
class _Element:
    """Where a loaded element lies."""

    cell: Code
    position: int
    array: Array


class BodyPrinter:
    def __init__(
        self, names: Names, arrays: Mapping[nodes.Buffer, Array], inputs: Mapping[Field | str, str]
    ) -> None:
        """`inputs` has the names of the uniforms and the builtins."""
        self._names, self._arrays, self._inputs = names, arrays, inputs
        self._named: dict[nodes.Value, Code] = {}
        self._loaded: dict[nodes.Load, list[_Element]] = {}
        self._lines: list[str] = []
        self.inputs_used: set[Field | str] = set()
        self.shuffles = False

    def block(self, block: nodes.Block) -> list[str]:
        outer, self._lines = self._lines, []
        for statement in block:
            self._statement(statement)
        lines, self._lines = self._lines, outer
        return lines

    def _statement(self, node: nodes.Statement) -> None:
        lines = self._lines
        match node:
            case nodes.Let(value=nodes.Builtin() | nodes.Uniform()):
                self._named[node] = self._value(node.value)
            case nodes.Let():
                self._named[node] = self._let(node.name, self._value(node.value))
            case nodes.Load():
                self._load(node)
            case nodes.Store():
                self._store(node)
            case nodes.Declare():
                value = self._value(node.value)
                lines.append(f"var {self._define(node.variable)} = {value};")
            case nodes.Assign():
                lines.append(f"{self._named[node.variable]} = {self._value(node.value)};")
            case nodes.Loop():
                lines += braced(self._loop_head(node), self.block(node.body))
            case nodes.If():
                lines += braced(f"if {self._value(node.condition)}", self.block(node.if_true))
                if node.if_false:
                    lines[-1:] = ["} else {", *indented(self.block(node.if_false)), "}"]
            case nodes.Barrier():
                lines += ["storageBarrier();"] * node.device_memory + ["workgroupBarrier();"]
            case nodes.Return():
                lines.append("return;")
            case nodes.Comment():
                lines.append(comment(node.text))
            case _:
                assert_never(node)

    def _let(self, hint: str, value: Code) -> Code:
        name = self._names.fresh(hint)
        self._lines.append(f"let {name} = {value};")
        return Code(name, constant=value.constant)

    def _reusable(self, hint: str, value: Code) -> Code:
        simple = value.constant is not None or value.text.isidentifier()
        return value if simple else self._let(hint, value)

    def _define(self, variable: nodes.Variable) -> Code:
        self._named[variable] = Code(self._names.fresh(variable.name))
        return self._named[variable]

    def _loop_head(self, loop: nodes.Loop) -> str:
        start, stop, step = map(self._value, (loop.start, loop.stop, loop.step))
        counter, dtype = self._define(loop.variable), loop.variable.dtype
        condition = integer_operation("lt", dtype, counter, stop)
        advance = f"{counter} += {step}"
        if dtype == dtypes.int64:
            advance = f"{counter} = {integer_operation('add', dtype, counter, step)}"
        return f"for (var {counter} = {start}; {condition}; {advance})"

    def _value(self, node: nodes.Value) -> Code:
        match node:
            case nodes.Constant():
                return literal(node.value, node.dtype)
            case nodes.Builtin() | nodes.Uniform():
                key = node.name if isinstance(node, nodes.Builtin) else node.field
                self.inputs_used.add(key)
                return Code(self._inputs[key])
            case nodes.Load() | nodes.Lane():
                at = self._element(node)
                return packing.unpack(at.cell, at.position, node.dtype, at.array.layout)
            case nodes.Operation(op="cast", operands=(nodes.Load() | nodes.Lane() as x,)) if (
                x.dtype.itemsize == 2 and node.dtype == dtypes.float32
            ):
                at = self._element(x)
                return packing.unpack_as_float(at.cell, at.position, x.dtype, at.array.layout)
            case nodes.Operation():
                self.shuffles |= node.op == "shuffle_xor"
                operands = [self._value(x) for x in node.operands]
                return operation(node.op, operands, node.operands[0].dtype, node.dtype)
        return self._named[node]

    def _element(self, node: nodes.Load | nodes.Lane) -> _Element:
        load, lane = (node.load, node.lane) if isinstance(node, nodes.Lane) else (node, 0)
        return self._loaded[load][lane]

    def _slots(self, index: nodes.Value, width: int, per_slot: int) -> list[Code]:
        """The slots that an access covers, which are whole."""
        offset = 0
        match index:
            # With the constant outside the division, neighbouring accesses share the rest.
            case nodes.Operation(op="add", operands=(base, nodes.Constant(value=int(number)))) if (
                number % per_slot == 0
            ):
                index, offset = base, number // per_slot
        first = _divided(self._value(index), "quotient", per_slot)
        if width > per_slot:
            first = self._reusable("at", first)
        return [_plus(first, offset + i) for i in range(width // per_slot)]

    def _load(self, load: nodes.Load) -> None:
        array = self._arrays[load.buffer]
        layout = array.layout
        if load.width < layout.elements_per_slot:
            self._loaded[load] = [_Element(self._let(load.name, self._part(load)), 0, array)]
            return
        cells: list[Code] = []
        for slot in self._slots(load.index, load.width, layout.elements_per_slot):
            value = array.read(slot)
            if load.uniform and load.buffer.binding is None:
                value = Code(f"workgroupUniformLoad(&{value})")
            value, count = self._let(load.name, value), layout.cells_per_slot
            cells += [value] if count == 1 else [component(value, i) for i in range(count)]
        positions = range(layout.elements_per_cell)
        self._loaded[load] = [_Element(cell, i, array) for cell in cells for i in positions]

    def _part(self, load: nodes.Load) -> Code:
        """The cell that holds one element, shifted so that the element comes first."""
        array = self._arrays[load.buffer]
        layout, index = array.layout, self._reusable("at", self._value(load.index))
        cell = array.read(_divided(index, "quotient", layout.elements_per_slot))
        if layout.cells_per_slot > 1:
            number = _divided(index, "quotient", layout.elements_per_cell)
            cell = Code(f"{cell}[{_divided(number, 'remainder', layout.cells_per_slot)}]")
        if layout.elements_per_cell == 1:
            return cell
        return binary(cell, ">>", _bit_offset(index, load.dtype))

    def _store(self, store: nodes.Store) -> None:
        array, dtype = self._arrays[store.buffer], store.buffer.dtype
        layout, values = array.layout, [self._value(x) for x in store.values]
        per_cell, per_slot = layout.elements_per_cell, layout.cells_per_slot
        if len(values) < per_cell:
            index = self._reusable("at", self._value(store.index))
            offset = self._let("shift", _bit_offset(index, dtype))
            bits = binary(packing.pack(values, dtype, layout), "<<", offset)
            mask = binary(Code(f"{packing.element_mask(dtype):#x}u"), "<<", offset)
            slot = _divided(index, "quotient", per_cell)
            self._lines.append(array.write_part(slot, bits, mask, store.scattered))
            return
        starts = range(0, len(values), per_cell)
        cells = [packing.pack(values[i : i + per_cell], dtype, layout) for i in starts]
        if per_slot > 1:
            cells = [call(layout.value_type, *cells)]
        slots = self._slots(store.index, len(values), layout.elements_per_slot)
        self._lines += map(array.add if store.atomic_add else array.write, slots, cells)


def _divided(index: Code, op: str, count: int) -> Code:
    if index.constant is not None:
        quotient, remainder = divmod(max(int(index.constant), 0), count)
        return integer(quotient if op == "quotient" else remainder)
    return integer_operation(op, dtypes.int32, index, integer(count))


def _plus(slot: Code, offset: int) -> Code:
    if slot.constant is not None:
        return integer(int(slot.constant) + offset)
    return binary(slot, "+", integer(offset)) if offset else slot


def _bit_offset(index: Code, dtype: dtypes.DType) -> Code:
    position = _divided(index, "remainder", 4 // dtype.itemsize)
    return binary(call("u32", position), "*", Code(f"{8 * dtype.itemsize}u"))

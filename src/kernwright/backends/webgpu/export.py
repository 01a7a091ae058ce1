"""A recording as shaders, each with all that another host needs to launch it.

docs/compile.md describes the fields.
"""

import base64
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from kernwright.backends.simt.host import uniforms
from kernwright.backends.simt.host.recording import Buffer, Command, Copy, Dispatch, Write
from kernwright.backends.simt.interface import Field, each_binding
from kernwright.backends.simt.target import Target
from kernwright.dtypes import NAMES, DType

_FEATURES = {"f16": "shader-f16", "subgroups": "subgroups"}
_ENABLED = re.compile(r"^enable (\w+);", re.MULTILINE)
_WORD = 4


@dataclass(frozen=True, slots=True)
class Operand:
    """An input or output, which is row-major and fills its buffer from the start."""

    role: str
    index: int
    name: str
    dtype: DType
    shape: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Exported:
    kernel: str
    text: str
    launch: Mapping[str, Any]
    warnings: tuple[str, ...]


@dataclass(slots=True)
class _Pass:
    before: list[Write | Copy]
    dispatches: list[Dispatch]
    after: list[Write | Copy] = field(default_factory=list)


def export(
    commands: Sequence[Command], operands: Mapping[Buffer, Operand], target: Target
) -> list[Exported]:
    """In the order of their launches. Each lists the buffers and needs of them all."""
    passes = _passes(commands)
    dispatches = [dispatch for each in passes for dispatch in each.dispatches]
    if not dispatches:
        return []
    names = _names([*operands, *(x for command in commands for x in _buffers(command))], operands)
    shared = {
        **_needs(dispatches, list(names), target),
        "buffers": {name: _buffer(x, name, operands.get(x)) for x, name in names.items()},
    }
    return [
        Exported(
            each.dispatches[0].interface.name,
            each.dispatches[0].text,
            shared | _launch(each, names),
            tuple(dict.fromkeys(x for one in each.dispatches for x in _overlaps(one))),
        )
        for each in passes
    ]


def _passes(commands: Sequence[Command]) -> list[_Pass]:
    """Dispatches in a row of one shader on the same buffers form one."""
    passes: list[_Pass] = []
    transfers: list[Write | Copy] = []
    for command in commands:
        if not isinstance(command, Dispatch):
            transfers.append(command)
        elif passes and not transfers and _are_alike(passes[-1].dispatches[0], command):
            passes[-1].dispatches.append(command)
        else:
            passes.append(_Pass(transfers, [command]))
            transfers = []
    if passes:
        passes[-1].after = transfers
    return passes


def _are_alike(first: Dispatch, second: Dispatch) -> bool:
    same_shader = (first.text, first.interface) == (second.text, second.interface)
    return same_shader and _buffers(first) == _buffers(second)


def _buffers(command: Command) -> list[Buffer]:
    if isinstance(command, Dispatch):
        return [buffer for buffer, _, _ in command.buffers]
    return [command.source, command.target] if isinstance(command, Copy) else [command.target]


def _names(buffers: Sequence[Buffer], operands: Mapping[Buffer, Operand]) -> dict[Buffer, str]:
    names, counts = {}, Counter[str]()
    for buffer in dict.fromkeys(buffers):
        if operand := operands.get(buffer):
            names[buffer] = f"{operand.role}{operand.index}"
        else:
            role = "status" if buffer.kind == "status" else "temporary"
            names[buffer] = f"{role}{counts[role]}"
            counts[role] += 1
    return names


def _buffer(buffer: Buffer, name: str, operand: Operand | None) -> dict[str, Any]:
    described = {"role": name.rstrip("0123456789"), "size": buffer.size}
    if operand is not None:
        described |= {"name": operand.name, "dtype": NAMES[operand.dtype], "shape": operand.shape}
    if buffer.was_read and buffer.contents:
        described["data"] = _encoded(buffer.contents().tobytes())
    return described


def _needs(dispatches: list[Dispatch], buffers: list[Buffer], target: Target) -> dict[str, Any]:
    enabled = {name for dispatch in dispatches for name in _ENABLED.findall(dispatch.text)}
    threads = max(x.interface.threads for x in dispatches)
    return {
        "features": sorted(_FEATURES[name] for name in enabled),
        "least_subgroup_size": target.subgroup if "subgroups" in enabled else None,
        "limits": {
            "maxBufferSize": max(buffer.size for buffer in buffers),
            "maxStorageBufferBindingSize": max(x[2] for one in dispatches for x in one.buffers),
            "maxStorageBuffersPerShaderStage": max(len(x.buffers) for x in dispatches),
            "maxComputeInvocationsPerWorkgroup": threads,
            "maxComputeWorkgroupSizeX": threads,
            "maxComputeWorkgroupStorageSize": max(x.interface.shared_bytes for x in dispatches),
            "maxComputeWorkgroupsPerDimension": max(max(x.groups) for x in dispatches),
        },
    }


def _launch(each: _Pass, names: Mapping[Buffer, str]) -> dict[str, Any]:
    first = each.dispatches[0]
    interface, fields = first.interface, first.interface.fields
    *offsets, size = uniforms.field_offsets(fields)
    layout = [
        {"name": x.name, "type": x.dtype, "offset": offset}
        for x, offset in zip(fields, offsets, strict=True)
    ]
    bound = enumerate(zip(each_binding(interface), _buffers(first), strict=True), 1)
    return {
        "entry_point": "main",
        "workgroup_size": [interface.threads, 1, 1],
        "uniforms": {"binding": 0, "size": size, "fields": layout} if fields else None,
        "bindings": [
            {
                "binding": number,
                "name": binding.name,
                "buffer": names[buffer],
                "dtype": binding.dtype,
                "type": "storage" if binding.writable else "read-only-storage",
            }
            for number, (binding, buffer) in bound
        ],
        "before": [_transfer(x, names) for x in each.before],
        "dispatches": [
            {
                "workgroups": [*x.groups, 1],
                "uniforms": [*map(_value, fields, uniforms.unpack(fields, x.uniforms))],
                "ranges": [{"offset": offset, "size": size} for _, offset, size in x.buffers],
            }
            for x in each.dispatches
        ],
        "after": [_transfer(x, names) for x in each.after],
    }


def _value(field: Field, value: float) -> object:
    """JSON has no infinities, and JavaScript reads no 64-bit integers from it."""
    if field.dtype == "int64":
        return str(value)
    return {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}.get(repr(value), value)


def _transfer(command: Write | Copy, names: Mapping[Buffer, str]) -> dict[str, Any]:
    place = {"buffer": names[command.target], "offset": command.offset}
    if isinstance(command, Copy):
        source = {"source": names[command.source], "source_offset": command.source_offset}
        return {"action": "copy", **place, "size": command.size, **source}
    data = command.data + bytes(-len(command.data) % _WORD)
    if data.count(0) == len(data):
        return {"action": "clear", **place, "size": len(data)}
    return {"action": "write", **place, "size": len(data), "data": _encoded(data)}


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _overlaps(dispatch: Dispatch) -> Iterator[str]:
    bound = zip(each_binding(dispatch.interface), dispatch.buffers, strict=True)
    for (one, (buffer, start, size)), (other, (second, at, length)) in combinations(bound, 2):
        if one.writable and buffer is second and start < at + length and at < start + size:
            yield (
                f"{dispatch.interface.name} binds {one.name} and {other.name} writable, and they "
                "overlap, which browsers refuse"
            )

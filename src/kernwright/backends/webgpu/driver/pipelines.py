"""Compiled shaders, and the groups of buffers that are bound to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from kernwright.backends.webgpu.driver.connection import Connection
from kernwright.backends.webgpu.driver.native import Handle, ffi, lib, new, string_view

_BINDING_TYPES = {
    "uniform": lib.WGPUBufferBindingType_Uniform,
    "read": lib.WGPUBufferBindingType_ReadOnlyStorage,
    "read_write": lib.WGPUBufferBindingType_Storage,
}


@dataclass(frozen=True, slots=True)
class Slot:
    """Where a shader expects a buffer."""

    group: int
    binding: int
    access: Literal["uniform", "read", "read_write"]


@dataclass(frozen=True, slots=True)
class Source:
    text: str
    slots: tuple[Slot, ...]
    entry: str = "main"


@dataclass(frozen=True, slots=True, eq=False)
class Pipeline:
    handle: Handle
    slots: tuple[Slot, ...]
    layouts: tuple[Handle, ...]
    """One for each group."""


def compile_pipeline(connection: Connection, source: Source) -> Pipeline:
    device, entry = connection.device, source.entry.encode()
    module = compile_module(connection, source.text)
    groups = range(max((slot.group + 1 for slot in source.slots), default=0))
    layouts = tuple(
        _group_layout(connection, [slot for slot in source.slots if slot.group == group])
        for group in groups
    )
    array = ffi.new("WGPUBindGroupLayout[]", layouts)
    descriptor = new(
        "PipelineLayoutDescriptor", bindGroupLayoutCount=len(array), bindGroupLayouts=array
    )
    layout = connection.checked(
        lib.wgpuDeviceCreatePipelineLayout(device, descriptor), lib.wgpuPipelineLayoutRelease
    )
    stage = {"module": module, "entryPoint": string_view(entry)}
    descriptor = new("ComputePipelineDescriptor", layout=layout, compute=stage)
    handle = connection.checked(
        lib.wgpuDeviceCreateComputePipeline(device, descriptor), lib.wgpuComputePipelineRelease
    )
    return Pipeline(handle, source.slots, layouts)


def bind_groups(
    connection: Connection, pipeline: Pipeline, ranges: Sequence[tuple[Handle, int, int]]
) -> tuple[Handle, ...]:
    """`ranges` has a buffer, an offset and a size for each of the pipeline's slots."""
    groups = []
    for group, layout in enumerate(pipeline.layouts):
        entries = [
            {"binding": slot.binding, "buffer": buffer, "offset": offset, "size": size}
            for slot, (buffer, offset, size) in zip(pipeline.slots, ranges, strict=True)
            if slot.group == group
        ]
        array = ffi.new("WGPUBindGroupEntry[]", entries)
        descriptor = new("BindGroupDescriptor", layout=layout, entryCount=len(array), entries=array)
        handle = lib.wgpuDeviceCreateBindGroup(connection.device, descriptor)
        groups.append(connection.checked(handle, lib.wgpuBindGroupRelease))
    return tuple(groups)


def compile_module(connection: Connection, text: str) -> Handle:
    code = text.encode()
    chain = {"sType": lib.WGPUSType_ShaderSourceWGSL}
    wgsl = new("ShaderSourceWGSL", chain=chain, code=string_view(code))
    descriptor = new("ShaderModuleDescriptor", nextInChain=ffi.addressof(wgsl, "chain"))
    # Left to itself, wgpu also counts each loop's turns in 64 bits, which no loop that ends needs.
    checks = lib.WGPUShaderRuntimeChecks_BoundsChecks
    handle = lib.wgpuDeviceCreateShaderModuleTrusted(connection.device, descriptor, checks)
    return connection.checked(handle, lib.wgpuShaderModuleRelease)


def _group_layout(connection: Connection, slots: Sequence[Slot]) -> Handle:
    entries = [
        {
            "binding": slot.binding,
            "visibility": lib.WGPUShaderStage_Compute,
            "buffer": {"type": _BINDING_TYPES[slot.access]},
        }
        for slot in slots
    ]
    array = ffi.new("WGPUBindGroupLayoutEntry[]", entries)
    descriptor = new("BindGroupLayoutDescriptor", entryCount=len(array), entries=array)
    handle = lib.wgpuDeviceCreateBindGroupLayout(connection.device, descriptor)
    return connection.checked(handle, lib.wgpuBindGroupLayoutRelease)

"""The machine's adapters, the best first."""

import contextlib
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from kernwright.backends.simt.target import Target
from kernwright.backends.webgpu.driver import environment
from kernwright.backends.webgpu.driver.native import (
    Handle,
    claim_process,
    ffi,
    lib,
    new,
    owned,
    text_of,
)

_VULKAN, _OPENGL, _METAL, _D3D12 = 1, 2, 4, 8
"""The flags `WGPUInstanceBackend`, which cffi cannot read from the header."""
_KINDS = {
    lib.WGPUAdapterType_DiscreteGPU: "discrete",
    lib.WGPUAdapterType_IntegratedGPU: "integrated",
    lib.WGPUAdapterType_Unknown: "other",
    lib.WGPUAdapterType_CPU: "software",
}
_BACKENDS = {
    lib.WGPUBackendType_Vulkan: "Vulkan",
    lib.WGPUBackendType_Metal: "Metal",
    lib.WGPUBackendType_D3D12: "D3D12",
}
FEATURES = {
    "f16": lib.WGPUFeatureName_ShaderF16,
    "subgroups": lib.WGPUNativeFeature_Subgroup,
    "timestamps": lib.WGPUFeatureName_TimestampQuery,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Adapter:
    name: str
    driver: str
    backend: str
    """Vulkan, Metal, D3D12 or OpenGL."""
    kind: str
    """Discrete, integrated, other or software."""
    vendor_id: int
    device_id: int
    features: frozenset[str] = frozenset()
    """Those of `FEATURES` that it has."""
    handle: Handle = field(default=None, compare=False, repr=False)

    @property
    def software(self) -> bool:
        return self.kind == "software"

    @property
    def description(self) -> str:
        kind = "software adapter" if self.software else f"{self.kind} GPU".removeprefix("other ")
        return ", ".join(part for part in (self.name, kind, self.backend, self.driver) if part)

    @property
    def identity(self) -> str:
        return f"{self.vendor_id:04x}:{self.device_id:04x} {self.description}"


def preference(adapter: Adapter) -> tuple[bool, bool, int, int]:
    """Sorts the best first. OpenGL cannot tell a GPU's kind, and lacks much."""
    backends = [*_BACKENDS.values(), "OpenGL"]
    kind = list(_KINDS.values()).index(adapter.kind)
    return adapter.software, adapter.backend == "OpenGL", kind, backends.index(adapter.backend)


def limits_of(adapter: Adapter) -> Handle:
    limits = new("Limits")
    lib.wgpuAdapterGetLimits(adapter.handle, limits)
    return limits


def stated_target(adapter: Adapter) -> Target:
    """What the adapter says of itself. Subgroups and the loop cap must be probed."""
    limits = limits_of(adapter)
    return Target(
        software=adapter.software,
        threads=min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
        shared_bytes=limits.maxComputeWorkgroupStorageSize,
        f16="f16" in adapter.features,
        bindings=limits.maxStorageBuffersPerShaderStage,
        # Byte offsets within a binding then fit in int32.
        binding_bytes=min(limits.maxStorageBufferBindingSize, 2**31 - 1) // 256 * 256,
        binding_alignment=limits.minStorageBufferOffsetAlignment,
        groups=limits.maxComputeWorkgroupsPerDimension,
    )


@functools.cache
def list_adapters() -> tuple[Adapter, ...]:
    claim_process()
    environment.load_vulkan_loader()
    may_have_gpu = environment.may_have_gpu()
    with _silenced():
        # Libraries that the system's drivers load stay loaded, and may be too old for our own.
        found = [] if may_have_gpu else _own_software_adapters()
        found = found or _enumerate(_VULKAN | _METAL | _D3D12)
        if may_have_gpu and all(adapter.software for adapter in found):
            found = _own_software_adapters() or found
        # OpenGL is slow to start, and worth it only where nothing else drives the GPU.
        if not found or (may_have_gpu and all(adapter.software for adapter in found)):
            found += [x for x in _enumerate(_OPENGL) if not (found and x.software)]
    return tuple(sorted(found, key=preference))


def _own_software_adapters() -> list[Adapter]:
    """The environment's driver was installed on purpose, and is newer than the system's."""
    if (manifest := environment.own_software_driver()) is None:
        return []
    environment.choose_driver(manifest)
    if not (found := _enumerate(_VULKAN)):
        environment.choose_driver(None)
    return found


def _enumerate(backends: int) -> list[Adapter]:
    extras = new("InstanceExtras", chain={"sType": lib.WGPUSType_InstanceExtras}, backends=backends)
    descriptor = new("InstanceDescriptor", nextInChain=ffi.addressof(extras, "chain"))
    instance = owned(lib.wgpuCreateInstance(descriptor), lib.wgpuInstanceRelease)
    handles = ffi.new(
        "WGPUAdapter[]", lib.wgpuInstanceEnumerateAdapters(instance, ffi.NULL, ffi.NULL)
    )
    lib.wgpuInstanceEnumerateAdapters(instance, ffi.NULL, handles)
    return [_describe(handle) for handle in handles]


def _describe(handle: Handle) -> Adapter:
    info = new("AdapterInfo")
    lib.wgpuAdapterGetInfo(handle, info)
    adapter = Adapter(
        name=text_of(info.device),
        driver=text_of(info.description),
        backend=_BACKENDS.get(info.backendType, "OpenGL"),
        kind=_KINDS[info.adapterType],
        vendor_id=info.vendorID,
        device_id=info.deviceID,
        features=frozenset(
            name for name, code in FEATURES.items() if lib.wgpuAdapterHasFeature(handle, code)
        ),
        handle=handle,
    )
    lib.wgpuAdapterInfoFreeMembers(info[0])
    return adapter


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Drivers that find no display or no GPU of theirs say so on the process's stderr."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            saved = os.dup(2)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, 2)
            os.dup2(stack.enter_context(open(os.devnull, "wb")).fileno(), 2)
        yield

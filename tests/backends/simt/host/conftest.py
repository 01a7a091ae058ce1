import dataclasses
import itertools

import pytest

from kernwright.runtime import devices
from kernwright.runtime.cache import cached_code

_numbers = itertools.count()


@pytest.fixture
def limited(webgpu, monkeypatch):
    """Makes the adapter a device with other limits. It lists its dispatches, and keeps to them."""
    from kernwright.backends.webgpu.device import WebGpuDevice

    class Limited(WebGpuDevice):
        def dispatch(self, pipeline, uniforms, buffers, groups):
            assert max(groups) <= self.target.groups
            for allocation, offset, size in buffers:
                assert 0 < size <= self.target.binding_bytes and offset + size <= allocation.size
                assert offset % self.target.binding_alignment == 0
            self.dispatched.append((len(buffers), groups))
            super().dispatch(pipeline, uniforms, buffers, groups)

    def make(**limits):
        name, target = f"limited {next(_numbers)}", dataclasses.replace(webgpu.target, **limits)
        device, usual = Limited(name, webgpu.memory, target, "", cached_code), devices._open
        device.dispatched = []
        monkeypatch.setattr(devices, "_open", lambda x: device if x == name else usual(x))
        return device

    return make

"""A user's shader with its constants set, checked against a device and compiled for it."""

import contextlib
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from kernwright.backends.webgpu.device import WebGpuDevice
from kernwright.backends.webgpu.driver.connection import RefusedError
from kernwright.backends.webgpu.driver.pipelines import Pipeline, Slot, Source
from kernwright.backends.webgpu.driver.probes import read_words
from kernwright.backends.webgpu.raw import editing, usage
from kernwright.backends.webgpu.raw.declarations import (
    Declaration,
    Module,
    read_module,
    split_list,
)
from kernwright.backends.webgpu.raw.layouts import Layout, layout_of
from kernwright.backends.webgpu.raw.reports import compile_error
from kernwright.errors import KernelError, LimitError, Location
from kernwright.hardware.sizes import round_up

_EVALUATION = """
@group(0) @binding(0) var<storage, read_write> kernwright_value: u32;
@compute @workgroup_size(1) fn kernwright_evaluate() {{ kernwright_value = u32({}); }}
"""


@dataclass(frozen=True, slots=True)
class Parameter:
    """One of a shader's buffers."""

    name: str
    type: str
    slot: Slot
    layout: Layout
    used: bool
    written: bool
    location: Location


class Variant:
    def __init__(
        self,
        original: Module,
        entry: str,
        constants: Mapping[str, editing.Constant],
        device: WebGpuDevice,
    ) -> None:
        self._original, self._device = original, device
        self._entry = usage.find_entry(original, entry)
        self._used = usage.reachable(original, [self._entry])
        text = editing.specialise(original, self._used, constants, device.target)
        self._module = read_module(original.file, text)
        self._pipelines: dict[tuple[tuple[str, int], ...], Pipeline] = {}
        # What follows can then take the text to be valid WGSL.
        with self._reporting():
            device.memory.validate(text)
        variables = [x for x in original.named.values() if x.keyword == "var"]
        found = (self._parameter(x) for x in variables if "binding" in x.attributes)
        self.parameters = sorted(filter(None, found), key=lambda x: (x.slot.group, x.slot.binding))
        sizes = map(self._number, split_list(self._entry.attributes["workgroup_size"]))
        self.block = (*sizes, 1, 1)[:3]
        self._check_limits([x for x in variables if x.name in self._used])

    def pipeline(self, spare: Mapping[str, int]) -> Pipeline:
        """`spare` counts, by name, the elements that are bound beyond the end of an array."""
        if (key := tuple(spare.items())) not in self._pipelines:
            slots = tuple(x.slot for x in self.parameters if x.used)
            source = Source(editing.shorten_lengths(self._module, spare), slots, self._entry.name)
            with self._reporting():
                self._pipelines[key] = self._device.memory.pipeline(source)
        return self._pipelines[key]

    def _parameter(self, variable: Declaration) -> Parameter | None:
        name, used = variable.name, variable.name in self._used
        if not variable.space or not (layout := self._layout(variable)):
            if not used:
                return None
            remedy = "Only storage and uniform buffers of 16- and 32-bit numbers can be bound."
            raise KernelError(f"no argument can stand for {name}", remedy, variable.location)
        access: Any = "uniform" if variable.space[0] == "uniform" else (*variable.space, "read")[1]
        group, binding = (self._number(variable.attributes[key]) for key in ("group", "binding"))
        functions = "\n".join(x.rest for x in self._used.values() if x.keyword == "fn")
        written = access == "read_write" and usage.may_write(functions, name)
        slot = Slot(group, binding, access)
        return Parameter(name, variable.type, slot, layout, used, written, variable.location)

    def _layout(self, variable: Declaration) -> Layout | None:
        return layout_of(variable.type, self._module, self._number)

    def _number(self, expression: str) -> int:
        """The adapter works out all but the plainest, so that they mean what they do in WGSL."""
        expression = split_list(expression)[0]
        if literal := re.fullmatch(r"(?:select\(\w+, )?(\d+)[iu]?(?:, true\))?", expression):
            return int(literal[1])
        if constant := self._module.named.get(expression):
            return self._number(constant.value)
        text = self._module.text + _EVALUATION.format(expression)
        with self._reporting():
            return int(read_words(self._device.memory, text, 1, "kernwright_evaluate")[0])

    def _check_limits(self, variables: list[Declaration]) -> None:
        target, limits = self._device.target, self._device.memory.connection.limits
        shared = (self._layout(x) for x in variables if x.space == ("workgroup",))
        shared_bytes = sum(round_up(layout.size, 16) for layout in shared if layout)
        slots = [x.slot for x in self.parameters if x.used]
        for need, limit, what in (
            (math.prod(self.block), target.threads, "threads in a workgroup"),
            (self.block[1], limits.maxComputeWorkgroupSizeY, "threads along y"),
            (self.block[2], limits.maxComputeWorkgroupSizeZ, "threads along z"),
            (shared_bytes, target.shared_bytes, "bytes of workgroup memory"),
            (sum(x.access != "uniform" for x in slots), target.bindings, "storage buffers"),
            (max((x.group + 1 for x in slots), default=0), limits.maxBindGroups, "bind groups"),
        ):
            if need > limit:
                problem = f"{self._entry.name} needs {need:,} {what}, but the limit is {limit:,}"
                raise LimitError(problem, "", self._entry.location)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            raise compile_error(error.report, self._entry, self._original, self._module) from None

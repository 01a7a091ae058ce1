"""`kw.raw_kernel`: a shader that a user wrote by hand."""

import functools
import inspect
import linecache
import math
import operator
import os
import re
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from kernwright.backends.webgpu.raw.declarations import read_module
from kernwright.backends.webgpu.raw.editing import Constant
from kernwright.backends.webgpu.raw.usage import find_entry
from kernwright.errors import ArgumentError, DeviceError, InputError, KernelError, LimitError
from kernwright.files.text import read_text
from kernwright.runtime import torch_tensors
from kernwright.runtime.arguments import keyword_hint
from kernwright.runtime.array import Array
from kernwright.runtime.devices import RECORDER, current_default, get_device
from kernwright.runtime.raw_replays import Replay, replay_key
from kernwright.runtime.resident import ResidentArray
from kernwright.runtime.statistics import count_compilation

if TYPE_CHECKING:
    from kernwright.backends.webgpu.device import WebGpuDevice
    from kernwright.backends.webgpu.raw.variants import Variant

_CUDA_SUFFIXES = (".cu", ".ptx", ".cubin")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MOST_KEPT = 256


class RawKernel:
    def __init__(self, file: str, text: str, entry: str) -> None:
        self._module = read_module(file, text)
        self._location = find_entry(self._module, entry).location
        self.entry, self._name = entry, os.path.basename(file)
        self.code = " ".join(self._module.code.split())
        """Without comments and layout: what tuning results depend on."""
        named = self._module.named.values()
        self._constants = [x.name for x in named if x.keyword in ("const", "override")]
        self._variants: dict[Hashable, Variant] = {}
        self._replays: dict[Hashable, Replay] = {}

    def __repr__(self) -> str:
        return f"<kw.raw_kernel {self.entry} of {self._name}>"

    def __call__(
        self,
        /,
        *args: Any,
        grid: Any = None,
        block: Any = None,
        device: str | None = None,
        **keywords: Any,
    ) -> None:
        """Run `grid` workgroups. A keyword sets a constant, or a field of a uniform."""
        if torch_tensors.is_tracing():
            untraced = torch_tensors.untraced(self.__call__)
            untraced(*args, grid=grid, block=block, device=device, **keywords)
            return
        key, allocations = replay_key(args, (grid, block, device, keywords))
        if replay := self._replays.get(key):
            replay(allocations)
            return
        chosen, groups = self._device(device, args), self._sizes("grid", grid)
        # Not at the top of the file, since they load wgpu.
        from kernwright.runtime import raw_arguments, raw_launch

        fields = {name: keywords.pop(name) for name in [*keywords] if name not in self._constants}
        variant = self._variant(keywords, chosen)
        if fields:
            self._check_names(fields, raw_arguments.field_names(variant.parameters))
        if block is not None and self._sizes("block", block) != variant.block:
            problem = f"block is {block!r}, but the workgroup size is {variant.block}"
            remedy = "Leave block= out, or set the size through a constant of the shader."
            raise KernelError(problem, remedy, self._location)
        if (most := max(groups)) > (limit := chosen.target.groups):
            problem = (
                f"the grid needs {most:,} workgroups along an axis, but the limit is {limit:,}"
            )
            remedy = "Use a second axis, or give each workgroup more to do."
            raise LimitError(problem, remedy, self._location)
        matched = raw_arguments.match_arguments(self._name, variant.parameters, args, fields)
        replay = raw_launch.launch(variant, chosen, matched, groups, allocations)
        if replay and allocations:
            if len(self._replays) >= _MOST_KEPT:
                self._replays = {}
            self._replays[key] = replay
        _mark_written(args, [array for parameter, array in matched if parameter.written])

    def _device(self, name: str | None, args: tuple[Any, ...]) -> "WebGpuDevice":
        if name is None:
            placed = (x.device for x in args if isinstance(x, Array | ResidentArray))
            name = next(
                (x for x in placed if x.startswith("webgpu")), current_default.get("webgpu")
            )
        device = get_device(name)
        if name.startswith(RECORDER):
            raise DeviceError(f"{self._name} is written by hand; only tile kernels are exported")
        if not name.startswith("webgpu"):
            raise DeviceError(
                f"{self._name} is WGSL, which cannot run on {name}; choose the device webgpu"
            )
        return cast("WebGpuDevice", device)

    def _sizes(self, name: str, given: Any) -> tuple[int, ...]:
        try:
            sizes = [*map(operator.index, given if isinstance(given, tuple | list) else [given])]
        except TypeError:
            sizes = []
        if not 1 <= len(sizes) <= 3 or min(sizes) < 0:
            counts = "workgroups" if name == "grid" else "threads in a workgroup"
            raise ArgumentError(
                f"{self._name}: {name}= must count the {counts} with one, two or three integers, "
                f"not {given!r:.60}"
            )
        return (*sizes, 1, 1)[:3]

    def _variant(self, given: Mapping[str, Any], device: "WebGpuDevice") -> "Variant":
        constants = {name: self._constant(name, value) for name, value in given.items()}
        if (variant := self._variants.get(key := (device.name, *constants.items()))) is None:
            from kernwright.backends.webgpu.raw.variants import Variant

            if len(self._variants) >= _MOST_KEPT:
                self._variants = {}
            variant = self._variants[key] = Variant(self._module, self.entry, constants, device)
            count_compilation()
        return variant

    def _constant(self, name: str, value: Any) -> Constant:
        number = value.item() if isinstance(value, np.generic) else value
        if not isinstance(number, int | float) or not -math.inf < number < 1e308:
            where = self._module.named[name].location
            raise ArgumentError(f"{where}: {name} must be a finite number, not {value!r:.60}")
        return number

    def _check_names(self, given: Mapping[str, Any], fields: list[str]) -> None:
        known = [*self._constants, *fields]
        for name in given.keys() - fields:
            hint = keyword_hint(name, known)
            raise ArgumentError(f"{self._name} has no constant or uniform {name!r}; {hint}")


def _mark_written(args: tuple[Any, ...], written: list[Any]) -> None:
    """Autograd must know which of its tensors have changed."""
    for tensor in filter(torch_tensors.is_tensor, args):
        if any(type(x) is np.ndarray and x.ctypes.data == tensor.data_ptr() for x in written):
            torch_tensors.mark_written(tensor)


# So that code which reads the file anew for each launch does not also compile it anew.
_shared_kernel = functools.lru_cache(maxsize=64)(RawKernel)


def raw_kernel(path: str | os.PathLike[str], entry: str = "main") -> RawKernel:
    """Read a WGSL shader, to launch as `kernel(*arrays and numbers, grid=..., **constants)`.

    A relative path that the current folder lacks is looked for beside the calling file.
    """
    if not isinstance(path, str | os.PathLike) or not isinstance(entry, str):
        raise ArgumentError("kw.raw_kernel takes the path of a .wgsl file, and a function's name")
    file = os.fspath(path)
    if (suffix := os.path.splitext(file)[1].lower()) in _CUDA_SUFFIXES:
        raise DeviceError(f"{file}: this version of Kernwright has no CUDA back end yet")
    if suffix != ".wgsl":
        raise InputError(f"{file!r:.80} is not the path of a .wgsl file")
    caller = (frame := inspect.currentframe()) and frame.f_back
    beside = os.path.join(os.path.dirname(caller.f_code.co_filename) if caller else "", file)
    if not os.path.exists(file) and os.path.exists(beside):
        file = beside
    # Code that was copied from a web page has no-break spaces.
    text, file = read_text(file).content.replace("\xa0", " "), os.path.abspath(file)
    # Errors quote the file through this cache: as it was read, and safe for a terminal.
    lines = [_CONTROL.sub("?", line) + "\n" for line in text.split("\n")]
    linecache.cache[file] = (len(text), None, lines, file)
    return _shared_kernel(file, text, entry)

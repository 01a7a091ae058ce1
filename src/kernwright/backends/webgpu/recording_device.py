"""A device that makes WGSL and runs none of it. It needs neither an adapter nor wgpu."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn, Protocol

from kernwright.backends.caching import Cache
from kernwright.backends.simt.host.analysis import Subjects
from kernwright.backends.simt.host.launching import Launcher, add_temporaries
from kernwright.backends.simt.host.phases import split
from kernwright.backends.simt.host.planning import Planner
from kernwright.backends.simt.host.queue import resources_of
from kernwright.backends.simt.host.recording import Recorder
from kernwright.backends.simt.target import Target
from kernwright.backends.webgpu.program import wgsl_shaders
from kernwright.errors import DeviceError
from kernwright.hardware.resources import SHORT_AXIS
from kernwright.ir import nodes as ir
from kernwright.ir.options import Options


class Model(Protocol):
    """The device whose limits and stored configs a recording follows."""

    description: str
    identity: str
    threads: int
    target: Target


class RecordingDevice(Recorder):
    size_classes = (SHORT_AXIS,)
    software = False

    def __init__(self, name: str, model: Model | None, cache: Cache) -> None:
        # Exported code has no host that tries again after a loop cap, and browsers align widely.
        target = Target()
        if model is not None:
            alignment = target.binding_alignment
            target = replace(model.target, loop_cap=None, binding_alignment=alignment)
        super().__init__(target)
        self.name, self.memory, self._cache = name, self, cache
        self.description = model.description if model else "any adapter; WebGPU's default limits"
        self.identity, self.threads = (model.identity, model.threads) if model else (name, 1)
        self.timed = model is not None
        """Only a timed device has stored configs."""
        self.resources = resources_of(self.target)

    def program(
        self, function: ir.Function, options: Options, on_compile: Callable[[], None]
    ) -> Launcher:
        return Launcher(function, self, wgsl_shaders(options, self.target, self._cache, on_compile))

    def source(self, function: ir.Function, options: Options, arguments: Sequence[Any]) -> str:
        """The shader of each phase. What the host would only learn as it goes is taken to be 1."""
        shaders = wgsl_shaders(options, self.target, self._cache, lambda: None)
        schedule = split(function)
        given = dict(zip(function.parameters, arguments, strict=True))
        add_temporaries(schedule, given, self)
        given |= dict.fromkeys(schedule.scalars, 1)
        texts = [
            Planner(Subjects(phase), given, self.target).code(shaders).text
            for phase in schedule.phases.values()
        ]
        if len(texts) == 1:
            return texts[0]
        return "\n".join(f"// Shader {n} of {len(texts)}\n{x}" for n, x in enumerate(texts, 1))

    def time(self, launch: Callable[[], object]) -> NoReturn:
        raise DeviceError("nothing is run or timed while shaders are exported")

    def synchronize(self) -> None:
        """Nothing runs, so nothing is waited for."""

    def trim(self) -> None:
        """It holds no memory."""

    def peak_flops(self) -> float | None:
        return None

"""An op with the arrays that it is to work on."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from kernwright.dtypes import HostArray
from kernwright.ops.definition import Op, Prepared
from kernwright.runtime.devices import Device, default_device
from kernwright.tuner.space import Config, Space


@dataclass(frozen=True, slots=True)
class Call:
    """All that a launch needs but the config."""

    op: Op
    inputs: tuple[HostArray | None, ...]
    outputs: tuple[HostArray, ...]
    attributes: Mapping[str, Any]
    device: Device

    def bind(self, config: Config) -> Callable[[], object]:
        """The launch with nothing left to work out, for timing. It runs on the default device."""
        out = self.outputs[0] if len(self.outputs) == 1 else self.outputs
        if (prepared := self.prepare(config)) is not None:
            return functools.partial(prepared, out, *self.inputs)
        return functools.partial(self.op.launch, *self.inputs, out=out, **self.attributes, **config)

    def prepare(self, config: Config) -> Callable[..., object] | None:
        """`f(out, *inputs)` for arrays like these, if the op plans ahead."""
        if not isinstance(self.op.launch, Prepared):
            return None
        out = self.outputs[0] if len(self.outputs) == 1 else self.outputs
        with default_device(self.device.name):
            return self.op.launch.prepare(*self.inputs, out=out, **self.attributes, **config)

    def launch(self, config: Config) -> None:
        with default_device(self.device.name):
            self.bind(config)()

    def default_config(self) -> Config:
        with default_device(self.device.name):
            return self.op.default(*self.inputs, **self.attributes)

    def space(self) -> Space:
        with default_device(self.device.name):
            return self.op.space(*self.inputs, **self.attributes)

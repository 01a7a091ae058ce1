"""ONNX Runtime's WebGPU provider as the peer of a WebGPU device."""

import functools
import importlib.util
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import numpy as np

from kernwright import dtypes
from kernwright.bench.peers.process import PeerError, Process
from kernwright.bench.peers.same_adapter import provider_options
from kernwright.dtypes import HostArray
from kernwright.ops.call import Call
from kernwright.runtime.devices import Device
from kernwright.tuner.timing import Queued

if TYPE_CHECKING:
    from kernwright.bench.peers.onnx_graph import Model

_WORKER = "kernwright.bench.peers.webgpu_worker"
_PACKAGES = ("onnx", "onnxruntime", "onnxruntime_ep_webgpu")
_NO_ADAPTER = "Failed to get a WebGPU adapter"
_NO_KERNEL = ("fallback to CPU EP has been explicitly disabled", "IsNodeCompatibleWithProvider")


class OnnxWebGpuLibrary:
    """Its work is done by `webgpu_worker`, which is started again after it has failed."""

    def __init__(self, device: Device, cleanup: ExitStack) -> None:
        for package in _PACKAGES:
            if importlib.util.find_spec(package) is None:
                raise ModuleNotFoundError(name=package.replace("_", "-"))
        from kernwright.backends.webgpu.device import WebGpuDevice
        from kernwright.backends.webgpu.driver.adapters import list_adapters
        from kernwright.bench.peers import onnx_graph

        if not isinstance(device, WebGpuDevice):
            raise PeerError(f"it has no provider for {device.name}")
        self._graphs = onnx_graph
        self._settings = device.software, provider_options(device.adapter, list_adapters())
        self._process = Process(_WORKER)
        cleanup.callback(lambda: self._process.close())
        self.description: str = self._process.ask("start", *self._settings)
        self._latest = 0
        try:
            # Only a session makes it ask for an adapter.
            self._process.ask("open", onnx_graph.smallest_model().SerializeToString())
        except PeerError as error:
            if _NO_ADAPTER not in str(error):
                raise
            raise PeerError("its WebGPU provider does not accept this adapter's driver") from None

    def prepare(self, call: Call, widen: bool) -> Queued:
        if not self._process.alive:
            self._process.close()
            self._process = Process(_WORKER)
            self._process.ask("start", *self._settings)
        ask = self._process.ask
        model, number, used = self._open(call, widen)
        for name in used:
            ask("bind_input", number, name, np.asarray(model.inputs[name], order="C"))
        for name, array in model.outputs.items():
            ask("bind_output", number, name, array.shape, array.dtype)
        self._latest = number
        return Queued(functools.partial(ask, "time", number))

    def deliver(self, returned: object, call: Call) -> None:
        results: list[HostArray] = self._process.ask("outputs", self._latest)
        for result, out in zip(results, call.outputs, strict=True):
            out[...] = result

    def release(self) -> None:
        with suppress(PeerError):  # A process that has ended holds nothing.
            self._process.ask("release")

    def _open(self, call: Call, widen: bool) -> tuple["Model", int, list[str]]:
        failures = []
        for model in self._graphs.models_to_try(call, widen):
            try:
                number, used = self._process.ask("open", model.proto.SerializeToString())
                return model, number, used
            except PeerError as error:
                if not self._process.alive:
                    raise
                failures.append(error)
        if any(sign in str(error) for error in failures for sign in _NO_KERNEL):
            given = dict.fromkeys(dtypes.NAMES[x.dtype] for x in call.inputs if x is not None)
            raise PeerError(f"its WebGPU provider cannot run {call.op.name} on {', '.join(given)}")
        raise failures[0]

"""An adapter, opened with all its limits, whose errors become exceptions."""

import atexit
from typing import Any

from kernwright.backends.webgpu.driver.adapters import FEATURES, Adapter, limits_of
from kernwright.backends.webgpu.driver.native import (
    Handle,
    Process,
    claim_process,
    ffi,
    lib,
    new,
    owned,
    text_of,
)
from kernwright.errors import DeviceError, DeviceLostError


class OutOfMemoryError(DeviceError):
    pass


class RefusedError(DeviceError):
    """wgpu or the driver found fault with a shader or a command. `report` is in their words."""

    def __init__(self, message: str, report: str = "") -> None:
        super().__init__(message)
        self.report = report


class Connection:
    """Not safe for threads. `check` must follow each call that can fail.

    The library aborts the process if it is asked to submit faulty commands or to a lost device.
    """

    def __init__(self, adapter: Adapter) -> None:
        claim_process()
        self.adapter, self.limits = adapter, limits_of(adapter)
        self.lost = False
        self._errors: list[tuple[int, str]] = []
        self._on_error = ffi.callback("WGPUUncapturedErrorCallback", self._note_error)
        self._on_loss = ffi.callback("WGPUDeviceLostCallback", self._note_loss)
        self.device = self._request_device()
        self.queue = lib.wgpuDeviceGetQueue(self.device)
        # A driver whose threads still run shaders crashes when its library is unloaded.
        atexit.register(self._settle)

    def check(self) -> None:
        if Process.forked:
            claim_process()
        if self.lost:
            raise DeviceLostError(
                f"the WebGPU device was lost ({self.adapter.name}), and its arrays with it. The "
                "driver was reset or ran out of memory; a launch may have run for too long. "
                "Start the program again."
            )
        if self._errors:
            kind, report = self._errors[0]
            self._errors.clear()
            if kind == lib.WGPUErrorType_OutOfMemory or "Not enough memory" in report:
                raise OutOfMemoryError(f"{self.adapter.name} is out of memory")
            cause = " ".join(report.split("Caused by:")[-1].split())
            raise RefusedError(f"{self.adapter.name} refused a command: {cause}", report)

    def checked(self, handle: Handle, release: Any) -> Handle:
        """A new object, which is released with its last reference."""
        handle = owned(handle, release)
        self.check()
        return handle

    def create_buffer(self, size: int, usage: int) -> Handle:
        descriptor = new("BufferDescriptor", size=size, usage=usage)
        return self.checked(
            lib.wgpuDeviceCreateBuffer(self.device, descriptor), lib.wgpuBufferRelease
        )

    def wait(self, submission: int | None = None) -> None:
        """Until that submission has run, or all have."""
        self.check()
        index = ffi.NULL if submission is None else ffi.new("WGPUSubmissionIndex *", submission)
        lib.wgpuDevicePoll(self.device, True, index)

    def _request_device(self) -> Handle:
        answers: list[tuple[Handle, str]] = []
        answer = ffi.callback(
            "WGPURequestDeviceCallback",
            lambda _, device, message, *unused: answers.append((device, text_of(message))),
        )
        features = ffi.new("WGPUFeatureName[]", [FEATURES[name] for name in self.adapter.features])
        descriptor = new(
            "DeviceDescriptor",
            requiredFeatureCount=len(features),
            requiredFeatures=features,
            requiredLimits=self.limits,
            deviceLostCallbackInfo=callback_info(self._on_loss),
            uncapturedErrorCallbackInfo={"callback": self._on_error},
        )
        # This library answers before it returns.
        lib.wgpuAdapterRequestDevice(self.adapter.handle, descriptor, callback_info(answer))
        device, message = answers[0]
        if device == ffi.NULL:
            raise DeviceError(f"{self.adapter.name} did not open: {' '.join(message.split())}")
        return device

    def _note_error(self, device: Handle, kind: int, message: Any, *unused: Any) -> None:
        report = text_of(message)
        self.lost |= "device is lost" in report
        self._errors.append((kind, report))

    def _note_loss(self, *unused: Any) -> None:
        self.lost = True

    def _settle(self) -> None:
        if not (self.lost or Process.forked):
            lib.wgpuDevicePoll(self.device, True, ffi.NULL)


def callback_info(callback: Any) -> dict[str, Any]:
    return {"mode": lib.WGPUCallbackMode_AllowSpontaneous, "callback": callback}

"""The process in which ONNX Runtime's WebGPU provider runs.

Its native code may abort, hang or exhaust memory, and prints its driver's warnings. Here none of
that touches the benchmark. Requests arrive pickled on stdin, as a method of `Provider` and its
arguments; each answer is the exception's text, or None and the result.
"""

import contextlib
import functools
import itertools
import os
import pickle
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from kernwright.backends.webgpu.driver.environment import load_vulkan_loader
from kernwright.dtypes import DType, HostArray
from kernwright.tuner.timing import queued


class Provider:
    """Sessions whose inputs and outputs stay on the adapter, each known by a number."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._sessions: dict[int, tuple[Any, Any]] = {}
        self._fence: tuple[Any, Any] | None = None

    def start(self, software: bool, options: Mapping[str, str]) -> str:
        """Load the provider, and give the versions."""
        os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = str(int(software))
        load_vulkan_loader()
        import onnxruntime
        import onnxruntime_ep_webgpu as plugin

        if not hasattr(onnxruntime.InferenceSession, "create_ortvalue_from_shape_and_type"):
            raise RuntimeError(
                f"version {onnxruntime.__version__} cannot keep tensors on a WebGPU adapter; "
                "run `pip install --upgrade onnxruntime`"
            )
        onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
        found = [x for x in onnxruntime.get_ep_devices() if x.ep_name == plugin.get_ep_name()]
        if not found:
            raise RuntimeError("its WebGPU provider finds no adapter")
        self._runtime, self._device, self._options = onnxruntime, found[0], dict(options)
        version = self._device.ep_metadata.get("version", "")
        return f"{onnxruntime.__version__}, WebGPU provider {version}".strip()

    def open(self, model: bytes) -> tuple[int, list[str]]:
        """A new session's number, and the inputs that it uses."""
        options = self._runtime.SessionOptions()
        options.log_severity_level = 4
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        options.add_provider_for_devices([self._device], self._options)
        session = self._runtime.InferenceSession(model, options, enable_fallback=False)
        if self._fence is None:
            word = np.zeros(1, np.float32)
            self._fence = self._upload(session, word), self._on_host(word)
        number = next(self._numbers)
        self._sessions[number] = session, session.io_binding()
        return number, [value.name for value in session.get_inputs()]

    def bind_input(self, number: int, name: str, array: HostArray) -> None:
        session, binding = self._sessions[number]
        binding.bind_ortvalue_input(name, self._upload(session, array))

    def bind_output(self, number: int, name: str, shape: tuple[int, ...], dtype: DType) -> None:
        session, binding = self._sessions[number]
        # Its pool may hand out a buffer that still holds a right answer. These bits are NaNs.
        poison = np.empty(shape, dtype)
        poison.reshape(-1).view(np.uint8).fill(0xFF)
        binding.bind_ortvalue_output(name, self._upload(session, poison))

    def time(self, number: int, count: int) -> float:
        session, binding = self._sessions[number]
        launch = functools.partial(session.run_with_iobinding, binding)
        return queued(launch, self._wait).time(count)

    def outputs(self, number: int) -> list[HostArray]:
        return list(self._sessions[number][1].copy_outputs_to_cpu())

    def release(self) -> None:
        self._sessions.clear()

    def _wait(self) -> None:
        # `synchronize_outputs` returns at once. Reading one word waits for all that is queued.
        assert self._fence is not None
        self._runtime.copy_tensors([self._fence[0]], [self._fence[1]])

    def _upload(self, session: Any, array: HostArray) -> Any:
        source = self._on_host(array)
        value = session.create_ortvalue_from_shape_and_type(
            array.shape, source.element_type(), "webgpu"
        )
        self._runtime.copy_tensors([source], [value])
        return value

    def _on_host(self, array: HostArray) -> Any:
        return self._runtime.OrtValue.ortvalue_from_numpy(array)


def serve() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What native code prints is no answer.
    provider = Provider()
    with contextlib.suppress(EOFError):
        while True:
            pickle.dump(_answer(provider), answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()


def _answer(provider: Provider) -> tuple[str | None, object]:
    method, arguments = pickle.load(sys.stdin.buffer)
    try:
        return None, getattr(provider, method)(*arguments)
    except Exception as error:  # Its exceptions share no base class.
        return str(error) or repr(error), None


if __name__ == "__main__":
    serve()

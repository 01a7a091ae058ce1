"""ONNX Runtime as a peer."""

import functools
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from kernwright.ops.call import Call
from kernwright.ops.definition import Op

if TYPE_CHECKING:
    from kernwright.bench.peers.onnx_graph import Model

_DOMAINS = ("ai.onnx", "com.microsoft")
# Long enough to bridge the gap between calls, so its threads never sleep within its round.
_SPIN_MICROSECONDS = 2000


def has_onnx_form(op: Op) -> bool:
    return op.onnx_graph is not None or op.name.rpartition(".")[0] in _DOMAINS


class OnnxRuntimeLibrary:
    def __init__(self, threads: int, cleanup: ExitStack) -> None:
        import onnx  # noqa: F401  # It builds the models, and may be missing by itself.
        import onnxruntime

        from kernwright.bench.peers import onnx_graph

        self._graphs = onnx_graph
        self._runtime = onnxruntime
        self._threads = threads
        self.description = f"{onnxruntime.__version__}, CPU provider"

    def prepare(self, call: Call, widen: bool) -> Callable[[], object]:
        model, session = self._session(call, widen)
        binding = session.io_binding()
        used = {value.name for value in session.get_inputs()}
        for arrays, bind in (
            ({name: model.inputs[name] for name in used}, binding.bind_input),
            (model.outputs, binding.bind_output),
        ):
            for name, array in arrays.items():
                element = self._graphs.element_type(array.dtype)
                bind(name, "cpu", 0, element, array.shape, array.ctypes.data)
        run = functools.partial(session.run_with_iobinding, binding)
        # The binding holds bare addresses, so the arrays must live as long as the function.
        run.call = call  # type: ignore[attr-defined]
        return run

    def deliver(self, returned: object, call: Call) -> None:
        """It always writes to the outputs."""

    def _session(self, call: Call, widen: bool) -> tuple["Model", Any]:
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = 4  # Its failures reach the report as exceptions.
        options.add_session_config_entry(
            "session.intra_op.spin_duration_us", str(_SPIN_MICROSECONDS)
        )
        failures = []
        for model in self._graphs.models_to_try(call, widen):
            try:
                return model, self._runtime.InferenceSession(
                    model.proto.SerializeToString(),
                    options,
                    providers=["CPUExecutionProvider"],
                    enable_fallback=False,
                )
            except Exception as error:  # Its exceptions share no base class.
                failures.append(error)
        raise next((error for error in failures if "NOT_IMPLEMENTED" in str(error)), failures[0])

"""ONNX Runtime as a peer: a graph of one node, built from the op's name."""

import functools
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from kernwright.bench.peers.library import SIXTEEN_BIT_FLOATS
from kernwright.dtypes import HostArray
from kernwright.ops.call import Call

_STANDARD_DOMAIN = "ai.onnx"
_DOMAINS = (_STANDARD_DOMAIN, "com.microsoft")
# The first opset in which Cast takes bfloat16.
_OLDEST_OPSET = 13
# Long enough to bridge the gap between calls, so its threads never sleep within its round.
_SPIN_MICROSECONDS = 2000


def is_onnx_name(op_name: str) -> bool:
    return op_name.rpartition(".")[0] in _DOMAINS


def _named(prefix: str, arrays: Sequence[HostArray | None]) -> dict[str, HostArray]:
    return {f"{prefix}{index}": array for index, array in enumerate(arrays) if array is not None}


class OnnxRuntimeLibrary:
    def __init__(self, threads: int, cleanup: ExitStack) -> None:
        import onnx
        import onnxruntime

        self._onnx = onnx
        self._runtime = onnxruntime
        self._threads = threads
        self.description = f"{onnxruntime.__version__}, CPU provider"

    def prepare(self, call: Call, widen: bool) -> Callable[[], object]:
        session = self._session(call, widen)
        binding = session.io_binding()
        for arrays, bind in (
            (_named("input", call.inputs), binding.bind_input),
            (_named("output", call.outputs), binding.bind_output),
        ):
            for name, array in arrays.items():
                bind(name, "cpu", 0, self._element_type(array), array.shape, array.ctypes.data)
        run = functools.partial(session.run_with_iobinding, binding)
        # The binding holds bare addresses, so the arrays must live as long as the function.
        run.call = call  # type: ignore[attr-defined]
        return run

    def _session(self, call: Call, widen: bool) -> Any:
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = 4  # Its failures reach the report as exceptions.
        options.add_session_config_entry(
            "session.intra_op.spin_duration_us", str(_SPIN_MICROSECONDS)
        )
        failures = []
        # The newest version of an op may be newer than the installed runtime.
        for opset in self._opsets(call.op.name):
            model = self._model(call, widen, opset).SerializeToString()
            try:
                return self._runtime.InferenceSession(
                    model, options, providers=["CPUExecutionProvider"], enable_fallback=False
                )
            except Exception as error:  # Its exceptions share no base class.
                failures.append(error)
        raise failures[0]

    def _opsets(self, op_name: str) -> list[int]:
        domain, _, op_type = op_name.rpartition(".")
        versions = {
            max(schema.since_version, _OLDEST_OPSET)
            for schema in self._schemas
            if domain == _STANDARD_DOMAIN and schema.name == op_type and not schema.domain
        }
        return sorted(versions or {_OLDEST_OPSET}, reverse=True)

    @functools.cached_property
    def _schemas(self) -> list[Any]:
        return list(self._onnx.defs.get_all_schemas_with_history())

    def _model(self, call: Call, widen: bool, opset: int) -> Any:
        """Every operand is an input of the graph: a constant would be packed ahead of the call."""
        helper, float32 = self._onnx.helper, self._onnx.TensorProto.FLOAT
        inputs, outputs = _named("input", call.inputs), _named("output", call.outputs)
        inner = {
            name: f"wide_{name}" if widen and array.dtype in SIXTEEN_BIT_FLOATS else name
            for name, array in (inputs | outputs).items()
        }
        domain, _, op_type = call.op.name.rpartition(".")
        domain = "" if domain == _STANDARD_DOMAIN else domain
        nodes = [
            *(
                helper.make_node("Cast", [name], [inner[name]], to=float32)
                for name in inputs
                if inner[name] != name
            ),
            helper.make_node(
                op_type,
                [inner.get(f"input{index}", "") for index in range(len(call.inputs))],
                [inner[name] for name in outputs],
                domain=domain,
                **call.attributes,
            ),
            *(
                helper.make_node("Cast", [inner[name]], [name], to=self._element_type(array))
                for name, array in outputs.items()
                if inner[name] != name
            ),
        ]
        graph = helper.make_graph(nodes, op_type, self._declare(inputs), self._declare(outputs))
        opsets = [helper.make_opsetid(*pair) for pair in ({domain: 1} | {"": opset}).items()]
        version = helper.find_min_ir_version_for(opsets, ignore_unknown=True)
        return helper.make_model(graph, opset_imports=opsets, ir_version=version)

    def _declare(self, arrays: dict[str, HostArray]) -> list[Any]:
        return [
            self._onnx.helper.make_tensor_value_info(name, self._element_type(array), array.shape)
            for name, array in arrays.items()
        ]

    def _element_type(self, array: HostArray) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(array.dtype))

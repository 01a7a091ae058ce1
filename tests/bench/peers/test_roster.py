import contextlib
import dataclasses
import sys

import numpy as np
import pytest

from kernwright import dtypes
from kernwright.bench.peers.roster import Roster, native_arithmetic


@pytest.fixture
def roster():
    with contextlib.closing(Roster(threads=1)) as opened:
        yield opened


@pytest.mark.parametrize("name", ["numpy", "torch", "onnxruntime"])
@pytest.mark.parametrize(
    ("dtype", "widen"),
    [
        (dtypes.float32, False),
        (dtypes.float16, False),
        (dtypes.float16, True),
        (dtypes.bfloat16, True),
    ],
    ids=str,
)
@pytest.mark.parametrize("shapes", [((2, 5, 9), (9, 3)), ((9,), (9,))], ids=str)
def test_peers_read_and_write_our_arrays_on_every_call(
    roster, require, product_call, name, dtype, widen, shapes
):
    require(name)
    call = product_call(*shapes, dtype)
    run = roster.libraries_for(call.op)[name].prepare(call, widen)
    run()
    # A peer that had packed or widened an operand ahead of the call would miss this.
    for array in call.inputs:
        array[...] = np.arange(array.size).reshape(array.shape) % 5 - 2
    call.outputs[0].fill(np.nan)
    run()
    a, b = (x.astype(np.float64) for x in call.inputs)
    assert np.array_equal(call.outputs[0].astype(np.float64), a @ b)


def test_onnx_runtime_runs_any_op_by_its_name(roster, require, product_call):
    require("onnxruntime")
    call = product_call((4, 4), (4, 4), name="ai.onnx.Softmax", peers={})
    call = dataclasses.replace(call, inputs=call.inputs[:1], attributes={"axis": 0})
    libraries = roster.libraries_for(call.op)
    assert list(libraries) == ["onnxruntime"]
    libraries["onnxruntime"].prepare(call, False)()
    powers = np.exp(call.inputs[0])
    assert np.allclose(call.outputs[0], powers / powers.sum(axis=0))


def test_a_users_op_has_no_peers(roster, product_op):
    assert roster.libraries_for(dataclasses.replace(product_op, name="my.Op", peers={})) == {}
    assert roster.warnings() == []


def test_threads_are_set_and_then_restored(require, product_op):
    torch, threadpoolctl = require("torch"), require("threadpoolctl")

    def threads():
        pools = threadpoolctl.threadpool_info()
        blas = [pool["num_threads"] for pool in pools if pool["user_api"] == "blas"]
        return {torch.get_num_threads(), *blas}

    before = threads()
    with contextlib.closing(Roster(threads=1)) as roster:
        roster.libraries_for(product_op)
        assert threads() == {1}
    assert threads() == before
    assert not torch.is_inference_mode_enabled()


def test_missing_libraries_and_forced_kernels_are_reported(roster, product_op, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    assert list(roster.libraries_for(product_op)) == ["numpy"]
    assert "BLAS" in roster.loaded["numpy"].description
    warnings = "\n".join(roster.warnings())
    assert "OPENBLAS_CORETYPE=Haswell overrides" in warnings
    assert "torch is not installed" in warnings


def test_native_arithmetic_depends_on_the_dtype_and_the_processor():
    flags = {"avx512f", "f16c", "amx-bf16", "avx512fp16"}
    assert native_arithmetic([dtypes.bfloat16], flags) == "amx_bf16"
    assert native_arithmetic([dtypes.float16], flags) == "avx512_fp16"
    assert native_arithmetic([dtypes.float32], flags) is None
    assert native_arithmetic([dtypes.float16], {"avx512f", "f16c"}) is None


@pytest.mark.parametrize("widen", [False, True])
@pytest.mark.parametrize("name", ["torch", "onnxruntime"])
def test_a_fused_op_is_spelt_out_for_its_peers(roster, require, product_call, name, widen):
    require(name)

    def in_nodes(graph, a, b):
        return graph("Mul", graph("MatMul", a, b), np.array(2, a.dtype))

    peers = {"torch": lambda torch, a, b, out: 2 * (a @ b)}
    call = product_call((3, 4), (4, 5), np.float16, name="my.Op", peers=peers, onnx_graph=in_nodes)
    library = roster.libraries_for(call.op)[name]
    library.deliver(library.prepare(call, widen)(), call)
    a, b = (x.astype(np.float64) for x in call.inputs)
    np.testing.assert_allclose(call.outputs[0], 2 * a @ b, rtol=2e-3)


def test_attributes_become_the_inputs_that_onnx_has_for_them(roster, require, product_call):
    require("onnxruntime")
    call = product_call((4, 3), (3,), name="ai.onnx.ReduceSum", peers={})
    attributes = {"axes": [1], "keepdims": False}
    call = dataclasses.replace(call, inputs=call.inputs[:1], attributes=attributes)
    roster.libraries_for(call.op)["onnxruntime"].prepare(call, False)()
    np.testing.assert_allclose(call.outputs[0], call.inputs[0].sum(axis=1), rtol=1e-5)

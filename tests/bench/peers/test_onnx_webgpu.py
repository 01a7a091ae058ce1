import contextlib
import dataclasses
import sys

import numpy as np
import pytest

from kernwright.bench.peers.process import PeerError
from kernwright.bench.peers.roster import Roster


@pytest.fixture
def roster(webgpu):
    with contextlib.closing(Roster(threads=1, gpu=webgpu)) as opened:
        yield opened


@pytest.fixture
def library(roster, product_op, webgpu_peer):
    libraries = roster.libraries_for(product_op)
    assert list(libraries) == ["onnxruntime"], "NumPy and torch run on the processor"
    return libraries["onnxruntime"]


def check_product(library, call, widen=False):
    library.deliver(library.prepare(call, widen)(), call)
    a, b = (x.astype(np.float64) for x in call.inputs)
    np.testing.assert_allclose(call.outputs[0], a @ b, atol=2e-2)


def test_it_computes_and_its_outputs_begin_poisoned(library, product_call):
    assert "WebGPU provider" in library.description
    check_product(library, product_call((9,), (9,)))
    call = product_call((2, 5, 9), (9, 3), np.float16)
    check_product(library, call, widen=True)
    library.release()
    library.prepare(call, False)
    library.deliver(None, call)
    assert np.isnan(call.outputs[0]).all()


def test_an_op_that_only_its_cpu_provider_has_is_refused(library, product_call):
    call = product_call((3, 3), (3,), name="ai.onnx.Det")
    call = dataclasses.replace(call, inputs=call.inputs[:1], outputs=(np.empty((), np.float32),))
    with contextlib.closing(Roster(threads=1)) as on_cpu:
        on_cpu.libraries_for(call.op)["onnxruntime"].prepare(call, False)()
    assert call.outputs[0] == pytest.approx(np.linalg.det(call.inputs[0]), rel=1e-4)
    with pytest.raises(PeerError, match=r"cannot run ai\.onnx\.Det on float32"):
        library.prepare(call, False)


def test_it_starts_again_after_its_process_has_ended(library, product_call):
    call = product_call((4, 8), (8, 4))
    run = library.prepare(call, False)
    library._process.close()
    check_product(library, call)
    with pytest.raises(PeerError, match="process ended"):
        run()


def test_without_the_plugin_there_is_no_peer(roster, product_op, require, monkeypatch):
    require("onnxruntime")
    monkeypatch.setitem(sys.modules, "onnxruntime_ep_webgpu", None)
    assert roster.libraries_for(product_op) == {}
    assert "onnxruntime-ep-webgpu is not installed" in roster.warnings()[0]

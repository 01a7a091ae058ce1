"""The GPU configs of all but the products."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kernwright as kw
from kernwright.runtime.devices import get_device

from .harness import check, make_call, random_array

pytestmark = [pytest.mark.webgpu, pytest.mark.cpu_only]

# The software adapter with its own defaults, and with those of a real GPU.
KINDS = ["webgpu", "webgpu:portable"]
CALLS = {
    "com.microsoft.Gelu": ([(9001,)], {}),
    "ai.onnx.Transpose": ([(70, 132)], {}),
    "ai.onnx.Softmax": ([(3, 1500)], {}),
    "ai.onnx.ArgMax": ([(2, 40_001)], {"axis": 1}),
    "ai.onnx.ReduceSum": ([(700, 72)], {"axes": [0]}),
    "ai.onnx.RMSNormalization": ([(37, 96), (96,)], {}),
    "ai.onnx.Attention": ([(1, 2, 40, 8), (1, 1, 300, 8), (1, 1, 300, 8)], {}),
    "ai.onnx.Conv": ([(1, 5, 20, 19), (9, 5, 3, 3)], {"strides": [2, 1], "pads": [1] * 4}),
    "com.microsoft.NhwcConv": ([(1, 9, 9, 24), (24, 3, 3, 1)], {"group": 24}),
}


def arguments(name):
    shapes, attributes = CALLS[name]
    return [random_array(shape, seed=n) for n, shape in enumerate(shapes)], attributes


@pytest.mark.parametrize("device", KINDS)
@pytest.mark.parametrize("name", CALLS)
def test_each_kind_of_adapter_can_tune_to_the_other_kinds_default(name, device):
    inputs, attributes = arguments(name)
    defaults = [make_call(name, inputs, attributes, kind).default_config() for kind in KINDS]
    space = make_call(name, inputs, attributes, device).space()
    assert all(config in space for config in defaults)
    check(name, inputs, attributes, device, **defaults[1 - KINDS.index(device)])


@pytest.mark.parametrize("threads", [1, 64, 256])
@pytest.mark.parametrize("name", ["com.microsoft.Gelu", "ai.onnx.Softmax"])
def test_the_workgroup_size_is_that_of_the_shader(name, threads, monkeypatch):
    kind, sizes = type(get_device("webgpu")), []
    make = kind.pipeline

    def noting(device, text, interface):
        sizes.append(interface.threads)
        return make(device, text, interface)

    monkeypatch.setattr(kind, "pipeline", noting)
    check(name, [random_array((3, 2047 + threads))], device="webgpu", WORKGROUP_SIZE=threads)
    assert set(sizes) == {threads}


@pytest.mark.parametrize(
    ("threads", "message"), [(48, "workgroup_size must be a power of two"), (512, "512 .* 256")]
)
def test_an_impossible_workgroup_size_is_refused(threads, message):
    with pytest.raises(kw.Error, match=message):
        check("com.microsoft.Gelu", [random_array(9)], None, KINDS[1], WORKGROUP_SIZE=threads)


def test_concat_takes_more_inputs_than_a_shader_has_bindings():
    inputs = [random_array((3, 3 + number % 2), kw.float16, number) for number in range(40)]
    assert_array_equal(kw.ops.cat(inputs, 1, device=KINDS[1]), np.hstack(inputs))


@pytest.mark.slow
@pytest.mark.parametrize("device", KINDS)
def test_tensors_larger_than_a_binding(device):
    x = np.random.default_rng(0).random((8200, 4100), np.float32)
    assert x.nbytes > 128 << 20
    resident, picked = kw.asarray(x, device=device), np.int64([8199, 0, 4100, 8190])
    assert_array_equal(kw.ops.add(resident, resident[0]).numpy(), x + x[0])
    assert_array_equal(kw.ops.transpose(resident, 0, 1).numpy(), x.T)
    indices = kw.asarray(picked, device=device)
    assert_array_equal(kw.ops.index_select(resident, 0, indices).numpy(), x[picked])
    for axis in (0, 1, None):
        assert_allclose(kw.ops.sum(resident, axis).numpy(), x.sum(axis, np.float64), rtol=1e-5)
    weights = np.exp(x[picked].astype(np.float64))
    expected = weights / weights.sum(1, keepdims=True)
    assert_allclose(kw.ops.softmax(resident, 1).numpy()[picked], expected, rtol=1e-5)

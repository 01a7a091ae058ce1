"""Builds small shaders by hand, and runs them on wgpu with nothing of ours in between."""

import functools

import numpy as np
import pytest

import kernwright as kw
from kernwright.backends.simt import nodes
from kernwright.backends.simt.interface import Binding, Interface
from kernwright.backends.simt.target import Target
from kernwright.backends.webgpu.wgsl import for_wgpu, print_shader

THREADS = 64
PORTABLE = Target()
THREAD = nodes.Builtin(kw.int32, "thread")


def number(value, dtype=kw.int32):
    return nodes.Constant(dtype, value)


def apply(op, *operands, dtype=None):
    return nodes.Operation(operands[-1].dtype if dtype is None else dtype, op, operands)


POSITION = apply("add", apply("mul", nodes.Builtin(kw.int32, "group"), number(THREADS)), THREAD)


def tensor(name, dtype, writable=False, windows=1):
    """A window holds 256 elements."""
    binding = Binding(name, dtype.name, "tensor", writable, 0, windows, 256 * dtype.itemsize)
    return nodes.Buffer(name, dtype, binding)


def load(buffer, index=POSITION, width=1, uniform=False):
    return nodes.Load(buffer.dtype, f"{buffer.name}_value", buffer, index, width, uniform)


def lanes(loaded):
    return tuple(nodes.Lane(loaded.dtype, loaded, i) for i in range(loaded.width))


def shader(buffers, body, fields=(), name="test"):
    bindings = tuple(buffer.binding for buffer in buffers if buffer.binding)
    return nodes.Shader(Interface(name, THREADS, 0, fields, bindings), tuple(buffers), tuple(body))


@functools.cache
def _open_device():
    import wgpu

    adapters = [x for x in wgpu.gpu.enumerate_adapters_sync() if x.info["backend_type"] != "OpenGL"]
    features = sorted(adapters[0].features & {"shader-f16", "subgroup"})
    return adapters[0].request_device_sync(required_features=features)


def device(feature=None):
    if feature and feature not in _open_device().features:
        pytest.skip(f"the adapter lacks {feature}")
    return _open_device()


def run(program, arrays, groups, target=PORTABLE, uniforms=b""):
    """The contents of the arrays, one for each binding, after a dispatch."""
    gpu = device("shader-f16" if target.f16 else "subgroup" if target.subgroup > 1 else None)
    module = gpu.create_shader_module(code=for_wgpu(print_shader(program, target)))
    pipeline = gpu.create_compute_pipeline(layout="auto", compute={"module": module})
    buffers, views = [], {}
    if uniforms:
        views[0] = {"buffer": gpu.create_buffer_with_data(data=uniforms, usage="UNIFORM")}
    for binding, array in zip(program.interface.bindings, arrays, strict=True):
        data = array.tobytes() + bytes(-array.nbytes % 16)
        buffers.append(gpu.create_buffer_with_data(data=data, usage="STORAGE|COPY_SRC"))
        for window in range(binding.windows):
            start = window * binding.window_bytes
            size = binding.window_bytes if window < binding.windows - 1 else len(data) - start
            view = {"buffer": buffers[-1], "offset": start, "size": size}
            views[max(views, default=0) + 1] = view
    entries = [{"binding": key, "resource": view} for key, view in views.items()]
    group = gpu.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    encoder = gpu.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, group)
    compute.dispatch_workgroups(*np.atleast_1d(groups).tolist())
    compute.end()
    gpu.queue.submit([encoder.finish()])
    return [
        np.frombuffer(gpu.queue.read_buffer(buffer), array.dtype)[: array.size]
        for buffer, array in zip(buffers, arrays, strict=True)
    ]


def evaluate(build, *inputs):
    """The values, all of one dtype, that `build` makes of each element of the inputs."""
    count = len(inputs[0])
    padded = count + -count % THREADS
    sources = [tensor(f"x{i}", x.dtype) for i, x in enumerate(inputs)]
    loads = [load(source) for source in sources]
    values = build(*loads)
    out = tensor("out", values[0].dtype, writable=True)
    stores = [
        nodes.Store(out, apply("add", POSITION, number(row * padded)), (value,))
        for row, value in enumerate(values)
    ]
    arrays = [*(np.resize(x, padded) for x in inputs), np.zeros(len(values) * padded, out.dtype)]
    results = run(shader([*sources, out], loads + stores), arrays, padded // THREADS)
    return results[-1].reshape(len(values), padded)[:, :count]


def random_bits(dtype, count, seed=0):
    """Any values of a dtype. Integers are of every length."""
    random = np.random.default_rng(seed)
    if dtype == kw.bool:
        return random.random(count) < 0.5
    values = np.frombuffer(random.bytes(count * dtype.itemsize), dtype)
    if dtype.kind not in "iu":
        return values
    return values >> random.integers(0, 8 * dtype.itemsize, count).astype(dtype)

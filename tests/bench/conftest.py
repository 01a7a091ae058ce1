"""A matrix product in plain NumPy, which these tests can break at will."""

import dataclasses
import math

import numpy as np
import pytest

from kernwright.ops.call import Call
from kernwright.ops.definition import Cost, Op, TensorSpec
from kernwright.runtime.devices import get_device
from kernwright.tuner.space import Space


def launch(a, b, *, out, **config):
    out[...] = a.astype(np.float32) @ b.astype(np.float32)


def output_shape(a, b):
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return (*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))


def cost(a, b):
    size = math.prod(output_shape(a, b))
    return Cost(2 * size * a.shape[-1], a.nbytes + b.nbytes + size * a.itemsize)


def bound(a, b):
    magnitudes = np.abs(a.astype(np.float64)) @ np.abs(b.astype(np.float64))
    return [a.shape[-1] * 2.0**-24 * magnitudes]


PRODUCT = Op(
    name="ai.onnx.MatMul",
    inputs=("a", "b"),
    launch=launch,
    outputs=lambda a, b: [TensorSpec(output_shape(a, b), a.dtype)],
    cost=cost,
    reference=lambda a, b: [np.asarray(a.astype(np.float64) @ b.astype(np.float64))],
    space=lambda a, b: Space({"WAY": [0]}),
    default=lambda a, b: {"WAY": 0},
    bound=bound,
    summed_axes=lambda a, b: (-1, -2 if b.ndim > 1 else 0),
    peers={
        "numpy": lambda library, a, b, out: library.matmul(a, b, out=out),
        "torch": lambda library, a, b, out: library.matmul(a, b, out=out),
    },
)


@pytest.fixture
def product_op():
    return PRODUCT


@pytest.fixture
def product_call():
    """Makes a call on random inputs. Keywords replace fields of the op."""

    def make(a_shape, b_shape, dtype=np.float32, *, filled=True, **changes):
        random = np.random.default_rng(0)
        a, b = (
            random.normal(size=shape).astype(dtype) if filled else np.empty(shape, dtype)
            for shape in (a_shape, b_shape)
        )
        out = np.empty(output_shape(a, b), dtype)
        return Call(dataclasses.replace(PRODUCT, **changes), (a, b), (out,), {}, get_device("cpu"))

    return make

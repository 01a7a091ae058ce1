"""Launches that are planned once for each layout of arrays."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kernwright as kw
from kernwright.ops.definition import Prepared
from kernwright.ops.dispatch import call_op
from kernwright.ops.registry import built_in_op
from kernwright.runtime.devices import default_device
from kernwright.runtime.kernel import launcher


@kw.kernel
def scale(out: kw.Tensor, x: kw.Tensor, FACTOR: kw.Const[float]):
    for m in kw.grid(out.shape[0], 64):
        out[m] = x[m] * FACTOR


def test_a_call_is_prepared_once_for_each_layout():
    layouts = []

    def prepare(x, *, out, **config):
        layouts.append(x.strides)
        return launcher(scale, None, FACTOR=-1.0)

    op = dataclasses.replace(built_in_op("ai.onnx.Neg"), launch=Prepared(prepare))
    x = np.arange(12, dtype=np.float32)
    for given in (x[:6], x[6:], x[::2], x[1::2], x[:6]):
        assert_array_equal(call_op(op, [given], {}, None, None), -given)
    assert layouts == [(4,), (8,)]


def test_a_launcher_follows_layouts_overlaps_devices_and_mistakes():
    x, launch = np.arange(12, dtype=np.float32), launcher(scale, None, FACTOR=-0.0)
    scale(np.empty_like(x), x, FACTOR=0.0)
    for given in (x, x, x[::-1], x, x, x.astype(np.float16), x):
        out = np.ones_like(x)
        launch(out, given)
        assert np.signbit(out).all()
    with pytest.raises(kw.Error, match="out of range"):
        launch(out, x[:5])

    double = launcher(scale, None, FACTOR=2.0)
    for device in ("cpu", "cpu", "interpreter", "cpu"):
        y = x.copy()
        with default_device(device):
            double(y[1:], y[:-1])
        assert_array_equal(y[1:], 2 * x[:-1])

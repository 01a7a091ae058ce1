"""A tile that only one arm of a branch changes, which a device may update in place."""

import numpy as np
import pytest

import kernwright as kw

from .harness import assert_equal, poisoned, whole


@kw.kernel
def update_if(a: kw.Tensor, out: kw.Tensor, taken: bool, USE: kw.Const[str]):
    x = old = kw.dot(a[:, :], a[:, :])
    if taken:
        x = x.T + 1 if USE == "turned" else x + 1
    out[:, :] = x + old if USE == "later" else x


@pytest.mark.parametrize("use", ["last", "later", "turned"])
@pytest.mark.parametrize("taken", [False, True])
def test_update_in_one_arm(device, use, taken):
    a, out = whole((19, 19)), poisoned((19, 19))
    update_if(a, out, taken, USE=use, device=device)
    old = a @ a
    x = (old.T if use == "turned" else old) + 1 if taken else old
    assert_equal(out, x + old if use == "later" else x)


@kw.kernel
def update_in_loop(a: kw.Tensor, out: kw.Tensor):
    old = kw.dot(a[:, :], a[:, :])
    for i in range(out.shape[0]):
        x = old
        if i % 2:
            x = x + 1
        out[i] = x


def test_a_tile_from_outside_the_loop_is_kept(device):
    a, out = whole((19, 19)), poisoned((4, 19, 19))
    update_in_loop(a, out, device=device)
    assert_equal(out, a @ a + np.array([0, 1, 0, 1])[:, None, None])

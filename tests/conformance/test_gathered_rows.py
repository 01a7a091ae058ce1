"""Rows that are picked by an index tile, with and without prefetching later ones."""

import numpy as np
import pytest

import kernwright as kw

from .harness import assert_equal, poisoned, whole


@kw.kernel
def pick_and_sum(x: kw.Tensor, at: kw.Tensor, picked: kw.Tensor, sums: kw.Tensor):
    for m in kw.grid(at.shape[0], 13):
        picked[m, :] = x[at[m], :]
        sums[m.start // 13, :] = kw.sum(x[at[m], :], axis=0)


@pytest.mark.parametrize("prefetch", [0, 1024])
def test_the_last_rows_have_none_after_them(device, prefetch):
    x, at = whole((50, 37), kw.float32), np.arange(27) * 7 % 50
    picked, sums = poisoned((27, 37), kw.float32), poisoned((3, 37), kw.float32)
    pick_and_sum(x, at, picked, sums, device=device, options=kw.Options(prefetch=prefetch))
    assert_equal(picked, x[at])
    assert_equal(sums, np.add.reduceat(x[at], [0, 13, 26]))

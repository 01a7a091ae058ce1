"""What the front end works out about run-time integers, to spare checks and wide arithmetic."""

import operator

import numpy as np
import pytest

import kernwright as kw

from .harness import assert_equal, edge_values, is_interpreter, poisoned, whole

COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


@kw.kernel
def compare(x: kw.Tensor, out: kw.Tensor, y: int):
    for m in kw.grid(x.shape[0], 16):
        for side, (a, b) in enumerate(((x[m], y), (y, x[m]))):
            for row, result in enumerate((a < b, a <= b, a > b, a >= b, a == b, a != b)):
                out[side, row, m] = result


@pytest.mark.parametrize("dtype", [kw.int8, kw.int32, kw.uint32], ids=str)
def test_a_tile_compares_exactly_with_any_integer(device, dtype):
    x, limits = edge_values(dtype), np.iinfo(dtype)
    near = [end + step for end in (limits.min, limits.max) for step in (-1, 0, 1)]
    for y in (*near, 3, 2**32 + 3, -(2**63), 2**63 - 1):
        out = np.empty((2, 6, len(x)), bool)
        compare(x, out, y, device=device)
        wide = x.astype(np.int64)
        assert_equal(out, [[f(*pair) for f in COMPARISONS] for pair in ((wide, y), (y, wide))])


@kw.kernel
def window_sums(x: kw.Tensor, out: kw.Tensor, reach: int, limit: int, block: int):
    for i in kw.grid(out.shape[0], None):
        total = 0.0
        for n in kw.tiles(max(i - reach, 0), min(i + reach, limit), min(block, 8)):
            total += kw.sum(x[n])
        out[i] = total


@pytest.mark.parametrize(("rows", "limit"), [(40, 40), (40, 23), (30, 1000), (40, -5)])
@pytest.mark.parametrize("block", [3, 100])
def test_clipped_loop_bounds(device, rows, limit, block):
    x, out = whole(40), poisoned(rows)
    window_sums(x, out, 10, limit, block, device=device)
    assert_equal(out, [x[max(i - 10, 0) : max(min(i + 10, limit), 0)].sum() for i in range(rows)])


def test_a_limit_past_the_tensor_keeps_the_check(device):
    if is_interpreter(device):
        pytest.skip("it raises on the index")
    storage, out = np.ones(100, np.float32), poisoned(40)
    window_sums(storage[:40], out, 10, 40, 8, device=device)
    window_sums(storage[:40], out, 10, 41, 8, device=device)
    assert out[-1] == 11


def test_clipped_loop_bounds_need_no_check():
    x = whole(40)
    inside, past = (window_sums.source(x, poisoned(40), 10, limit, 8) for limit in (40, 41))
    assert "checked" in past and "checked" not in inside


@kw.kernel
def copy_rows(x: kw.Tensor, out: kw.Tensor):
    for m in kw.grid(out.shape[0], 4):
        for row in range(m.start, m.stop):
            out[row, :] = x[row, :]


def test_a_range_over_a_tile_is_checked_only_if_it_may_overrun(device):
    x, out = whole((11, 5)), poisoned((10, 5))
    copy_rows(x[:10], out, device=device)
    assert_equal(out, x[:10])
    assert "checked" not in copy_rows.source(x[:10], out)
    if not is_interpreter(device):
        copy_rows(x[:9], out, device=device)
        assert_equal(out[9], np.zeros(5))

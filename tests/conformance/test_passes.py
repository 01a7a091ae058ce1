"""Statements that a device may run in one pass over a tile, and those that it must not."""

import numpy as np
import pytest

import kernwright as kw

from .harness import assert_close, assert_equal, normal, poisoned, whole, wide

LAYOUTS = pytest.mark.parametrize("order", ["C", "F"])


@kw.kernel
def statistics(x: kw.Tensor, out: kw.Tensor, ROWS: kw.Const[int]):
    for m in kw.grid(x.shape[0], ROWS):
        v = x[m, :]
        total, squares, low = kw.sum(v, axis=1), kw.sum(v * v, axis=1), kw.min(v, axis=1)
        place, top = kw.argmax(v, axis=1), kw.max(v, axis=1)
        spread = kw.sum(top[:, None] - v, axis=1)
        for row, value in enumerate((total, squares, low, place, top, spread)):
            out[row, m] = value


@LAYOUTS
@pytest.mark.parametrize("rows", [3, 200])
def test_reductions_of_one_tile(device, order, rows):
    x, out = whole((211, 147)).copy(order), poisoned((6, 211))
    x[1, 0] = x[2, 146] = x[3, 77] = x[3, 9] = np.nan
    x[4] = -np.inf
    statistics(x, out, ROWS=rows, device=device)
    with np.errstate(invalid="ignore"):
        spread = (x.max(1)[:, None] - x).sum(1)
    assert_equal(out, [x.sum(1), (x * x).sum(1), x.min(1), x.argmax(1), x.max(1), spread])


@pytest.mark.parametrize("queries", [1, 3, 5, 8])
def test_rows_along_two_axes(device, queries):
    @kw.kernel
    def scores(q: kw.Tensor, k: kw.Tensor, out: kw.Tensor):
        count = kw.static(q.shape[0])
        for n in kw.grid(k.shape[0], 16):
            out[:count, n] = kw.sum(q[:count, None, :] * k[n], axis=2)

    q, k, out = whole((queries, 21)), whole((37, 21), seed=1), poisoned((queries, 37))
    scores(q, k, out, device=device)
    assert_equal(out, q @ k.T)


@LAYOUTS
def test_a_buffer_filled_on_the_way_is_whole_before_it_is_turned(device, order):
    @kw.kernel
    def weigh(x: kw.Tensor, out: kw.Tensor):
        size = kw.static(x.shape[0])
        e = kw.exp(x[:size, :size])
        along, turned = kw.sum(e, axis=1), kw.max(e.T, axis=1)
        out[:, :] = e / along[:, None] + turned[:, None]

    x, out = normal((19, 19)).copy(order), poisoned((19, 19))
    weigh(x, out, device=device)
    e = np.exp(wide(x))
    assert_close(out, e / e.sum(1)[:, None] + e.max(0)[:, None])


def test_a_stored_tile_is_also_reduced_turned(device):
    @kw.kernel
    def both(x: kw.Tensor, y: kw.Tensor, out: kw.Tensor):
        size = kw.static(x.shape[0])
        v = x[:size, :size] + 1
        y[:size, :size] = v
        out[:size] = kw.sum(v.T, axis=1)

    x, y, out = whole((11, 11)), poisoned((11, 11)), poisoned(11)
    both(x, y, out, device=device)
    assert_equal(y, x + 1)
    assert_equal(out, (x + 1).sum(0))


@kw.kernel
def store_and_reduce(x: kw.Tensor, y: kw.Tensor, out: kw.Tensor, CASE: kw.Const[str]):
    for m in kw.grid(x.shape[0], 4):
        v = x[m, :]
        before = kw.sum(y[m, :] if CASE == "read before" else v, axis=1)
        waiting = kw.cumsum(y[m, :] + before[:, None], axis=1) if CASE == "waiting" else v
        y[m, :] = y[m, :] + v if CASE == "updated" else 2 * v
        after = kw.sum(y[m, ::-1] * v if CASE == "read after" else waiting, axis=1)
        out[m] = before + after


@pytest.mark.parametrize("case", ["apart", "read before", "read after", "updated", "waiting"])
def test_a_store_between_reductions(device, case):
    x, old, out = whole((7, 45)), whole((7, 45), seed=1), poisoned(7)
    y = old.copy()
    store_and_reduce(x, y, out, CASE=case, device=device)
    before = (old if case == "read before" else x).sum(1)
    new = old + x if case == "updated" else 2 * x
    terms = {"read after": new[:, ::-1] * x, "waiting": (old + before[:, None]).cumsum(1)}
    assert_equal(y, new)
    assert_equal(out, before + terms.get(case, x).sum(1))


@LAYOUTS
@pytest.mark.parametrize("in_place", [False, True])
def test_running_sums_go_straight_to_their_store(device, order, in_place):
    @kw.kernel
    def running(x: kw.Tensor, out: kw.Tensor):
        out[:, :] = x[:, :] - kw.cumsum(out[:, ::-1] if in_place else x[:, :], axis=1)

    x, out = whole((21, 53)).copy(order), whole((21, 53), seed=1).copy(order)
    expected = x - (out[:, ::-1] if in_place else x).cumsum(1)
    running(x, out, device=device)
    assert_equal(out, expected)


def test_long_columns_stay_accurate(device):
    @kw.kernel
    def down(x: kw.Tensor, total: kw.Tensor, running: kw.Tensor):
        total[:] = kw.sum(x[:, :], axis=0)
        running[:, :] = kw.cumsum(x[:, :], axis=0)

    x = np.full((1_000_003, 2), 0.1, np.float32)
    total, running = poisoned(2), poisoned(x.shape)
    down(x, total, running, device=device)
    assert_close(total, wide(x).sum(0), 1e-4)
    assert_close(running, wide(x).cumsum(0), 1e-4)


@pytest.mark.parametrize("target", ["cpu:avx512", "cpu:neon"])
def test_other_vector_sets_get_code(target):
    x, out = whole((9, 9)), poisoned((6, 9))
    assert "max" in statistics.source(x, out, ROWS=8, target="asm", device=target)

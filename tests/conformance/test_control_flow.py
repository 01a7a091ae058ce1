"""Grids, sequential loops, branches and carried values."""

import numpy as np
import pytest

import kernwright as kw

from .harness import assert_equal, poisoned, whole, wide


@pytest.mark.parametrize("batch", [(), (3,), (2, 3)], ids=len)
def test_a_block_of_none_yields_integers(device, batch):
    @kw.kernel
    def scale(x: kw.Tensor, out: kw.Tensor):
        for *lead, m in kw.grid(x.shape[:-1], (None,) * (x.ndim - 2) + (4,)):
            weight = 1
            for position in lead:
                weight = weight + position
            out[*lead, m, :] = x[*lead, m, :] * weight

    x, out = whole((*batch, 7, 5)), poisoned((*batch, 7, 5))
    scale(x, out, device=device)
    assert_equal(out, x * (1 + np.indices(x.shape)[:-2].sum(0)))


def test_grids_and_the_statements_between_them_run_in_order(device):
    @kw.kernel
    def phases(x: kw.Tensor, scratch: kw.Tensor, out: kw.Tensor):
        scratch[0] = 5
        for m in kw.grid(x.shape[0], 16):
            scratch[m + 1] = x[m] + scratch[0]
        last = scratch[-1]
        scratch[0] += 1
        for m in kw.grid(x.shape[0], 7):
            out[m] = scratch[x.shape[0] - 1 - m.index] * last

    x, out = whole(5003), poisoned(5003)
    phases(x, poisoned(5004), out, device=device)
    assert_equal(out, np.append(6, x[:-1] + 5)[::-1] * (x[-1] + 5))


def test_grids_stand_inside_loops_and_branches_and_see_outer_tiles(device):
    @kw.kernel
    def diffuse(state: kw.Tensor, weights: kw.Tensor, steps: int):
        w = weights[kw.arange(3)] + 1
        for step in range(steps):
            if step != 1:
                for m in kw.grid(state.shape[1] - 1, 32):
                    state[1 - step % 2, m] = state[step % 2, m + 1] + kw.sum(w) + step

    state = whole((2, 301))
    expected = state.copy()
    for step in (0, 2, 3):
        expected[1 - step % 2, :-1] = expected[step % 2, 1:] + 9 + step
    diffuse(state, np.array([1, 2, 3], np.float32), 4, device=device)
    assert_equal(state, expected)


def test_tiles_and_ranges_take_run_time_bounds(device):
    @kw.kernel
    def walk(x: kw.Tensor, bounds: kw.Tensor, out: kw.Tensor):
        for row in kw.grid(bounds.shape[0]):
            start, stop = bounds[row, 0], bounds[row, 1]
            total, count, up, down = 0.0, 0, 0, 0
            for k in kw.tiles(start, stop, 8):
                total += kw.sum(x[k])
                count += 1
            for i in range(start, stop, 3):
                up = (up * 7 + i) % 1009
            for i in range(stop, start, -2):
                down = (down * 7 + i) % 1009
            out[row, 0], out[row, 1], out[row, 2], out[row, 3] = total, count, up, down

    def digest(numbers):
        return sum(7**power * i for power, i in enumerate(reversed(numbers))) % 1009

    x, bounds = whole(50), [(0, 50), (3, 19), (7, 8), (9, 9), (30, 4)]
    out = poisoned((5, 4))
    walk(x, np.array(bounds, np.int32), out, device=device)
    expected = [
        [x[a:b].sum(), len(range(a, b, 8)), digest(range(a, b, 3)), digest(range(b, a, -2))]
        for a, b in bounds
    ]
    assert_equal(out, expected)


def test_blocks_may_come_from_parameters_and_shapes(device):
    @kw.kernel
    def block_sums(x: kw.Tensor, out: kw.Tensor, rows: int):
        for m in kw.grid(x.shape[0], rows):
            for k in kw.tiles(x.shape[1], (x.shape[1] + 2) // 3):
                out[m, k] = kw.sum(x[m, k])

    for rows, width in [(1, 7), (4, 50), (100, 20_011)]:
        x, out = whole((7, width)), poisoned((7, width))
        block_sums(x, out, rows, device=device)
        expected, columns = x.copy(), (width + 2) // 3
        for i in range(0, 7, rows):
            for j in range(0, width, columns):
                block = expected[i : i + rows, j : j + columns]
                block[...] = block.sum()
        assert_equal(out, expected)
    for rows in (0, -1):
        with pytest.raises(kw.Error, match="block"):
            block_sums(x, out, rows, device=device)


def test_nested_loops_and_short_and_long_constant_ranges(device):
    @kw.kernel
    def nest(x: kw.Tensor, out: kw.Tensor):
        for m in kw.grid(x.shape[0], 4):
            total = kw.zeros((m,))
            for outer in kw.tiles(x.shape[1], 50):
                for inner in kw.tiles(outer.start, outer.stop, 16):
                    for repeat in range(3):
                        total += kw.sum(x[m, inner], axis=1) * (1, 10, 100)[repeat]
            for column in range(100):
                total -= x[m, column]
            out[m] = total

    x, out = whole((7, 131)), poisoned(7)
    nest(x, out, device=device)
    assert_equal(out, 111 * x.sum(1) - x[:, :100].sum(1))


def test_branches_merge_tiles_and_scalars(device):
    @kw.kernel
    def choose(x: kw.Tensor, modes: kw.Tensor, out: kw.Tensor, flag: bool):
        for row, n in kw.grid(x.shape, (None, 16)):
            v, offset, mode = x[row, n], 0, modes[row]
            if mode == 0 or (flag and mode == 4):
                v = -v
            elif 1 <= mode < 3:
                offset = row
                if not mode == 1:  # noqa: SIM201
                    v = v * v
            else:
                v, offset = kw.zeros((n,)), 7
            out[row, n] = (v if flag else 2 * v) + offset

    x, modes = whole((5, 21)), np.arange(5, dtype=np.int8)
    for flag in (True, False):
        out = poisoned(x.shape)
        choose(x, modes, out, flag, device=device)
        v = np.array([-x[0], x[1], x[2] ** 2, 0 * x[3], -x[4] * flag])
        assert_equal(out, v * (2 - flag) + np.array([0, 1, 2, 7, 0 if flag else 7])[:, None])


def test_a_branch_that_is_not_taken_touches_nothing(device):
    @kw.kernel
    def guarded(x: kw.Tensor, out: kw.Tensor):
        for m in kw.grid(out.shape[0], 8):
            if m.stop <= x.shape[0] and x[m.stop - 1] > 0:
                out[m] = x[m]

    x, out = np.arange(-8, 12, dtype=np.float32), np.zeros(40, np.float32)
    guarded(x, out, device=device)
    assert_equal(out, np.pad(x[8:16], (8, 24)))


def test_weak_and_short_float_starts_take_the_loops_type(device):
    @kw.kernel
    def accumulate(x: kw.Tensor, out: kw.Tensor):
        best, total, rows = -np.inf, 0, x[0, kw.arange(4)]
        for i in range(1, x.shape[0]):
            best = kw.maximum(best, x[i, 0])
            total += x[i, 1] / 4
            rows += x[i, kw.arange(4)] * 1001
        out[0], out[1], out[2:] = best, total, rows

    x, out = whole((30, 4), kw.float16), poisoned(6)
    accumulate(x, out, device=device)
    v = wide(x)
    assert_equal(out, [v[1:, 0].max(), v[1:, 1].sum() / 4, *(v[0] + 1001 * v[1:].sum(0))])

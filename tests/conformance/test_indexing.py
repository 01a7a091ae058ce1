"""Tile indices, slices, integers, None, gathers, scatters and masks."""

import numpy as np
import pytest

import kernwright as kw

from .harness import POISON, assert_equal, poisoned, whole, wide


def test_a_tile_index_has_a_start_a_stop_and_positions(device):
    @kw.kernel
    def describe(out: kw.Tensor):
        for m in kw.grid(out.shape[1], 8):
            assert m.index.dtype == kw.int32
            out[0, m] = m.start
            out[1, m] = m.stop
            out[2, m] = m.index
            out[3, m] = m.index.shape[0]
            out[4, m] = (m + 3).index + (m - 1).start

    out = poisoned((5, 21), kw.int32)
    describe(out, device=device)
    index = np.arange(21)
    start = index // 8 * 8
    stop = np.minimum(start + 8, 21)
    assert_equal(out, [start, stop, index, stop - start, index + start + 2])


def test_shifted_tile_indices(device):
    @kw.kernel
    def stencil(x: kw.Tensor, out: kw.Tensor, reach: int):
        for m in kw.grid(x.shape[0] - reach, 16):
            out[m + 1] = x[m] + 2 * x[1 + m] + 4 * x[m + reach] + 8 * x[m + 2 - 1]

    x, out = whole(53), np.zeros(53, np.float32)
    stencil(x, out, 3, device=device)
    assert_equal(out, np.pad(x[:50] + 10 * x[1:51] + 4 * x[3:], (1, 2)))


def test_slices_of_a_tiles_length_mix_with_it(device):
    @kw.kernel
    def pairs(x: kw.Tensor, out: kw.Tensor):
        for m in kw.grid(out.shape[0], 16):
            even, odd = x[2 * m.start : 2 * m.stop : 2], x[2 * m.start + 1 : 2 * m.stop : 2]
            out[m] = even - 2 * odd + x[m.start : m.stop] * x[m]

    x, out = whole(74), poisoned(37)
    pairs(x, out, device=device)
    assert_equal(out, x[::2] - 2 * x[1::2] + x[:37] ** 2)


@pytest.mark.parametrize("step", [1, 3, -1, -2])
def test_slices_clip_and_wrap_their_bounds(device, step):
    @kw.kernel
    def window(x: kw.Tensor, out: kw.Tensor, start: int, stop: int, STEP: kw.Const[int]):
        v = x[start:stop:STEP]
        out[0] = v.shape[0]
        out[1 : 1 + v.shape[0]] = v

    x = np.arange(1, 24, dtype=np.int32)
    bounds = [-100, -23, -5, -1, 0, 2, 22, 23, 100]
    for start in bounds:
        for stop in bounds:
            out = np.zeros(24, np.int32)
            window(x, out, start, stop, STEP=step, device=device)
            v = x[start:stop:step]
            assert_equal(out, [len(v), *v, *[0] * (23 - len(v))], f"{start}:{stop}")


def test_constant_slices_integers_none_and_ellipsis(device):
    @kw.kernel
    def pick(x: kw.Tensor, outs: kw.Tensor):
        outs[0][...] = x[-1]
        outs[1][:, :] = x[..., -2]
        outs[2][:] = x[1, ::-1, 0]
        outs[3][...] = x[1:, None, 2, -3:]
        outs[4][::-1] = x[0, 1, :-1:2]
        outs[5][()] = x[2, -5, 6]

    x = whole((3, 5, 7))
    expected = [x[-1], x[..., -2], x[1, ::-1, 0], x[1:, None, 2, -3:], x[0, 1, 4::-2], x[2, 0, 6]]
    outs = tuple(poisoned(value.shape) for value in expected)
    pick(x, outs, device=device)
    for out, value in zip(outs, expected, strict=True):
        assert_equal(out, value)


def test_integer_tiles_are_placed_as_in_numpy(device):
    @kw.kernel
    def gather(x: kw.Tensor, rows: kw.Tensor, columns: kw.Tensor, outs: kw.Tensor):
        i, j = rows[:], columns[:]
        outs[0][...] = x[:, i]
        outs[1][...] = x[:, i[:, None], j]
        outs[2][...] = x[i, :, i]
        outs[3][...] = x[1, :, j]
        outs[4][...] = x[:, 2, j]
        outs[5][...] = x[:, i, None, i]

    x, i, j = whole((4, 5, 6)), np.array([3, 0, 3], np.int64), np.array([5, 1], np.uint8)
    expected = [x[:, i], x[:, i[:, None], j], x[i, :, i], x[1, :, j], x[:, 2, j], x[:, i, None, i]]
    outs = tuple(poisoned(value.shape) for value in expected)
    gather(x, i, j, outs, device=device)
    for number, (out, value) in enumerate(zip(outs, expected, strict=True)):
        assert_equal(out, value, f"output {number}")


def test_affine_and_divided_gathers(device):
    @kw.kernel
    def gather(x: kw.Tensor, out: kw.Tensor, width: int):
        for m in kw.grid(out.shape[1], 32):
            out[0, m] = x[m.index + 3]
            out[1, m] = x[2 * m.index + 1]
            out[2, m] = x[x.shape[0] - 1 - m.index]
            out[3, m] = x[m.index % width * 2 + m.index // width]

    x, i = np.arange(250, dtype=np.float32), np.arange(101)
    for width in (1, 7, 16):
        out = poisoned((4, 101))
        gather(x, out, width, device=device)
        assert_equal(out, [i + 3, 2 * i + 1, 249 - i, i % width * 2 + i // width])


def test_masks_and_other_broadcast_to_the_result(device):
    @kw.kernel
    def masked(x: kw.Tensor, fill: kw.Tensor, loaded: kw.Tensor, stored: kw.Tensor, on: bool):
        for m, n in kw.grid(x.shape, (4, 16)):
            lower = m.index[:, None] >= n.index
            loaded[0, m, n] = kw.load(x, (m, n), mask=lower)
            loaded[1, m, n] = kw.load(x, (m, n + 1), mask=n.index + 1 < x.shape[1], other=-np.inf)
            loaded[2, m, n] = kw.load(x, (m - 2, n), (m.index >= 2)[:, None], other=fill[n])
            loaded[3, m, n] = kw.load(x, (m, n), mask=on, other=5)
            kw.store(stored, (m, n), fill[n], mask=lower)

    x, fill = whole((13, 19), kw.float16), whole(19, kw.float16, seed=1)
    loaded, stored = poisoned((4, 13, 19)), np.full((13, 19), POISON, np.int8)
    masked(x, fill, loaded, stored, False, device=device)
    assert_equal(loaded[0], np.tril(x))
    assert_equal(loaded[1], np.pad(x[:, 1:], ((0, 0), (0, 1)), constant_values=-np.inf))
    assert_equal(loaded[2], np.vstack([fill, fill, x[:-2]]))
    assert_equal(loaded[3], np.full(x.shape, 5))
    assert_equal(stored, np.where(np.tri(13, 19), fill, POISON))


def test_a_scatter_with_repeated_indices_keeps_one_of_the_values(device):
    @kw.kernel
    def scatter(index: kw.Tensor, out: kw.Tensor):
        for m in kw.grid(index.shape[0], 64):
            out[index[m]] = m.index

    index, out = np.arange(50, dtype=np.int32) % 7, poisoned(7, kw.int32)
    scatter(index, out, device=device)
    assert_equal(index[out], np.arange(7))


@pytest.mark.parametrize("dtype", [kw.float32, kw.int32, kw.uint32, kw.int64], ids=str)
def test_atomic_adds_all_count(device, dtype):
    @kw.kernel
    def accumulate(x: kw.Tensor, columns: kw.Tensor, total: kw.Tensor, bins: kw.Tensor):
        for m, n in kw.grid(x.shape, (8, 16)):
            v = x[m, n]
            kw.atomic_add(columns, n, kw.sum(v, axis=0))
            kw.atomic_add(total, 0, kw.sum(v))
            kw.atomic_add(bins, (m.index[:, None] % 2, n.index % 3), v, mask=v > 2)

    x = whole((301, 37), dtype)
    columns, total, bins = np.ones(37, dtype), np.ones(1, dtype), np.zeros((2, 3), dtype)
    accumulate(x, columns, total, bins, device=device)
    assert_equal(columns, 1 + wide(x).sum(0))
    assert_equal(total, [1 + wide(x).sum()])
    assert_equal(bins, [[(x * (x > 2))[i::2, j::3].sum() for j in range(3)] for i in range(2)])


def test_a_loaded_element_indexes_and_slices(device):
    @kw.kernel
    def segments(x: kw.Tensor, offsets: kw.Tensor, out: kw.Tensor):
        for row in kw.grid(out.shape[0]):
            first, last = offsets[row], offsets[row + 1]
            out[row, 0] = kw.sum(x[first:last])
            out[row, 1] = x[first]

    x, offsets, out = whole(100), np.array([0, 3, 3, 50, 99], np.int32), poisoned((4, 2))
    segments(x, offsets, out, device=device)
    assert_equal(out, [[x[offsets[i] : offsets[i + 1]].sum(), x[offsets[i]]] for i in range(4)])


def test_a_tuple_in_an_index_stands_for_its_items(device):
    @kw.kernel
    def second(x: kw.Tensor, out: kw.Tensor):
        for index in kw.grid(out.shape, 4):
            out[index] = x[index, 1]

    x, out = whole((5, 6, 2)), poisoned((5, 6), kw.float32)
    second(x, out, device=device)
    assert_equal(out, x[:, :, 1])

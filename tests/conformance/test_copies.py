"""A load copies, and `+=` rebinds: what a compiler that fuses or reuses buffers can get wrong."""

import numpy as np

import kernwright as kw

from .harness import assert_equal, poisoned, whole


def test_a_load_survives_a_store_to_the_same_place(device):
    @kw.kernel
    def swap(a: kw.Tensor, b: kw.Tensor):
        for m in kw.grid(a.shape[0], 32):
            old_a, doubled_b = a[m], 2 * b[m]
            b[m] = old_a
            a[m] = 0
            a[m] += doubled_b + old_a

    a, b = whole(101), whole(101, seed=1)
    expected = [2 * b + a, a.copy()]
    swap(a, b, device=device)
    assert_equal([a, b], expected)


def test_a_store_reads_its_whole_value_first(device):
    @kw.kernel
    def in_place(x: kw.Tensor, order: kw.Tensor, square: kw.Tensor):
        x[0, :] = x[0, ::-1]
        x[1, 1:] = x[1, :-1]
        x[2, :] = x[2, order[:]]
        x[3, :] = x[3, :] - x[3, 0]
        x[4, :] = x[4, :] - kw.max(x[4, :])
        square[:, :] = square[:, :].T

    for size in (70, 20_011):
        x, square = whole((5, size)), whole((33, 33))
        order = np.random.default_rng(0).permutation(size)
        expected = [x[0, ::-1], [x[1, 0], *x[1, :-1]], x[2, order], x[3] - x[3, 0], x[4] - 9]
        expected, transposed = np.array(expected), square.T.copy()
        in_place(x, order, square, device=device)
        assert_equal(x, expected)
        assert_equal(square, transposed)


def test_a_load_survives_stores_in_loops_and_branches(device):
    @kw.kernel
    def overwrite(x: kw.Tensor, out: kw.Tensor, count: int):
        for m in kw.grid(x.shape[0], 16):
            original = x[m]
            for _ in range(count):
                x[m] += original
            before = x[m] + 1
            if count > 2:
                kw.atomic_add(x, m, 1000)
            out[m] = before - original

    x, out = whole(50), poisoned(50)
    original = x.copy()
    overwrite(x, out, 3, device=device)
    assert_equal(x, 4 * original + 1000)
    assert_equal(out, 3 * original + 1)


def test_loaded_indices_and_scalars_survive_a_store(device):
    @kw.kernel
    def chase(index: kw.Tensor, table: kw.Tensor, out: kw.Tensor):
        for m in kw.grid(index.shape[0], 16):
            first, gathered = index[m.start], table[index[m]]
            index[m] = 0
            out[m] = gathered + first

    index, table, out = np.arange(40, dtype=np.int32)[::-1].copy(), whole(40), poisoned(40)
    expected = table[index] + index[np.arange(40) // 16 * 16]
    chase(index, table, out, device=device)
    assert_equal(out, expected)


def test_a_dot_may_overwrite_its_operand(device):
    @kw.kernel
    def multiply(x: kw.Tensor, w: kw.Tensor, out: kw.Tensor):
        for m in kw.grid(x.shape[0], 16):
            rows = x[m, :]
            x[m, :] = kw.dot(rows, w[:, :])
            out[m, :] = kw.dot(rows, w[:, :].T)

    x, w, out = whole((37, 70)), whole((70, 70), seed=1), poisoned((37, 70))
    expected = [x @ w, x @ w.T]
    multiply(x, w, out, device=device)
    assert_equal([x, out], expected)


def test_augmented_assignment_rebinds(device):
    @kw.kernel
    def alias(x: kw.Tensor, out: kw.Tensor):
        for m in kw.grid(x.shape[0], 16):
            v = x[m]
            other = v
            v += 1
            v *= 2
            out[0, m], out[1, m], out[2, m] = v, other, x[m]

    x, out = whole(21), poisoned((3, 21))
    alias(x, out, device=device)
    assert_equal(out, [2 * x + 2, x, x])


def test_carried_values_swap(device):
    @kw.kernel
    def rotate(x: kw.Tensor, out: kw.Tensor, count: int):
        for m in kw.grid(x.shape[1], 16):
            a, b, c, d, e = x[0, m], x[1, m], x[2, m], x[3, m], x[4, m]
            i, j = 0, 1
            for _ in range(count):
                a, b, c = b, c, a
                d, e = e, d + e
                i, j = j, i + j
            out[0, m], out[1, m], out[2, m], out[3, m], out[4, m] = a, b, c, d, e + i

    x = whole((5, 37))
    for count in (0, 1, 2, 7):
        out = poisoned(x.shape)
        rotate(x, out, count, device=device)
        d, e, i, j = x[3], x[4], 0, 1
        for _ in range(count):
            d, e, i, j = e, d + e, j, i + j
        assert_equal(out, [*np.roll(x[:3], -count, axis=0), d, e + i], f"{count} turns")


def test_a_carried_tile_may_be_rearranged_or_read_after_its_update(device):
    @kw.kernel
    def iterate(x: kw.Tensor, out: kw.Tensor, count: int):
        i = kw.arange(20)
        start = x[i[:, None], i]
        turned, product, total, previous = start, start, start, start
        for _ in range(count):
            turned = turned.T + turned[:, :1]
            product = product + kw.dot(product, start)
            previous = total
            total += kw.dot(start, start)
        out[0], out[1], out[2], out[3] = turned, product, previous, start

    x, out = whole((20, 20)), poisoned((4, 20, 20))
    iterate(x, out, 2, device=device)
    turned = x.T + x[:, :1]
    assert_equal(out, [turned.T + turned[:, :1], x + 2 * x @ x + x @ x @ x, x + x @ x, x])

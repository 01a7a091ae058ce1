"""Making, broadcasting and rearranging tiles."""

import numpy as np

import kernwright as kw

from .harness import assert_equal, poisoned, whole


def test_zeros_full_and_where_of_weak_scalars(device):
    @kw.kernel
    def fill(out: kw.Tensor, value: float, DTYPE: kw.Const[object]):
        for m in kw.grid(out.shape[1], 8):
            zeros = kw.zeros((m, 3), DTYPE)
            assert zeros.dtype == DTYPE and zeros.ndim == 2
            assert kw.zeros((m,)).dtype == kw.float32 and kw.full((m,), 1).dtype == kw.int32
            assert kw.full((m,), True).dtype == kw.bool
            assert kw.where(m.index > 2, 1, 0).dtype == kw.int32
            out[0, m, :] = zeros
            out[1, m, :] = kw.full((m, 3), value)
            out[2, m, :] = kw.full((m, 1), value, DTYPE)
            out[3, m, :] = kw.zeros(zeros.shape, kw.int32) + zeros.size
            out[4, m, :] = kw.where(m.index > 2, 1, 0.5)[:, None]

    out = poisoned((5, 11, 3))
    fill(out, 0.1, DTYPE=kw.float16, device=device)
    rows = [[0] * 11, [np.float32(0.1)] * 11, [np.float16(0.1)] * 11, [24] * 8 + [9] * 3]
    assert_equal(out, np.repeat(np.array([*rows, [0.5] * 3 + [1] * 8])[..., None], 3, axis=2))


def test_arange(device):
    @kw.kernel
    def count(out: kw.Tensor):
        assert kw.arange(5).dtype == kw.int32
        out[0, :] = kw.arange(5)
        out[1, :] = kw.arange(-2, 3)
        out[2, :] = kw.arange(1, 14, 3)
        out[3, :] = kw.arange(9, 0, -2)

    out = poisoned((4, 5), kw.int64)
    count(out, device=device)
    assert_equal(out, [range(5), range(-2, 3), range(1, 14, 3), range(9, 0, -2)])


def test_broadcasting_over_three_axes(device):
    @kw.kernel
    def outer(a: kw.Tensor, b: kw.Tensor, c: kw.Tensor, out: kw.Tensor):
        for m, n in kw.grid((a.shape[0], b.shape[0]), (4, 8)):
            plane = a[m][:, None] * b[n] + b[None, n]
            out[m, n, :] = plane[..., None] - c[m, None, :] * a[0]

    a, b, c, out = whole(7), whole(19, seed=1), whole((7, 21), seed=2), poisoned((7, 19, 21))
    outer(a, b, c, out, device=device)
    assert_equal(out, (a[:, None] * b + b)[..., None] - c[:, None] * a[0])


def test_transposes(device):
    @kw.kernel
    def transpose(x: kw.Tensor, y: kw.Tensor, plain: kw.Tensor, mixed: kw.Tensor, cube: kw.Tensor):
        for m, n in kw.grid(x.shape, (16, 32)):
            assert x[m, n].T.dtype == x.dtype
            plain[n, m] = x[m, n].T
            mixed[m, n] = (2 * x[m, n].T + y[n, m]).T
            cube[:, n, m] = (x[m, n, None] * kw.arange(3)).T

    x, y = whole((37, 53), kw.float16), whole((53, 37), seed=1)
    plain, mixed, cube = poisoned((53, 37), kw.float16), poisoned((37, 53)), poisoned((3, 53, 37))
    transpose(x, y, plain, mixed, cube, device=device)
    assert_equal(plain, x.T)
    assert_equal(mixed, 2 * x + y.T)
    assert_equal(cube, (x[..., None] * np.arange(3)).T)


def test_reshaping_and_indexing_static_axes(device):
    @kw.kernel
    def rearrange(x: kw.Tensor, outs: kw.Tensor):
        v = x[kw.arange(24)]
        outs[0][...] = v.reshape(4, 6).T.reshape((24,))
        outs[1][...] = kw.sum(v.reshape(2, -1, 4), axis=1)
        outs[2][...] = v.reshape(4, 6)[1] + v[-1]
        outs[3][...] = v.reshape(4, 6)[::-1, 1:6:2]

    x = whole(24)
    table = x.reshape(4, 6)
    expected = [table.T.ravel(), x.reshape(2, 3, 4).sum(1), table[1] + x[-1], table[::-1, 1::2]]
    outs = tuple(poisoned(value.shape) for value in expected)
    rearrange(x, outs, device=device)
    for out, value in zip(outs, expected, strict=True):
        assert_equal(out, value)


def test_static_axes_reshape_beside_a_tile_axis(device):
    @kw.kernel
    def swap_pairs(x: kw.Tensor, out: kw.Tensor):
        width = kw.static(x.shape[1])
        for m in kw.grid(x.shape[0], 4):
            v = x[m, kw.arange(width)]
            pairs = v.reshape(v.shape[0], width // 2, 2)
            out[m, :] = pairs[:, :, ::-1].reshape(v.shape)

    for width in (6, 10):
        x, out = whole((7, width)), poisoned((7, width))
        swap_pairs(x, out, device=device)
        assert_equal(out, x[:, np.arange(width) ^ 1])

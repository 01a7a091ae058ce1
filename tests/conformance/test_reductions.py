"""`sum`, `max`, `min`, `argmax` and `cumsum`, on tiles and on `:` of any length."""

import numpy as np
import pytest

import kernwright as kw

from .harness import DTYPES, FLOATS, assert_close, assert_equal, normal, poisoned, whole, wide


def sum_type(dtype):
    if dtype in FLOATS:
        return kw.float32
    return dtype if dtype in (kw.uint32, kw.int64) else kw.int32


@kw.kernel
def reduce_rows(x: kw.Tensor, out: kw.Tensor, running: kw.Tensor):
    for m in kw.grid(x.shape[0], 4):
        v = x[m, :]
        assert kw.sum(v, axis=1).dtype == running.dtype == kw.cumsum(v, axis=1).dtype
        assert kw.max(v, axis=1).dtype == (kw.float32 if running.dtype == kw.float32 else x.dtype)
        assert kw.argmax(v, axis=1).dtype == kw.int32
        out[0, m] = kw.sum(v, axis=1)
        out[1, m] = kw.max(v, axis=1)
        out[2, m] = kw.min(v, axis=-1)
        out[3, m] = kw.argmax(v, axis=1)
        running[m, :] = kw.cumsum(v, axis=1)


def check_rows(device, x):
    out, running = poisoned((4, len(x))), poisoned(x.shape, sum_type(x.dtype))
    reduce_rows(x, out, running, device=device)
    v = wide(x)
    with np.errstate(invalid="ignore"):
        assert_equal(out, [v.sum(1), v.max(1), v.min(1), v.argmax(1)])
        assert_equal(running, v.cumsum(1))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_accumulates_widely(device, dtype):
    x = whole((7, 1009), dtype)
    x[3] = 9
    check_rows(device, x)


@pytest.mark.parametrize("length", [1, 2, 15, 16, 17, 127, 4096, 1_000_003])
def test_a_whole_axis_of_any_length(device, length):
    x = whole((5, length))
    # Padding with zeros would show in the first row's maximum and the second's minimum.
    x[0], x[1], x[2, -1] = -1 - abs(x[0]), 1 + abs(x[1]), 50
    check_rows(device, x)


def test_nan_wins_and_infinities_are_kept(device):
    x = whole((7, 127))
    x[0, 0] = x[1, -1] = x[2, 40] = x[2, 90] = np.nan
    x[2, 3] = x[3, 70] = x[3, 100] = x[5, 9] = np.inf
    x[4] = x[5, 60] = -np.inf
    check_rows(device, x)


def test_integer_extremes_and_wrapping_sums(device):
    @kw.kernel
    def extremes(x: kw.Tensor, out: kw.Tensor):
        out[0], out[1], out[2], out[3] = x[:].max(), x[:].min(), x[:].argmax(), x[:].sum()

    for values, dtype in [([-(2**31)] * 21, kw.int32), ([5, 2**32 - 1, 2**31] * 7, kw.uint32)]:
        x, out = np.array(values, dtype), poisoned(4, kw.int64)
        extremes(x, out, device=device)
        assert_equal(out, [x.max(), x.min(), x.argmax(), x.sum(dtype=dtype)])


def test_short_last_tiles_show_no_padding(device):
    @kw.kernel
    def per_tile(x: kw.Tensor, out: kw.Tensor, running: kw.Tensor):
        for m, n in kw.grid(x.shape, (8, 16)):
            v = x[m, n] - 20
            out[0, m.start // 8, n] = v.sum(axis=0)
            out[1, m.start // 8, n] = v.max(axis=0)
            out[2, m.start // 8, n] = (-v).min(0)
            out[3, m.start // 8, n] = v.argmax(axis=0)
            out[4, m.start // 8, n] = kw.sum(v) + kw.max(v)
            running[m, n] = v.cumsum(axis=0)

    x, out, running = whole((11, 21)), poisoned((5, 2, 21)), poisoned((11, 21))
    per_tile(x, out, running, device=device)
    for row, v in enumerate([x[:8] - 20, x[8:] - 20]):
        totals = np.repeat([part.sum() + part.max() for part in (v[:, :16], v[:, 16:])], [16, 5])
        assert_equal(out[:, row], [v.sum(0), v.max(0), -v.max(0), v.argmax(0), totals])
        assert_equal(running[8 * row :][:8], v.cumsum(0))


@pytest.mark.parametrize("keepdims", [False, True])
def test_axes_and_keepdims(device, keepdims):
    @kw.kernel
    def reduce(x: kw.Tensor, outs: kw.Tensor, KEEP: kw.Const[bool]):
        v = x[:, :, :]
        outs[0][...] = kw.sum(v, keepdims=KEEP)
        outs[1][...] = kw.sum(v, axis=(0, 2), keepdims=KEEP)
        outs[2][...] = kw.max(v, axis=(-1, 1), keepdims=KEEP)
        outs[3][...] = kw.min(v, axis=0, keepdims=KEEP)
        outs[4][...] = kw.argmax(v, axis=1, keepdims=KEEP)
        outs[5][...] = kw.cumsum(v[:, :, :], axis=1)
        outs[6][...] = kw.cumsum(x[1, 2, :])

    x = whole((3, 5, 19))
    cases = [(x.sum, None), (x.sum, (0, 2)), (x.max, (1, 2)), (x.min, 0), (x.argmax, 1)]
    expected = [*(f(axis, keepdims=keepdims) for f, axis in cases), x.cumsum(1), x[1, 2].cumsum()]
    outs = tuple(poisoned(value.shape) for value in expected)
    reduce(x, outs, KEEP=keepdims, device=device)
    for number, (out, value) in enumerate(zip(outs, expected, strict=True)):
        assert_equal(out, value, f"output {number}")


def test_an_empty_axis_sums_to_zero_and_has_no_maximum(device):
    @kw.kernel
    def total(x: kw.Tensor, out: kw.Tensor):
        out[:] = kw.sum(x[:, :], axis=1)

    empty, out = np.zeros((3, 0), np.float32), poisoned(3)
    total(empty, out, device=device)
    assert_equal(out, [0, 0, 0])
    with pytest.raises(kw.Error, match="empty"):
        reduce_rows(empty, poisoned((4, 3)), empty.copy(), device=device)


def test_long_sums_stay_accurate_and_repeat_bit_for_bit(device):
    @kw.kernel
    def total(x: kw.Tensor, out: kw.Tensor):
        for row in kw.grid(x.shape[0]):
            out[row] = kw.sum(x[row, :])

    x, first, second = abs(normal((3, 1_000_003))), poisoned(3), poisoned(3)
    total(x, first, device=device)
    total(x, second, device=device)
    assert_close(first, wide(x).sum(1), 1e-4)
    assert first.tobytes() == second.tobytes()

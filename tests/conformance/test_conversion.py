"""`astype`, stores that convert, and `bitcast`."""

import math

import numpy as np
import pytest

import kernwright as kw

from .harness import DTYPES, FLOATS, assert_equal, edge_values, elementwise, poisoned, wide, wrap


def converted(value, dtype):
    if dtype == kw.bool:
        return value != 0
    if dtype in FLOATS:
        with np.errstate(over="ignore"):
            return float(np.float32(value).astype(dtype))
    if not isinstance(value, float):
        return wrap(value, dtype)
    limits = np.iinfo(dtype)
    return 0 if math.isnan(value) else int(min(max(value, limits.min), limits.max))


@kw.kernel
def convert(x: kw.Tensor, stored: kw.Tensor, cast: kw.Tensor):
    for m in kw.grid(x.shape[0], 16):
        for narrow, widened in zip(stored, cast):  # noqa: B905
            narrow[m] = x[m]
            widened[m] = x[m].astype(narrow.dtype)


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_every_conversion(device, source):
    x = edge_values(source)
    if source in FLOATS:
        limits = [127.9, 128, -128.9, -129, 255.5, 256, 2**31, -(2**31), 2**32, 2**63, -1e30, 65520]
        with np.errstate(over="ignore"):
            x = np.concatenate([x, np.array(limits, np.float32).astype(source)])
    stored = tuple(poisoned(len(x), dtype) for dtype in DTYPES)
    cast = tuple(poisoned(len(x), kw.float32 if d in FLOATS else kw.int64) for d in DTYPES)
    convert(x, stored, cast, device=device)
    for dtype, by_store, by_astype in zip(DTYPES, stored, cast, strict=True):
        expected = [converted(value, dtype) for value in wide(x).tolist()]
        assert_equal(by_store, expected, f"store to {dtype}")
        assert_equal(by_astype, expected, f"astype({dtype})")


@kw.kernel
def copy(x: kw.Tensor, out: kw.Tensor):
    for m in kw.grid(x.shape[0], 1024):
        out[m] = x[m]


@pytest.mark.parametrize("dtype", [kw.float16, kw.bfloat16], ids=str)
def test_every_short_float_widens_exactly_and_ties_round_to_even(device, dtype):
    every = np.arange(2**16, dtype=np.uint16).view(dtype)
    widened = poisoned(2**16)
    copy(every, widened, device=device)
    assert_equal(widened, every)

    finite = np.sort(wide(widened[np.isfinite(widened)]))
    ties = ((finite[1:] + finite[:-1]) / 2).astype(np.float32)
    # Some NaNs have no bit set in the half of the fraction that narrowing keeps.
    nans = np.array([0x7F800001, 0xFFFFFFFF], np.uint32).view(np.float32)
    x = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), nans])
    narrowed = poisoned(len(x), dtype)
    copy(x, narrowed, device=device)
    with np.errstate(all="ignore"):
        assert_equal(narrowed, x.astype(dtype))


@kw.func
def bitcasts(f32, i32, i8, f16):
    return (
        *(kw.bitcast(f32, kw.int32), kw.bitcast(f32, kw.uint32), kw.bitcast(i32, kw.float32)),
        *(kw.bitcast(i8, kw.uint8), kw.bitcast(f16, kw.bfloat16)),
    )


def test_bitcast(device):
    f32, f16 = edge_values(kw.float32)[:-1], edge_values(kw.float16)[:-1]
    i32, i8 = f32.view(np.int32), edge_values(kw.int8)[: len(f32)]
    expected = [i32, f32.view(np.uint32), f32, i8.view(np.uint8), f16.view(kw.bfloat16)]
    results = elementwise(device, bitcasts, (f32, i32, i8, f16), [e.dtype for e in expected])
    assert [result.tobytes() for result in results] == [e.tobytes() for e in expected]


def test_weak_scalars_convert_at_stores_and_in_full(device):
    @kw.kernel
    def fill(out: kw.Tensor, value: float, count: int):
        out[0] = value
        out[1] = count
        out[2] = -1e9
        out[3] = 300
        out[4] = True
        out[5:7] = kw.full((2,), value, kw.uint8)

    out = poisoned(7, kw.int8)
    fill(out, -3.9, 129, device=device)
    assert_equal(out, [-3, -127, -128, 44, 1, 0, 0])

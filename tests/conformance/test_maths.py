"""The accuracy of the maths functions, against float64."""

import math

import numpy as np
import pytest

import kernwright as kw

from .harness import assert_close, assert_equal, elementwise, flushes_subnormals, poisoned, wide

ULP = 2.0**-23
SMALLEST_NORMAL = 2.0**-126
SPECIAL = [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e3, -1e3, 3e38, -3e38, 88.7, 88.8, -87, -104]


@kw.func
def exp(x):
    return kw.exp(x)


@kw.func
def log(x):
    return kw.log(x)


@kw.func
def sqrt(x):
    return kw.sqrt(x)


@kw.func
def rsqrt(x):
    return kw.rsqrt(x)


@kw.func
def tanh(x):
    return kw.tanh(x)


@kw.func
def erf(x):
    return kw.erf(x)


@kw.func
def sin(x):
    return kw.sin(x)


@kw.func
def cos(x):
    return kw.cos(x)


@kw.kernel
def apply(x: kw.Tensor, out: kw.Tensor, function: kw.Const[object]):
    for m in kw.grid(x.shape[0], 4096):
        out[m] = function(x[m])


@pytest.mark.parametrize(
    ("function", "reference", "ulps", "absolute"),
    [
        pytest.param(exp, np.exp, 4, SMALLEST_NORMAL, id="exp"),
        pytest.param(log, np.log, 4, 0, id="log"),
        pytest.param(sqrt, np.sqrt, 1, 0, id="sqrt"),
        pytest.param(rsqrt, lambda x: 1 / np.sqrt(x), 2, 0, id="rsqrt"),
        pytest.param(tanh, np.tanh, 4, SMALLEST_NORMAL, id="tanh"),
        pytest.param(erf, np.vectorize(math.erf), 4, SMALLEST_NORMAL, id="erf"),
        pytest.param(sin, np.sin, 4, ULP, id="sin"),
        pytest.param(cos, np.cos, 4, ULP, id="cos"),
    ],
)
def test_accuracy_over_the_whole_range(device, function, reference, ulps, absolute):
    magnitudes = np.geomspace(1e-44, 3e38, 8000)
    ranges = [np.linspace(-6, 6, 20001), np.linspace(-110, 110, 8001), np.linspace(0.99, 1.01, 999)]
    ranges.append(np.linspace(-6e4, 6e4, 8001))
    x = np.concatenate([SPECIAL, *ranges, magnitudes, -magnitudes]).astype(np.float32)
    out = np.full_like(x, 77)
    apply(x, out, function=function, device=device)
    with np.errstate(all="ignore"):
        exact = reference(wide(x))
        if flushes_subnormals(device):
            of_zero = reference(np.copysign(0.0, x))
            exact = np.where((abs(x) < SMALLEST_NORMAL) & (out == of_zero), of_zero, exact)
        expected = np.where(np.isinf(exact.astype(np.float32)), exact * np.inf, exact)
    assert_close(out, expected, ulps * ULP, absolute)


def test_bounded_functions_reach_their_limits_and_never_pass_them(device):
    x = np.concatenate([np.linspace(2, 12, 20001), [1e3, 3e38, np.inf]]).astype(np.float32)
    for function in (tanh, erf):
        for sign in (1, -1):
            out = poisoned(len(x))
            apply(sign * x, out, function=function, device=device)
            assert (abs(out) <= 1).all()
            assert_equal(out[-4:], [sign] * 4)


@kw.func
def of_other_types(i, h):
    return kw.exp(i), kw.sqrt(i), kw.tanh(h), kw.log(h), h**0.5, 2.0**i, kw.exp(1) * i


def test_integers_short_floats_and_weak_scalars_give_float32(device):
    inputs = np.arange(40, dtype=np.uint8), np.linspace(0.1, 9, 40).astype(np.float16)
    i, h = map(wide, inputs)
    results = elementwise(device, of_other_types, inputs, [kw.float32] * 7)
    expected = [np.exp(i), np.sqrt(i), np.tanh(h), np.log(h), h**0.5, 2.0**i, math.e * i]
    assert_close(results, expected, 2e-6, 0)

"""Dividing int64 tiles, whose vectors may hold small numbers, large ones or both."""

import numpy as np
import pytest

import kernwright as kw

from .harness import assert_equal, elementwise


@kw.func
def divide(a, b):
    return a // b, a % b


@pytest.mark.parametrize("limit", [9, 2**30, 2**30 + 2**26, 2**31, 2**62])
def test_quotients_and_remainders_are_exact(device, limit):
    a, b = np.random.default_rng(0).integers(-limit, limit, (2, 999))
    b[::3] //= limit // 4
    a[:64], b[:64] = -limit, -1
    with np.errstate(divide="ignore"):
        assert_equal(elementwise(device, divide, (a, b), [kw.int64] * 2), np.divmod(a, b))

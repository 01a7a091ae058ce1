"""Scalars, constants, optional tensors, tuples and helpers."""

import numpy as np

import kernwright as kw

from .harness import assert_equal, poisoned, whole, wrap


def test_run_time_integers_are_pythons_in_64_bits(device):
    @kw.kernel
    def compute(out: kw.Tensor, a: int, b: int):
        results = (a + b, a - b, a * b, a // b, a % b, a & b, a | b, a ^ b, ~a, -a, a**2, a >> 2)
        more = (a << 3, min(a, b), max(a, b, 3), abs(a), kw.maximum(a, b), a < b, bool(b), 7 // b)
        for i, result in enumerate(results + more):
            out[i] = result

    for a, b in [(7, 2), (-7, 2), (7, -2), (5, 0), (2**40 + 1, 2**30 + 3), (-(2**63), -1)]:
        out = poisoned(20, kw.int64)
        compute(out, a, b, device=device)
        expected = [a + b, a - b, a * b, b and a // b, b and a % b, a & b, a | b, a ^ b, ~a, -a]
        expected += [a**2, a >> 2, a << 3, min(a, b), max(a, b, 3), abs(a), max(a, b), a < b]
        assert_equal(out, [wrap(v, kw.int64) for v in [*expected, b != 0, b and 7 // b]], f"{a, b}")


def test_run_time_floats_are_float32(device):
    @kw.kernel
    def compute(out: kw.Tensor, x: float, n: int):
        results = (int(x + 16777216) - 16777216, 1.0 / n, x // n, 2.5 % n, n / 4, int(x), float(n))
        for i, result in enumerate((*results, min(x, n), abs(x), kw.floor(x), kw.sqrt(n * n))):
            out[i] = result

    out = poisoned(11)
    compute(out, 2.75, 2, device=device)
    assert_equal(out, [2, 0.5, 1, 0.5, 0.5, 2, 2, 2, 2.75, 2, 2])
    compute(out, -2.75, 0, device=device)
    assert_equal(out, [-3, np.inf, 0, 0, 0, -2, 0, -2.75, 2.75, -3, 0])


def test_a_loaded_element_is_typed_until_it_is_made_weak(device):
    @kw.kernel
    def double(x: kw.Tensor, out: kw.Tensor):
        out[0], out[1], out[2] = x[0] * 2, int(x[0]) * 2, float(x[0]) / 8
        out[3], out[4], out[5] = len(x), x.size * x.ndim, max(x[0], x[1])

    out = poisoned(6)
    double(np.array([100, -3, 0], np.int8), out, device=device)
    assert_equal(out, [-56, 200, 12.5, 3, 3, 100])


def test_a_tensor_may_be_none(device):
    @kw.kernel
    def add_bias(x: kw.Tensor, bias: kw.Tensor, out: kw.Tensor):
        if out is None:
            return
        for m in kw.grid(x.shape[0], 16):
            out[m] = x[m] + (bias[m] if bias is not None else 1)

    x, bias, out = whole(21), whole(21, seed=1), poisoned(21)
    add_bias(x, bias, out, device=device)
    assert_equal(out, x + bias)
    add_bias(x, None, out, device=device)
    add_bias(x, bias, None, device=device)
    assert_equal(out, x + 1)


def test_a_tuple_of_tensors(device):
    @kw.kernel
    def concatenate(parts: kw.Tensor, out: kw.Tensor):
        sizes = [part.shape[0] for part in parts]
        offset = 0
        for number, part in enumerate(parts):
            for m in kw.grid(sizes[number], 8):
                out[m + offset] = part[m] + len(parts)
            offset += sizes[number]

    parts = (whole(11), whole(0), whole(20, kw.int8, seed=1))
    for count in (1, 3):
        expected = np.concatenate(parts[:count]) + count
        out = poisoned(len(expected))
        concatenate(parts[:count], out, device=device)
        assert_equal(out, expected)


@kw.func
def relu(v):
    return kw.maximum(v, 0)


@kw.func
def clamp(v, *, limit=4):
    if limit is None:
        return v
    return kw.minimum(relu(v), limit)


@kw.func
def row_total(x, m):
    total = kw.zeros((m,))
    for k in kw.tiles(x.shape[1], 8):
        total += kw.sum(x[m, k], axis=1)
    return total, x.shape[1]


def test_helpers_inline_and_serve_as_epilogues(device):
    bonus = 3

    @kw.kernel
    def totals(x: kw.Tensor, out: kw.Tensor, EPILOGUE: kw.Const[object] = None):
        for m in kw.grid(x.shape[0], 4):
            total, count = row_total(x, m)
            if EPILOGUE is not None:
                total = EPILOGUE(total)
            out[m] = clamp(total, limit=None) + count + bonus

    x, out = whole((9, 21)), poisoned(9)
    total = x.sum(1)
    for epilogue, expected in [(None, total), (relu, total.clip(0)), (clamp, total.clip(0, 4))]:
        totals(x, out, EPILOGUE=epilogue, device=device)
        assert_equal(out, expected + 24)


def test_constants_that_compare_equal_are_still_told_apart(device):
    @kw.kernel
    def scale(x: kw.Tensor, out: kw.Tensor, FACTOR: kw.Const[object]):
        out[:] = x[:] * FACTOR

    x, out = np.array([100, 3], np.int8), poisoned(2)
    scale(x, out, FACTOR=2, device=device)
    assert_equal(out, [-56, 6])
    scale(x, out, FACTOR=2.0, device=device)
    assert_equal(out, [200, 6])

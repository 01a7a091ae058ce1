"""Operators and promotion, against Python's integers and NumPy's float64."""

import operator

import numpy as np
import pytest

import kernwright as kw

from .harness import (
    FLOATS,
    INTEGERS,
    all_pairs,
    assert_close,
    assert_equal,
    edge_values,
    elementwise,
    normal,
    poisoned,
    whole,
    wide,
    wrap,
)

COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


def power(base, exponent):
    if exponent < 0:
        return base ** (exponent % 2) if abs(base) == 1 else 0
    return pow(base, exponent, 2**64)


@kw.func
def integer_operations(a, b):
    return (
        *(a + b, a - b, a * b, a // b, a % b, a**b, a & b, a | b, a ^ b, a << b, a >> b),
        *(kw.maximum(a, b), kw.minimum(a, b), -a, ~a, kw.abs(a), kw.floor(a), kw.round(a)),
    )


INTEGER_REFERENCES = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else 0,
    "**": power,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda a, b: a << (b if 0 <= b < 64 else 64),
    ">>": lambda a, b: a >> (b if 0 <= b < 64 else 64),
    "maximum": max,
    "minimum": min,
    "negative": lambda a, b: -a,
    "~": lambda a, b: ~a,
    "abs": lambda a, b: abs(a),
    "floor": lambda a, b: a,
    "round": lambda a, b: a,
}


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_wrap_floor_and_give_zero_for_a_zero_divisor(device, dtype):
    a, b = all_pairs(edge_values(dtype), edge_values(dtype))
    results = elementwise(device, integer_operations, (a, b), [dtype] * len(INTEGER_REFERENCES))
    for result, (name, reference) in zip(results, INTEGER_REFERENCES.items(), strict=True):
        expected = [wrap(value, dtype) for value in map(reference, a.tolist(), b.tolist())]
        assert_equal(result, expected, name)


@kw.func
def constant_divisions(a):
    return a // 4, a % 4, a // 7, a % 7, a // -3, a % -3, a // -1, a**2, a**0, a >> 3, 100 // a


@pytest.mark.parametrize("dtype", [kw.int8, kw.int32, kw.int64], ids=str)
def test_constant_operands_follow_the_same_rules(device, dtype):
    a = edge_values(dtype)
    results = elementwise(device, constant_divisions, (a,), [dtype] * 11)
    expected = [
        [*divmod(v, 4), *divmod(v, 7), *divmod(v, -3), -v, v * v, 1, v >> 3, v and 100 // v]
        for v in a.tolist()
    ]
    assert_equal(np.transpose(results), [[wrap(v, dtype) for v in row] for row in expected])


@kw.func
def float_operations(a, b):
    return (
        *(a + b, a - b, a * b, a / b, a // b, a % b, a**b, kw.maximum(a, b), kw.minimum(a, b)),
        *(-a, kw.abs(a), kw.floor(a), kw.round(a), a**2, a**-1, kw.where(a < b, a, b), a * 0),
    )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_floats_compute_in_float32_and_keep_nan_and_infinities(device, dtype):
    inputs = all_pairs(edge_values(dtype), edge_values(dtype))
    a, b = map(wide, inputs)
    with np.errstate(all="ignore"):
        expected = {
            **{"+": a + b, "-": a - b, "*": a * b, "/": a / b},
            **{"//": np.where(b == 0, 0, a // b), "%": np.where(b == 0, 0, a % b), "**": a**b},
            **{"maximum": np.maximum(a, b), "minimum": np.minimum(a, b), "negative": -a},
            **{"abs": abs(a), "floor": np.floor(a), "round": np.rint(a), "square": a * a},
            **{"reciprocal": 1 / a, "where": np.where(a < b, a, b), "times 0": a * 0},
        }
        expected = {name: value.astype(np.float32) for name, value in expected.items()}
    results = elementwise(device, float_operations, inputs, [kw.float32] * len(expected))
    for result, (name, value) in zip(results, expected.items(), strict=True):
        assert_close(result, value, 2e-5 if name == "**" else 3e-7, 2e-38, name)


@kw.func
def comparisons(a, b):
    return a < b, a <= b, a > b, a >= b, a == b, a != b, kw.isnan(a)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (kw.float32, kw.float32),
        (kw.float16, kw.bfloat16),
        (kw.int8, kw.uint8),
        (kw.int32, kw.uint32),
        (kw.uint32, kw.uint32),
        (kw.int64, kw.int64),
        (kw.bool, kw.bool),
    ],
    ids=str,
)
def test_comparisons_are_exact(device, left, right):
    a, b = all_pairs(edge_values(left), edge_values(right))
    results = elementwise(device, comparisons, (a, b), [kw.bool] * 7)
    expected = [compare(wide(a), wide(b)) for compare in COMPARISONS]
    assert_equal(results, [*expected, np.isnan(wide(a))])


@kw.func
def logic(a, b):
    return a + b, a * b, a & b, a | b, a ^ b, ~a, kw.maximum(a, b), kw.minimum(a, b), a + 1, a / 2


def test_bools_add_as_or_and_multiply_as_and(device):
    a, b = all_pairs([False, True], [False, True])
    results = elementwise(device, logic, (a, b), [kw.bool] * 8 + [kw.int32, kw.float32])
    assert_equal(results, [a | b, a & b, a & b, a | b, a ^ b, ~a, a | b, a & b, a + 1, a / 2])


@kw.func
def mixed_types(b, i8, u8, i32, u32, i64, f16, bf16):
    return (
        *(b + i8, b * u8, i8 + u8, i8 * i32, u8 + u32, i8 - u32, i32 + u32, u32 * i64),
        *(i64 + f16, f16 * bf16, u8 / 4, i8 * 0.5, kw.where(b, i8, u8), kw.where(b, u8, 1)),
    )


def test_promotion(device):
    dtypes = (kw.bool, *INTEGERS, kw.float16, kw.bfloat16)
    inputs = [whole(100, dtype, seed) for seed, dtype in enumerate(dtypes)]
    b, i8, u8, i32, u32, i64, f16, bf16 = map(wide, inputs)
    expected = [
        *[(b + i8, kw.int8), (b * u8, kw.uint8), (i8 + u8, kw.int32), (i8 * i32, kw.int32)],
        *[(u8 + u32, kw.uint32), (i8 - u32, kw.int64), (i32 + u32, kw.int64)],
        *[(u32 * i64, kw.int64), (i64 + f16, kw.float32), (f16 * bf16, kw.float32)],
        *[(u8 / 4, kw.float32), (i8 / 2, kw.float32)],
        *[(np.where(b, i8, u8), kw.int32), (np.where(b, u8, 1), kw.uint8)],
    ]
    values, types = zip(*expected, strict=True)
    assert_equal(elementwise(device, mixed_types, inputs, types), values)


@pytest.mark.parametrize("dtype", [kw.int8, kw.uint8, kw.uint32], ids=str)
def test_a_weak_integer_wraps_to_the_tile_but_compares_exactly(device, dtype):
    @kw.kernel
    def weak(x: kw.Tensor, out: kw.Tensor, n: int):
        for m in kw.grid(x.shape[0], 8):
            out[0, m] = x[m] + n
            out[1, m] = x[m] * 300
            out[2, m] = x[m] < n
            out[3, m] = x[m] > -1
            out[4, m] = x[m] == 256

    x = edge_values(dtype)
    for n in (5, -200, 2**32 + 1):
        out = poisoned((5, len(x)), kw.int64)
        weak(x, out, n, device=device)
        v = wide(x)
        assert_equal(out, [wrap(v + n, dtype), wrap(v * 300, dtype), v < n, v > -1, v == 256])


@pytest.mark.parametrize("dtype", [kw.float16, kw.bfloat16], ids=str)
def test_short_floats_round_only_at_astype_and_stores(device, dtype):
    @kw.kernel
    def rounding(x: kw.Tensor, unrounded: kw.Tensor, cast: kw.Tensor, stored: kw.Tensor):
        for m in kw.grid(x.shape[0], 32):
            unrounded[m] = x[m] * 1048576 * 3
            cast[m] = (x[m] * 3).astype(x.dtype)
            stored[m] = x[m] * 3

    x = normal(101, dtype)
    unrounded, cast, stored = poisoned(101), poisoned(101), poisoned(101, dtype)
    rounding(x, unrounded, cast, stored, device=device)
    assert_equal(unrounded, wide(x) * 1048576 * 3)
    assert_equal(cast, (wide(x) * 3).astype(dtype))
    assert_equal(stored, cast)
    assert (cast != wide(x) * 3).any()

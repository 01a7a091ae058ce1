"""Operations on random bits and on constants, against the interpreter's NumPy."""

import itertools

import numpy as np
import pytest

import kernwright as kw
from kernwright import dtypes
from kernwright.backends.interpreter import arithmetic
from kernwright.backends.interpreter.conversion import convert

from .shaders import apply, evaluate, number, random_bits

pytestmark = pytest.mark.webgpu
BINARY = {
    **{"add": "+", "sub": "-", "mul": "*", "floordiv": "//", "mod": "%", "pow": "**"},
    **{"and": "&", "or": "|", "xor": "^", "shl": "<<", "shr": ">>"},
    **{"min": "minimum", "max": "maximum"},
}
UNARY = {"neg": "-", "not": "~", "abs": "abs"}
COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
SPECIAL = [0.0, -0.0, 1.0, -2.5, 3.4028234663852886e38, np.inf, -np.inf, np.nan]


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def normal_floats(count, seed):
    """An adapter may flush subnormals."""
    x = random_bits(kw.float32, count, seed)
    return np.where(abs(x) < 2.0**-100, 0, x)


def edges(dtype):
    if dtype == kw.bool:
        return np.array([False, True])
    if dtypes.is_float(dtype):
        return np.array(SPECIAL, np.float32).astype(dtype)
    limits = np.iinfo(dtype)
    return np.array([0, 1, 2, 3, 7, 32, 64, -1, limits.min, limits.max]).astype(dtype)


def pairs(dtype, count=20_000):
    left, right = np.array(list(itertools.product(edges(dtype), repeat=2)), dtype).T
    make = normal_floats if dtype == kw.float32 else lambda *rest: random_bits(dtype, *rest)
    return np.append(left, make(count, 1)), np.append(right, make(count, 2))


def assert_same(actual, expected, note=""):
    if dtypes.is_float(actual.dtype):
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected, err_msg=note)


@pytest.mark.parametrize("dtype", dtypes.INTEGERS, ids=str)
def test_integer_operations(dtype):
    def build(a, b):
        return [*(apply(op, a, b) for op in BINARY), *(apply(op, a) for op in UNARY)]

    a, b = pairs(dtype)
    expected = [arithmetic.binary(name, a, b) for name in BINARY.values()]
    expected += [arithmetic.unary(name, a) for name in UNARY.values()]
    for op, got, wanted in zip(BINARY | UNARY, evaluate(build, a, b), expected, strict=True):
        assert_same(got, wanted, op)


@pytest.mark.parametrize("dtype", [*dtypes.INTEGERS, kw.bool, kw.float32], ids=str)
def test_comparisons(dtype):
    a, b = pairs(dtype)
    results = evaluate(lambda x, y: [apply(op, x, y, dtype=kw.bool) for op in COMPARISONS], a, b)
    assert_same(results, [arithmetic.binary(name, a, b) for name in COMPARISONS.values()])


@pytest.mark.parametrize(
    "dtype",
    [
        kw.int32,
        *(pytest.param(x, marks=pytest.mark.slow) for x in dtypes.INTEGERS if x != kw.int32),
    ],
    ids=str,
)
def test_constant_operands_even_where_wgsl_would_refuse_them(dtype):
    x, constants = edges(dtype), edges(dtype).tolist()
    for op, name in BINARY.items():

        def build(a, op=op):
            lefts = (a, number(constants[-2], dtype), number(constants[-1], dtype))
            return [apply(op, left, number(c, dtype)) for left in lefts for c in constants]

        lefts = (x, np.full_like(x, x[-2]), np.full_like(x, x[-1]))
        expected = [arithmetic.binary(name, left, np.array(c)) for left in lefts for c in x]
        assert_same(evaluate(build, x), expected, op)


@pytest.mark.parametrize("op", ["add", "mul", "div", "min", "max"])
def test_float_constants_may_overflow_and_be_infinite_or_nan(op):
    x, name = edges(kw.float32), BINARY.get(op, "/")
    if op == "div":
        x[4] = 2.0**126  # WGSL promises nothing for a larger divisor.

    def build(a):
        constants = [number(value, kw.float32) for value in x.tolist()]
        return [apply(op, left, right) for left in (a, constants[4]) for right in constants]

    lefts = (x, np.full_like(x, x[4]))
    expected = [arithmetic.binary(name, left, np.array(c)) for left in lefts for c in x]
    np.testing.assert_allclose(evaluate(build, x), expected, 3e-7, 2e-38)


def test_float_remainders_are_exact_for_any_quotient():
    a, b = pairs(kw.float32)
    remainder, quotient = evaluate(
        lambda x, y: [apply(op, x, y) for op in ("mod", "floordiv")], a, b
    )
    assert_same(remainder, arithmetic.binary("%", a, b))
    np.testing.assert_allclose(quotient, arithmetic.binary("//", a, b), 4e-7)


def test_powers_stay_accurate_up_to_overflow():
    random = np.random.default_rng(0)
    base = np.append(random.uniform(0.5, 2, 20_000), abs(normal_floats(20_000, 3)))
    exponent = random.uniform(-130, 130, len(base)) / np.log2(base)
    a, b = pairs(kw.float32)
    a, b = np.append(a, base).astype(np.float32), np.append(b, exponent).astype(np.float32)
    (result,) = evaluate(lambda x, y: [apply("pow", x, y)], a, b)
    np.testing.assert_allclose(result, arithmetic.binary("**", a, b), 8 * 2.0**-23, 2.0**-125)


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "erf", "sin", "cos"])
def test_maths_functions_on_any_bits(name):
    random = np.random.default_rng(0)
    near = [random.uniform(-limit, limit, 30_000) for limit in (1, 5, 90)]
    x = np.concatenate([SPECIAL, random_bits(kw.float32, 60_000), *near]).astype(np.float32)
    (result,) = evaluate(lambda a: [apply(name, a)], x)
    absolute = 2.0**-26 if name in ("sin", "cos") else 2.0**-125
    np.testing.assert_allclose(result, arithmetic.unary(name, x), 4 * 2.0**-23, absolute)


@pytest.mark.parametrize("wanted", dtypes.ALL, ids=str)
def test_casts_of_values_and_of_constants(wanted):
    for source in dtypes.ALL:
        constants = edges(source)
        x = np.append(constants, random_bits(source, 5000))
        if source in (kw.float32, kw.bfloat16):
            x = np.where(abs(x) < 2.0**-126, np.zeros_like(x), x)

        def build(a, constants=constants):
            operands = [a, *(number(c, a.dtype) for c in constants.tolist())]
            return [apply("cast", operand, dtype=wanted) for operand in operands]

        results = evaluate(build, x)
        assert_same(results[0], convert(x, wanted), str(source))
        assert_same(results[1:, 0], convert(constants, wanted), f"{source} constants")

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import kernwright as kw
from kernwright.ops.library.matmul import references
from kernwright.ops.library.matmul.matmul import MATMUL

FLOATS = [kw.float32, kw.float16, kw.bfloat16]
LAYOUTS = {
    "plain": lambda x: x,
    "transposed": lambda x: np.ascontiguousarray(x.mT).mT if x.ndim > 1 else x,
    "fortran": lambda x: np.asfortranarray(x).reshape(x.shape),
    "reversed": lambda x: np.flip(np.flip(x).copy()) if x.ndim else x,
    "every other": lambda x: np.stack([x, x], -1)[..., 0],
}


def integers(shape, dtype, seed=0):
    return np.asarray(np.random.default_rng(seed).integers(-3, 4, shape)).astype(dtype)


def assert_exact(out, a, b):
    expected = np.asarray(a.astype(float) @ b.astype(float)).astype(out.dtype)
    assert_array_equal(out.astype(float), expected.astype(float), strict=True)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((7,), (7,)),
        ((7,), (7, 5)),
        ((3, 7), (7,)),
        ((7,), (2, 7, 5)),
        ((2, 3, 7), (7,)),
        ((2, 3, 4, 7), (7, 5)),
        ((2, 3, 4, 7), (1, 3, 7, 5)),
        ((2, 3, 4, 7), (2, 1, 7, 5)),
        ((2, 1, 4, 7), (3, 7, 5)),
        ((3, 4, 7), (2, 1, 7, 5)),
        ((4, 7), (1, 1, 7, 5)),
        ((4, 7), (2, 3, 7, 5)),
        ((1, 4, 7), (3, 1, 1, 7, 5)),
        ((2, 1, 2, 1, 2, 1, 3, 7), (2, 1, 2, 1, 2, 7, 2)),
        ((0, 7), (7, 5)),
        ((4, 0), (0, 5)),
        ((0,), (0,)),
        ((4, 7), (7, 0)),
        ((0, 4, 7), (7, 5)),
        ((2, 4, 0), (0, 5)),
        ((1, 4, 7), (0, 7, 5)),
    ],
)
def test_numpys_shapes(left, right):
    a, b = integers(left, kw.float32), integers(right, kw.float32, 1)
    assert_exact(kw.ops.matmul(a, b), a, b)


sizes = st.sampled_from([1, 2, 3, 8, 17, 48, 64, 131])
layouts = st.sampled_from(list(LAYOUTS.values()))


@given(
    st.sampled_from([(), (3,)]),
    sizes,
    sizes,
    sizes,
    st.sampled_from(FLOATS),
    layouts,
    layouts,
    layouts,
)
def test_any_strides(batch, m, k, n, dtype, first, second, third):
    a, b = first(integers((*batch, m, k), dtype)), second(integers((k, n), dtype, 1))
    out = third(np.full((*batch, m, n), np.nan, dtype))
    assert kw.ops.matmul(a, b, out=out) is out
    assert_exact(out, a, b)


@pytest.mark.parametrize("count", [3, pytest.param(25, marks=pytest.mark.slow)])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((301, 700), (700, 259)),
        ((5, 3001), (3001, 70)),
        ((77, 4099), (4099,)),
        ((70001,), (70001,)),
    ],
)
def test_the_configs_of_the_space_are_right(left, right, dtype, count, gpu):
    a, b = integers(left, dtype), integers(right, dtype, 1)
    configs = list(MATMUL.space(a, b))
    for config in [
        MATMUL.default(a, b),
        *random.Random(0).choices(configs, k=(count + 5) // 8 if gpu else count),
    ]:
        out = np.full(MATMUL.outputs(a, b)[0].shape, np.nan, dtype)
        MATMUL.launch(a, b, out=out, **config)
        assert_exact(out, a, b)


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 8, 9, 48, 49])
def test_few_rows_times_transposed_weights(rows):
    a, b = integers((rows, 777), kw.float16), integers((131, 777), kw.float16, 1).T
    assert_exact(kw.ops.matmul(a, b), a, b)


def test_the_output_may_be_an_operand():
    a, b = integers((70, 70), kw.float32), integers((70, 70), kw.float32, 1)
    before = a.copy()
    assert_exact(kw.ops.matmul(a, b, out=a), before, b)


def test_non_finite_values_stay_in_their_row_and_column():
    a, b = np.ones((13, 40), np.float32), np.ones((40, 70), np.float32)
    a[12, 39], b[0, 69] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        assert_exact(kw.ops.matmul(a, b), a, b)


@pytest.mark.parametrize("varied", range(3))
def test_a_changing_size_takes_few_compilations(varied, home, gpu):
    before = kw.stats().compilations
    for length in (*range(1, 70), *range(70, 1001, 31 if gpu else 1)):
        m, k, n = (length if axis == varied else 96 for axis in range(3))
        assert (kw.ops.matmul(np.ones((m, k), "f4"), np.ones((k, n), "f4")) == k).all()
    assert kw.stats().compilations - before <= (16 if gpu else 10)


@pytest.mark.parametrize(
    ("left", "right", "message"),
    [((), (3,), "scalar"), ((2, 3), (4, 5), "3 and 4"), ((2, 1, 3), (5, 3, 1), "2 and 5")],
)
def test_shapes_that_do_not_fit(left, right, message):
    with pytest.raises(kw.Error, match=message):
        kw.ops.matmul(np.zeros(left, "f4"), np.zeros(right, "f4"))


@pytest.mark.parametrize(
    "shapes", [((2, 1, 9, 50), (3, 50, 7)), ((500,), (500,)), ((9, 50), (50,))]
)
def test_the_reference_is_the_same_in_blocks(shapes, monkeypatch):
    monkeypatch.setattr(references, "_BLOCK", 64)
    a, b = (integers(shape, kw.float16, seed) for seed, shape in enumerate(shapes))
    assert_exact(MATMUL.reference(a, b)[0], a, b)


def test_the_bound_admits_a_plain_float32_sum_but_not_16_bit_operands():
    def errors(a, b, result):
        return np.abs(result - MATMUL.reference(a, b)[0]) / MATMUL.bound(a, b)[0]

    tenths = np.full(4096, 0.1, np.float32)
    assert errors(tenths, tenths, np.cumsum(tenths * tenths)[-1]) < 1
    a, b = np.random.default_rng(0).standard_normal((2, 256, 256), np.float32)
    assert errors(a, b, a @ b).max() < 1
    assert errors(a, b, a.astype("f2").astype("f4") @ b).max() > 1

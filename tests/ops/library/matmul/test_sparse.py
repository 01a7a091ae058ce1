import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import kernwright as kw
from kernwright.ops.library.matmul.sparse import COMPRESS, SPARSE_MATMUL, dense_weight

from ..harness import FLOATS, LAYOUTS, SIZES, check, check_space, laid_out, random_array

DTYPES, LAYOUT = st.sampled_from([*FLOATS, kw.int8]), st.sampled_from(LAYOUTS)


@pytest.mark.parametrize("device", [None, "interpreter"])
def test_the_format(device):
    weight = np.float32([1, -5, 3, 2, 7, 7, 7, 7, 0, 0, 0, -1])[:, None]
    values, positions = kw.ops.compress_2_4(weight, device=device)
    assert values.ravel().tolist() == [-5, 3, 7, 7, 0, -1]
    assert positions.ravel().tolist() == [0b01_00_10_01, 0b11_00]
    pruned = kw.ops.sparse_matmul_2_4(np.eye(12, dtype="f4"), values, positions, device=device)
    assert pruned.ravel().tolist() == [0, -5, 3, 0, 7, 7, 0, 0, 0, 0, 0, -1]


@settings(max_examples=6)
@given(SIZES, SIZES, DTYPES, LAYOUT, st.booleans())
def test_compressing(groups, n, dtype, layout, non_finite):
    check(COMPRESS.name, [laid_out(random_array((4 * groups, n), dtype, 0, non_finite), layout)])


def test_a_weight_that_is_sparse_already_loses_nothing():
    kept = np.random.default_rng(0).permuted(np.tile([0, 0, 1, 1], (19, 5, 1)), axis=2)
    weight = random_array((20, 19), kw.int8) * kept.reshape(19, 20).T.astype(kw.int8)
    a, compressed = random_array((3, 20), kw.uint8), kw.ops.compress_2_4(weight)
    assert_array_equal(dense_weight(*compressed), weight)
    assert_array_equal(kw.ops.sparse_matmul_2_4(a, *compressed), a.astype(int) @ weight)


def operands(rows, groups, n, dtype):
    """The positions are any bytes, so many pairs do not rise."""
    a, values = random_array((*rows, 4 * groups), dtype), random_array((2 * groups, n), dtype, 1)
    bias = random_array((n,), kw.int32 if dtype == kw.int8 else dtype)
    return [a, values, random_array((-(-groups // 2), n), kw.uint8, 2), bias]


@settings(max_examples=12)
@given(st.lists(SIZES, max_size=2), SIZES, SIZES, DTYPES, st.data())
def test_any_shapes_and_strides(rows, groups, n, dtype, data):
    inputs = [laid_out(x, data.draw(LAYOUT)) for x in operands(rows, groups, n, dtype)]
    check(SPARSE_MATMUL.name, inputs)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", [kw.float16, kw.int8], ids=str)
@pytest.mark.parametrize("device", [None, "interpreter"])
def test_split_sums(dtype, device):
    check(SPARSE_MATMUL.name, operands((2,), 53, 70, dtype), device=device, SPLIT_K=3, DEPTH=12)


@pytest.mark.parametrize(
    ("dtype", "splits"), [(kw.float16, 1), (kw.float32, 3), (kw.int8, 2)], ids=str
)
@pytest.mark.parametrize("device", [None, "interpreter"])
def test_one_row(dtype, splits, device, gpu):
    config = {} if gpu else {"SPLIT_K": splits}
    for groups in (13, 14):
        inputs = operands((), groups, 37, dtype)
        check(SPARSE_MATMUL.name, inputs, device=device, **config)
    if dtype != kw.int8:
        inputs[0][5] = np.inf
        (out,) = check(SPARSE_MATMUL.name, inputs, device=device, **config)
        assert np.isnan(out).any()
        assert np.isinf(out).any()


@pytest.mark.slow
@pytest.mark.parametrize("rows", [1, 150])
def test_the_space(rows):
    check_space(SPARSE_MATMUL.name, operands((rows,), 275, 70, kw.float32))


A, VALUES, POSITIONS, BIAS = operands((2,), 3, 5, kw.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kw.ops.compress_2_4(A), "multiple of 4"),
        (lambda: kw.ops.compress_2_4(A.T.astype("i4")), "not int32"),
        (lambda: kw.ops.sparse_matmul_2_4(A[:, :6], VALUES, POSITIONS), "6 and 12"),
        (lambda: kw.ops.sparse_matmul_2_4(A, VALUES, POSITIONS[:1]), r"ceil\(K / 8\)"),
        (lambda: kw.ops.sparse_matmul_2_4(A, VALUES, POSITIONS.view("i1")), "must be uint8"),
        (lambda: kw.ops.sparse_matmul_2_4(A, VALUES.astype("i1"), POSITIONS), "int8 or uint8"),
        (lambda: kw.ops.sparse_matmul_2_4(A, VALUES, POSITIONS, BIAS[:2]), "does not broadcast"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(kw.Error, match=message):
        call()

import dataclasses

import numpy as np
import pytest

from kernwright import dtypes
from kernwright.bench import exact
from kernwright.bench.exact import check_exactly, exact_problem
from kernwright.ops.judges import judge_config, judge_for

every_float = pytest.mark.parametrize("dtype", dtypes.FLOATS, ids=str)


def check_with(problem, launch):
    op = dataclasses.replace(problem.call.op, launch=launch)
    call = dataclasses.replace(problem.call, op=op)
    return check_exactly(dataclasses.replace(problem, call=call), {})


def gives(value):
    def launch(a, b, *, out):
        with np.errstate(over="ignore"):
            out[...] = np.asarray(value, np.float32).astype(out.dtype)

    return launch


def terms_of(problem):
    a, b = (x.astype(np.int32) for x in problem.call.inputs)
    return a * b


@every_float
@pytest.mark.parametrize("length", [4096, 1 << 24])
def test_a_dropped_term_a_dropped_tail_and_zeros_are_caught(product_call, dtype, length):
    problem = exact_problem(product_call((length,), (length,), dtype, filled=False))
    terms = terms_of(problem)
    total = int(terms.sum())

    assert check_exactly(problem, {}) is None
    assert check_with(problem, gives(total)) is None
    assert "gave 0 for" in check_with(problem, gives(0))
    for value in np.flatnonzero(np.bincount(terms - terms.min())) + terms.min():
        assert check_with(problem, gives(total - value)), f"a dropped term of {value}"
    # Every tail at once: the sums that stop early, as the output's dtype would hold them.
    early = np.cumsum(terms, dtype=np.int32)[:-1]
    near = early[np.abs(early) < 1 << 16]
    with np.errstate(over="ignore"):
        assert not np.any(near.astype(np.float32).astype(dtype) == problem.expected)
    for tail in (1, 15, length // 2, length - 1):
        assert check_with(problem, gives(early[-tail])), f"a dropped tail of {tail}"
    # No order of summing leaves the integers that float32 holds.
    assert max(terms[terms > 0].sum(), -terms[terms < 0].sum()) <= 1 << 24


def test_it_catches_what_the_rounding_bound_lets_through(product_call):
    def drop_one_term(a, b, *, out):
        out[...] = a[1:] @ b[1:]

    call = product_call((1 << 16,), (1 << 16,), launch=drop_one_term)
    assert judge_config(call, {}, judge_for(call)) is None
    assert "1 of 1 elements differ" in check_exactly(exact_problem(call), {})


@every_float
@pytest.mark.parametrize(
    "shapes",
    [
        ((5, 1), (1, 7)),
        ((5, 2), (2, 7)),
        ((33, 5), (5, 3)),
        ((40, 6), (6,)),
        ((7,), (3, 7, 40)),
        ((2, 1, 9, 4097), (3, 4097, 5)),
    ],
    ids=str,
)
def test_the_expected_output_is_the_whole_product(product_call, dtype, shapes):
    problem = exact_problem(product_call(*shapes, dtype))
    a, b = (x.astype(np.int64) for x in problem.call.inputs)
    assert (a.shape, b.shape) == shapes
    assert a.all() and b.all() and (a @ b).all()
    assert np.array_equal(problem.expected.astype(np.int64), a @ b)


@every_float
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_swapped_batches_rows_and_columns_show(product_call, dtype, axis):
    expected = exact_problem(product_call((6, 70, 64), (6, 64, 70), dtype)).expected
    slices = np.moveaxis(expected, axis, 0)
    assert len({part.tobytes() for part in slices}) == len(slices)


@pytest.mark.parametrize("lanes", [2, 8, 16, 64])
def test_a_dropped_lane_and_misaligned_operands_show(product_call, lanes):
    problem = exact_problem(product_call((8, 4096), (4096, 8), dtypes.bfloat16))
    a, b = (x.astype(np.int64) for x in problem.call.inputs)
    kept = np.arange(4096) % lanes != 0
    assert check_with(problem, gives(a[:, kept] @ b[kept]))
    assert check_with(problem, gives(a @ np.roll(b, lanes, axis=0)))


def test_a_launch_that_writes_nothing_does_not_inherit_the_last_answer(product_call):
    problem = exact_problem(product_call((3, 8), (8, 3)))
    assert check_exactly(problem, {}) is None
    assert "nan" in check_with(problem, lambda a, b, out: None)


def test_a_sum_too_long_for_one_climb_takes_several(product_call, monkeypatch):
    monkeypatch.setattr(exact, "_EXACT_IN_FLOAT32", 1024)
    for length in (1542, 1544, 5000, 5001):
        problem = exact_problem(product_call((length,), (length,), dtypes.bfloat16))
        running = np.cumsum(terms_of(problem))
        assert running[-1] == problem.expected
        assert running[-1] not in running[:-1]
        assert np.abs(running).max() <= 1024


def test_ops_and_shapes_with_no_sum_have_no_problem(product_call):
    assert exact_problem(product_call((3, 0), (0, 3))) is None
    assert exact_problem(product_call((0, 3), (3, 3))) is None
    assert exact_problem(product_call((3, 3), (3, 3), summed_axes=None)) is None

"""Transpose, Slice, SliceScatter, Concat and Gather against NumPy, bit for bit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import kernwright as kw
from kernwright import dtypes
from kernwright.runtime.kernel import Kernel

from ..harness import LAYOUTS, SIZES, check, check_space, laid_out, random_array

DTYPES = st.sampled_from([kw.float32, kw.bfloat16, kw.uint8, kw.int64])
DEVICES = st.sampled_from([None, None, "interpreter"])
BOUNDS = st.none() | st.integers(-70, 70)


def random_bits(shape, dtype, seed=0):
    """Among them are NaNs of every kind."""
    if dtype == kw.bool:
        return random_array(shape, dtype, seed)
    bits = np.random.default_rng(seed).integers(0, 256, (*shape, dtype.itemsize), np.uint8)
    return bits.view(dtype).reshape(shape)


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert actual.tobytes() == expected.tobytes()


@st.composite
def arrays(draw, shape=None, dtype=None, least_axes=0):
    shapes = st.lists(SIZES, min_size=least_axes, max_size=4).filter(lambda x: np.prod(x) < 50_000)
    shape = draw(shapes) if shape is None else shape
    x = random_bits(shape, dtype or draw(DTYPES), draw(st.integers(0, 99)))
    return laid_out(x, draw(st.sampled_from(["plain", *LAYOUTS])))


def output_like(data, expected):
    return laid_out(
        np.zeros(expected.shape, expected.dtype), data.draw(st.sampled_from(LAYOUTS[:4]))
    )


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_every_dtype_moves_bit_for_bit(dtype):
    x, rows = random_bits((131, 137), dtype), np.int32([5, 0, 130])
    assert_same_bits(kw.ops.transpose(x, 0, -1), x.T)
    assert_same_bits(kw.ops.cat([x, x[:, 3:]], 1), np.hstack([x, x[:, 3:]]))
    assert_same_bits(kw.ops.embedding(rows, x), x[rows])


@settings(max_examples=25)
@given(st.data(), arrays(), DEVICES)
def test_permute(data, x, device):
    order = data.draw(st.permutations(range(x.ndim)))
    out = output_like(data, x.transpose(order))
    assert_same_bits(kw.ops.permute(x, order, out, device), x.transpose(order))


@settings(max_examples=25)
@given(st.data(), arrays(least_axes=1), BOUNDS, BOUNDS, st.sampled_from([1, 2, 3, -1, -2]), DEVICES)
def test_slice(data, x, start, end, step, device):
    dim = data.draw(st.integers(-x.ndim, x.ndim - 1))
    expected = x[(slice(None),) * (dim % x.ndim) + (slice(start, end, step),)]
    assert_same_bits(kw.ops.slice(x, dim, start, end, step, device=device), expected)


@pytest.mark.parametrize(
    ("start", "end", "step", "expected"),
    [(-1, -(2**63), -2, [4, 2, 0]), (1, 2**63 - 1, 3, [1, 4]), (-9, -9, -1, [0]), (3, 1, 1, [])],
)
def test_slice_clamps_as_onnx_does(start, end, step, expected):
    inputs = [np.arange(5), *(np.int64([x]) for x in (start, end, 0, step))]
    assert kw.ops.run("ai.onnx.Slice", inputs)[0].tolist() == expected


def test_narrow():
    x = random_array((5, 7))
    assert_array_equal(kw.ops.narrow(x, 1, -3, 3), x[:, 4:])


def test_a_list_that_changes_after_a_call_changes_no_plan():
    x, order = random_array((3, 3, 3)), [1, 0, 2]
    kw.ops.permute(x, order)
    order.reverse()
    assert_array_equal(kw.ops.permute(x, [1, 0, 2]), x.transpose(1, 0, 2))


@settings(max_examples=20)
@given(st.data(), arrays(least_axes=1), BOUNDS, BOUNDS, st.sampled_from([1, 1, 2]), DEVICES)
def test_slice_scatter(data, x, start, end, step, device):
    dim = data.draw(st.integers(-x.ndim, x.ndim - 1))
    place, expected = (slice(None),) * (dim % x.ndim) + (slice(start, end, step),), x.copy()
    expected[place] = source = data.draw(arrays(x[place].shape, x.dtype))
    for base, out in ((x, output_like(data, x)), (x.copy(),) * 2):
        assert kw.ops.slice_scatter(base, source, dim, start, end, step, out, device) is out
        assert_same_bits(out, expected)


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("in_place", [False, True])
def test_slice_scatter_from_its_own_output(step, in_place):
    out = random_array((40, 9))
    x = out[:] if in_place else out + 1
    expected = x.copy()
    expected[5 : 5 + 10 * step : step] = out[:10]
    kw.ops.slice_scatter(x, out[:10], 0, 5, 5 + 10 * step, step, out)
    assert_array_equal(out, expected)


@settings(max_examples=20)
@given(st.data(), arrays(least_axes=1), st.lists(SIZES, max_size=4), DEVICES)
def test_cat(data, x, sizes, device):
    dim = data.draw(st.integers(0, x.ndim - 1))
    shapes = [(*x.shape[:dim], size, *x.shape[dim + 1 :]) for size in sizes]
    inputs = [x, *(data.draw(arrays(shape, x.dtype)) for shape in shapes)]
    expected = np.concatenate(inputs, dim)
    assert_same_bits(
        kw.ops.cat(inputs, dim - x.ndim, output_like(data, expected), device), expected
    )


@pytest.mark.cpu_only
def test_a_thousand_inputs_take_few_launches_and_compilations(monkeypatch):
    inputs = [random_array((3, number % 7), seed=number) for number in range(1158)]
    launches, call, before = [], Kernel.__call__, kw.stats().compilations
    monkeypatch.setattr(Kernel, "__call__", lambda *a, **k: launches.append(call(*a, **k)))
    assert_array_equal(kw.ops.cat(inputs, 1), np.hstack(inputs))
    assert 0 < len(launches) < 80
    assert kw.stats().compilations - before <= 4


@pytest.mark.slow
@pytest.mark.cpu_only
def test_long_and_short_inputs_in_any_order_take_few_compilations():
    lengths = np.random.default_rng(0).choice([5, 17_000], 96)
    inputs, before = [np.full(n, n, np.int32) for n in lengths], kw.stats().compilations
    assert_array_equal(kw.ops.cat(inputs), np.concatenate(inputs))
    assert kw.stats().compilations - before <= 4


@pytest.mark.parametrize("count", [2, 40])
def test_cat_into_the_array_that_its_inputs_come_from(count):
    x = random_array((count * 3, 11))
    parts = np.split(x, count)[::-1]
    expected = np.vstack(parts)
    assert_array_equal(kw.ops.cat(parts, out=x), expected)


@settings(max_examples=30)
@given(st.data(), arrays(least_axes=1), st.lists(SIZES, max_size=2), DEVICES)
def test_gather(data, x, shape, device):
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    size, dtype = x.shape[axis], data.draw(st.sampled_from([np.int32, np.int64]))
    shape = [min(n, 13) for n in shape] if size else [0]
    indices = np.asarray(np.random.default_rng(0).integers(-size, size or 1, shape, dtype))
    indices = laid_out(indices, data.draw(st.sampled_from(LAYOUTS)))
    layout = data.draw(st.sampled_from(LAYOUTS[:4]))
    (out,) = check("ai.onnx.Gather", [x, indices], {"axis": axis}, device, layout)
    assert_same_bits(out, np.asarray(np.take(x, indices, axis)))


@pytest.mark.parametrize("device", [None, "interpreter"])
@pytest.mark.parametrize("shape", [(7,), (7, 40), (7, 0)])
@pytest.mark.parametrize("index", [7, -8, 2**32, -(2**63)])
def test_an_index_out_of_range_is_named(index, shape, device):
    indices = np.zeros((3, 3000), np.int64)
    indices[2, 17] = index
    with pytest.raises(kw.Error, match=rf"the index {index} at \[2, 17\] is out of range"):
        kw.ops.run("ai.onnx.Gather", [np.zeros(shape, np.float32), indices], device=device)


def test_index_select_keeps_its_axis():
    x = random_array((3, 5))
    assert_array_equal(kw.ops.index_select(x, 1, np.array(2)), x[:, 2:3], strict=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shapes", "attributes"),
    [
        ("ai.onnx.Transpose", [(131, 523)], {}),
        ("ai.onnx.Concat", [(5, 3001), (5, 7001)], {"axis": 1}),
        ("kernwright.SliceScatter", [(5, 9001), (5, 500)], {"dim": 1, "end": 1000, "step": 2}),
    ],
)
def test_the_spaces(name, shapes, attributes):
    check_space(name, [random_array(shape) for shape in shapes], attributes)


def test_the_space_of_gather():
    check_space("ai.onnx.Gather", [random_array((9, 5003), kw.float16), np.int64([8, -1, 0, 3])])


X, AT = np.ones((2, 3), np.float32), np.int64([0, -1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kw.ops.permute(X, [0]), "perm must be a list of 2 integers"),
        (lambda: kw.ops.permute(X, [1, -1]), "names an axis twice"),
        (lambda: kw.ops.permute(X, [0, 1.0]), "must be an integer, not 1.0"),
        (lambda: kw.ops.transpose(X, 0, 2), "dim1 must be from -2 to 1, not 2"),
        (lambda: kw.ops.slice(X, step=0), "step cannot be 0"),
        (lambda: kw.ops.narrow(X, 1, 2, 2), "length must be from 0 to 1"),
        (lambda: kw.ops.run("ai.onnx.Slice", [X, [0], [1, 1]]), "ends must be a list of 1"),
        (lambda: kw.ops.run("ai.onnx.Slice", [X, [0], [1], [0], [0]]), "a step cannot be 0"),
        (lambda: kw.ops.run("ai.onnx.Slice", [X]), "'starts'"),
        (lambda: kw.ops.slice_scatter(X, X, 1, 0, 1, out=X), r"slice is \[2, 1\], but src is"),
        (lambda: kw.ops.slice_scatter(X, X, step=-1), "step must be from 1"),
        (lambda: kw.ops.cat([]), "at least one input"),
        (lambda: kw.ops.cat(X), "takes a list"),
        (lambda: kw.ops.cat([X, X.T]), r"input 0 is \[2, 3\] and input 1 is \[3, 2\]"),
        (lambda: kw.ops.cat([X[0], AT]), "one dtype"),
        (lambda: kw.ops.cat([X[0, 0, ...]]), "at least one axis"),
        (lambda: kw.ops.embedding(X, X), "indices must be int32 or int64, not float32"),
        (lambda: kw.ops.embedding(AT, X), r"index -1 at \[1\] is out of range"),
        (lambda: kw.ops.embedding(AT[:1].reshape((1,) * 8), X), "over 8 axes"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(kw.Error, match=message):
        call()

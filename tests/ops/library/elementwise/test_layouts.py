"""The shared kernel and its planner, through the ops with one, two and three operands."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import kernwright as kw
from kernwright.ops.library.elementwise import layout
from kernwright.runtime import aliasing

from ..harness import FLOATS, LAYOUTS, SIZES, check, check_space, laid_out, random_array


@st.composite
def operands(draw, dtypes, most_axes=4):
    """Arrays that broadcast together, each with strides of its own."""
    shape, arrays = draw(st.lists(SIZES, max_size=most_axes).filter(_is_small)), []
    for seed, dtype in enumerate(dtypes):
        own = [draw(st.sampled_from([n, n, 1])) for n in shape[draw(st.integers(0, len(shape))) :]]
        own = shape if seed == 0 else own
        order = draw(st.permutations(range(len(own))))
        x = random_array([own[axis] for axis in order], dtype, seed, non_finite=True)
        arrays.append(laid_out(x, draw(st.sampled_from(LAYOUTS))).transpose(np.argsort(order)))
    return draw(st.permutations(arrays)) if len(set(dtypes)) == 1 else arrays


def _is_small(shape):
    return np.prod(shape) < 50_000


@settings(max_examples=300)
@given(operands([kw.int32] * 3, most_axes=6), st.sampled_from(LAYOUTS[:4]))
def test_the_planned_views_pair_the_same_elements_and_never_copy(inputs, out_layout):
    out = laid_out(np.zeros(np.broadcast_shapes(*(x.shape for x in inputs)), np.int32), out_layout)
    if out.size:
        arrays = [out, *inputs]
        views = layout.plan([x.shape for x in arrays], [x.strides for x in arrays], 4096).views
        seen = [view(x) for view, x in zip(views, arrays, strict=True)] if views else arrays
        assert all(map(np.may_share_memory, seen, arrays))
        seen[0][...] = seen[1] * 2**16 + seen[2] * 2**8 + seen[3]
        assert_array_equal(out, inputs[0] * 2**16 + inputs[1] * 2**8 + inputs[2])


def test_axes_merge_as_far_as_broadcasting_lets_them():
    x, scale = np.zeros((2, 3, 5, 7)), np.zeros((3, 1, 1))
    views = layout.plan([x.shape, scale.shape], [x.strides, scale.strides], 4096).views
    assert [views[0](x).shape, views[1](scale).shape] == [(2, 3, 35), (1, 3, 1)]


@settings(max_examples=40)
@given(st.data(), st.sampled_from([*FLOATS, kw.int8, kw.int64]), st.sampled_from(LAYOUTS[:4]))
def test_sub_on_any_layouts(data, dtype, out_layout):
    a, b = data.draw(operands([dtype] * 2))
    (out,) = check("ai.onnx.Sub", [a, b], out_layout=out_layout, BLOCK=data.draw(SIZES) * 9 + 1)
    with np.errstate(invalid="ignore"):
        assert_array_equal(out.astype(float), np.asarray(a - b).astype(float))


@settings(max_examples=15)
@given(operands([kw.float16, kw.bool, kw.float16]), st.sampled_from([None, "interpreter"]))
def test_where_on_any_layouts(inputs, device):
    x, condition, y = inputs
    assert_array_equal(kw.ops.where(condition, x, y, device=device), np.where(condition, x, y))


@pytest.mark.parametrize("device", [None, "interpreter"])
def test_eight_axes_that_do_not_merge(device):
    a, b = random_array((1, 3) * 4), random_array((2, 1) * 4, seed=1)
    assert_array_equal(kw.ops.mul(a, b, device=device), a * b)


@pytest.mark.parametrize("shape", [(), (1, 1, 37), (5, 37), (37, 3), (3, 5, 1, 37)])
def test_in_place_needs_no_copy(shape, monkeypatch):
    x, y = random_array(shape), random_array(shape[-1:], seed=1)
    expected = x + y + y
    kw.ops.add(x, y, out=x)
    monkeypatch.delattr(aliasing, "make_safe")
    assert kw.ops.add(x, y, out=x) is x
    assert_array_equal(x, expected)


def test_an_output_that_overlaps_its_inputs_otherwise():
    x = random_array((37, 37))
    expected = x.T - x[3]
    assert_array_equal(kw.ops.sub(x.T, x[3], out=x), expected)


def test_a_growing_sequence_compiles_nothing_new(gpu):
    bias = random_array((48,))
    kw.ops.add(random_array((1, 2, 48)), bias)
    before = kw.stats().compilations
    for length in range(3, 3000, 97):
        kw.ops.add(np.ones((1, length, 48), np.float32), bias)
    # A GPU has code for fewer rows than a tile holds, and for whole tiles.
    assert kw.stats().compilations - before <= (3 if gpu else 0)


def test_the_space():
    check_space("ai.onnx.Add", [random_array((67, 1021)), random_array((1021,), seed=1)])


@pytest.mark.slow
@pytest.mark.cpu_only
def test_more_elements_than_an_int32_counts():
    out = np.empty(2**31 + 77, np.uint8)
    kw.ops.fill(out, 7, out=out)
    assert out[:: 2**20].tolist() + out[-99:].tolist() == [7] * (2049 + 99)


@pytest.mark.parametrize("shape", [(2, 5, 7, 3), (1, 40, 40, 16)])
def test_a_result_lies_in_memory_as_its_first_whole_operand_does(shape):
    last = random_array(shape).transpose(0, 3, 1, 2)
    first, spread = last.copy(), np.broadcast_to(last[:, :, :1], last.shape)
    for a, b in [(last, first), (last[0, :, :1, :1], last), (spread, last), (last[..., ::-1], 2)]:
        result = kw.ops.add(a, b)
        np.testing.assert_array_equal(result, a + b)
        assert result.transpose(0, 2, 3, 1).flags.c_contiguous
    assert kw.ops.add(first, last).flags.c_contiguous
    assert kw.ops.contiguous(last).flags.c_contiguous

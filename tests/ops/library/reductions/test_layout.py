import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import kernwright as kw
from kernwright.ops.library.reductions.layout import lay_out

from ..harness import LAYOUTS, laid_out


def views(axes, arrays, statistics=()):
    layout = lay_out(axes, arrays, statistics)
    pairs = zip(layout.views, (*arrays, *statistics), strict=True)
    return layout, [view.of(x) if view else x for view, x in pairs]


@settings(max_examples=400)
@given(st.data(), st.lists(st.integers(1, 3), max_size=6).map(tuple))
def test_views_copy_nothing_and_pair_the_same_elements(data, shape):
    def array(shape):
        numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        return laid_out(numbers, data.draw(st.sampled_from(LAYOUTS[:-1])))

    axes = tuple(axis for axis in range(len(shape)) if data.draw(st.booleans()))
    partial = tuple(size if data.draw(st.booleans()) else 1 for size in shape)
    x, other = array(shape), array(partial[data.draw(st.integers(0, len(shape))) :])
    row_numbers = array(tuple(1 if axis in axes else size for axis, size in enumerate(shape)))
    layout, found = views(axes, [x, other], [row_numbers.squeeze()])

    assert all(map(np.shares_memory, found, [x, other, row_numbers]))
    assert (found[0].shape, found[2].shape) == (layout.shape, layout.shape[: layout.kept])
    found[2] = found[2].reshape(found[2].shape + (1,) * (len(layout.shape) - layout.kept))
    for before, after in zip([other, row_numbers], found[1:], strict=True):
        partners = np.broadcast_to(before, shape).reshape(-1)[found[0]]
        assert_array_equal(np.broadcast_to(after, layout.shape), partners)


@pytest.mark.parametrize(
    ("axes", "shape", "kept", "side_by_side"),
    [
        ((2, 3), (6, 35), 1, False),
        ((1,), (2, 35, 3), 2, True),
        ((0, 2, 3), (3, 2, 35), 1, False),
        ((0, 1, 2, 3), (1, 210), 1, False),
    ],
)
def test_neighbouring_axes_merge(axes, shape, kept, side_by_side):
    layout, _ = views(axes, [np.empty((2, 3, 5, 7))])
    assert (layout.shape, layout.kept, layout.side_by_side) == (shape, kept, side_by_side)


def test_eight_scattered_axes_are_refused_only_where_a_ninth_is_needed():
    x = np.ones((3,) * 8, np.float32)[(slice(None, None, 2),) * 8]
    assert_array_equal(kw.ops.sum(x, (1, 4)), np.full((2,) * 6, 4))
    with pytest.raises(kw.Error, match="contiguous"):
        kw.ops.sum(x)

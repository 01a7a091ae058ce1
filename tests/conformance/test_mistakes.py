"""Every device refuses the same mistakes, at the line that makes them."""

import inspect

import pytest

import kernwright as kw

from .harness import poisoned, whole


def two_tile_indices(x: kw.Tensor, out: kw.Tensor):
    for m, n in kw.grid(x.shape, 4):
        out[m, n] = x[m, n] + x[n, m]


def tile_index_and_static_axis(x: kw.Tensor, out: kw.Tensor):
    for m in kw.grid(x.shape[0], 4):
        out[m, 0] = x[m, 0] + kw.arange(4)


def dot_over_different_axes(x: kw.Tensor, out: kw.Tensor):
    for m, n in kw.grid(x.shape, 4):
        out[m, n] = kw.dot(x[m, n], x[m, n])


def store_over_other_axes(x: kw.Tensor, out: kw.Tensor):
    for m, n in kw.grid(x.shape, 4):
        out[m, n] = x[n, m]


def nested_grid(x: kw.Tensor, out: kw.Tensor):
    for m in kw.grid(x.shape[0], 4):
        for n in kw.grid(x.shape[1], 4): out[m, n] = 0  # fmt: skip  # noqa: E701


def boolean_index(x: kw.Tensor, out: kw.Tensor):
    out[0, 0] = kw.sum(x[x[:, 0] > 0, 0])


def subtracted_bools(x: kw.Tensor, out: kw.Tensor):
    out[:, :] = (x[:, :] > 0) - (x[:, :] < 0)


def assignment_into_a_value(x: kw.Tensor, out: kw.Tensor):
    v = x[:, :]
    v[0] = 1


def branch_on_a_tile(x: kw.Tensor, out: kw.Tensor):
    out[0, 0] = 1 if x[:, 0] > 0 else 2


def too_many_indices(x: kw.Tensor, out: kw.Tensor):
    out[0, 0] = x[0, 0, 0]


def block_unknown_at_launch(x: kw.Tensor, out: kw.Tensor):
    for m in kw.grid(8, int(x[0, 0])): out[m, 0] = 0  # fmt: skip  # noqa: E701


def bitcast_to_another_size(x: kw.Tensor, out: kw.Tensor):
    out[:, :] = kw.bitcast(x[:, :], kw.int8)


def failed_assertion(x: kw.Tensor, out: kw.Tensor):
    assert x.ndim == 3


MISTAKES = [
    two_tile_indices,
    tile_index_and_static_axis,
    dot_over_different_axes,
    store_over_other_axes,
    nested_grid,
    boolean_index,
    subtracted_bools,
    assignment_into_a_value,
    branch_on_a_tile,
    too_many_indices,
    block_unknown_at_launch,
    bitcast_to_another_size,
    failed_assertion,
]


@pytest.mark.parametrize("function", MISTAKES, ids=lambda function: function.__name__)
def test_the_error_shows_the_last_line_a_caret_and_a_remedy(device, function):
    with pytest.raises(kw.Error) as caught:
        kw.kernel(function)(whole((8, 8)), poisoned((8, 8)), device=device)
    lines, first = inspect.getsourcelines(function)
    assert str(caught.value).startswith(f"test_mistakes.py:{first + len(lines) - 1}: ")
    assert lines[-1].strip() in str(caught.value)
    assert "^" in str(caught.value)
    assert caught.value.remedy


def test_a_carried_tile_keeps_its_dtype_and_axes(device):
    @kw.kernel
    def changes_dtype(x: kw.Tensor, out: kw.Tensor):
        for m in kw.grid(x.shape[0], 4):
            total = kw.zeros((m,), kw.int32)
            for i in range(x.shape[1]):
                total = total + x[m, i]
            out[m, 0] = total

    @kw.kernel
    def changes_axes(x: kw.Tensor, out: kw.Tensor):
        for m, n in kw.grid(x.shape, 4):
            total = kw.zeros((n,))
            for _ in range(x.shape[1]):
                total = total + x[m, n]
            out[m, n] = total

    for kernel in (changes_dtype, changes_axes):
        with pytest.raises(kw.Error, match=r"test_mistakes\.py:\d+: "):
            kernel(whole((8, 8)), poisoned((8, 8)), device=device)

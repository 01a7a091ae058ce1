"""An output that is an input: the result is that of a copy, which is made only where it must be."""

import numpy as np
import pytest

import kernwright as kw
from kernwright.runtime import aliasing

SHAPE = (11, 37)


@pytest.fixture
def copies(monkeypatch):
    """The arrays that launches have copied."""
    copied, make_safe = [], aliasing.make_safe

    def noting(function, effects, arguments):
        safe = make_safe(function, effects, arguments)
        copied.extend(x for x, given in zip(safe, arguments, strict=True) if x is not given)
        return safe

    monkeypatch.setattr(aliasing, "make_safe", noting)
    return copied


@kw.kernel
def less_the_first(x: kw.Tensor, out: kw.Tensor):
    for m in kw.grid(x.shape[0], 4):
        out[m, :] = x[m, :] - x[m, 0, None]


@kw.kernel
def stored_twice(x: kw.Tensor, out: kw.Tensor):
    for m in kw.grid(x.shape[0], 4):
        v = x[m]
        out[m] = v * 2
        out[m] += v + kw.sum(v, axis=1, keepdims=True)


@kw.kernel
def row_by_row(x: kw.Tensor, out: kw.Tensor):
    for m in kw.grid(x.shape[0], 4):
        for row in range(m.start, m.stop):
            left, right = x[row, :9], x[row, 9:18]
            out[row, :9] = right
            out[row, 9:18] = left


@kw.kernel
def checked_after_the_store(x: kw.Tensor, out: kw.Tensor):
    for m, n in kw.grid(x.shape, (4, 64)):
        v = x[m, n] * 2
        out[m, n] = v
        assert kw.max(v) < 1000


@kw.kernel
def read_after_the_store(x: kw.Tensor, out: kw.Tensor):
    for m in kw.grid(x.shape[0], 4):
        out[m] = x[m] * 2
        out[m] += x[m]


@kw.kernel
def read_in_the_next_grid(x: kw.Tensor, out: kw.Tensor):
    for m in kw.grid(x.shape[0], 4):
        out[m] = x[m] * 2
    for m in kw.grid(x.shape[0], 4):
        out[m] += x[m]


@kw.kernel
def read_in_the_next_turn(x: kw.Tensor, out: kw.Tensor):
    for m in kw.grid(x.shape[0], 4):
        for turn in range(x.shape[1]):
            out[m] = x[m] + turn


@kw.kernel
def read_from_another_step(x: kw.Tensor, out: kw.Tensor):
    for m in kw.grid(x.shape[0], 4):
        out[m] = x[m] + x[0]


@kw.kernel
def read_past_the_store(x: kw.Tensor, out: kw.Tensor):
    for i in kw.grid(x.shape[0] - 1, None):
        out[i : i + 1, 0] = kw.sum(x[i : i + 2, 0]) + x[i + 1, 0]


@pytest.mark.parametrize(
    ("kernel", "needs_a_copy"),
    [
        (less_the_first, False),
        (stored_twice, False),
        (row_by_row, False),
        (checked_after_the_store, False),
        (read_after_the_store, True),
        (read_in_the_next_grid, True),
        (read_in_the_next_turn, True),
        (read_from_another_step, True),
        (read_past_the_store, True),
    ],
    ids=lambda x: getattr(x, "__name__", None),
)
def test_a_kernel_reads_its_input_as_it_was(kernel, needs_a_copy, copies):
    start = np.arange(np.prod(SHAPE), dtype=np.float32).reshape(SHAPE)
    expected = start.copy()
    kernel(start, expected, device="interpreter")
    for _ in range(2):
        x = start.copy()
        kernel(x, x[:])
        np.testing.assert_array_equal(x, expected)
    assert bool(copies) == needs_a_copy


def test_the_variant_for_one_array_does_not_run_on_two():
    memory = np.arange(12 * 37, dtype=np.float32).reshape(12, 37) ** 2
    same = memory[1:].copy()
    less_the_first(same, same)
    for out in (np.zeros(SHAPE, np.float32), memory[:-1]):
        expected = memory[1:] - memory[1:, :1]
        less_the_first(memory[1:], out)
        np.testing.assert_array_equal(out, expected)


ANGLES = np.linspace(-1, 1, 50, dtype=np.float32).reshape(1, 5, 10)
CALLS = {
    "layer_norm": lambda x, y, out: kw.ops.layer_norm(x, 24, out=out[0]),
    "add_rms_norm": lambda x, y, out: kw.ops.add_rms_norm(x, y, 24, out=out),
    "group_norm": lambda x, y, out: kw.ops.group_norm(x, 3, out=out[0]),
    "rotary_embedding": lambda x, y, out: kw.ops.rotary_embedding(
        x, ANGLES, -ANGLES, rotary_embedding_dim=20, out=out[0]
    ),
    "addmm": lambda x, y, out: kw.ops.addmm(x, y[..., :5], y[0, 0], out=out[0]),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_op_in_place_copies_nothing(name, copies):
    x, y = np.random.default_rng(0).standard_normal((2, 2, 6, 5, 24), np.float32)
    expected = x.copy(), y.copy()
    CALLS[name](x, y, expected)
    CALLS[name](x, y, (x, y))
    np.testing.assert_allclose((x, y), expected, atol=1e-5)
    assert not copies

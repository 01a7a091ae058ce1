"""Compiled devices load zero and store nothing; the interpreter raises."""

import contextlib

import numpy as np
import pytest

import kernwright as kw

from .harness import POISON, assert_equal, is_interpreter, poisoned

GUARD = 300
SIZE = 37


def guarded(values):
    """A view of the values, and the storage in which guard bands surround it."""
    storage = np.pad(np.asarray(values, np.float32), GUARD, constant_values=POISON)
    return storage[(slice(GUARD, -GUARD),) * storage.ndim], storage


def launch(device, kernel, *arguments):
    """Whether the kernel ran to its end, as it must everywhere but on the interpreter."""
    raises = pytest.raises(kw.Error, match=r"test_out_of_range\.py:\d+: index .* out of range")
    with raises if is_interpreter(device) else contextlib.nullcontext():
        kernel(*arguments, device=device)
    return not is_interpreter(device)


def element(values, index):
    return values[index] if 0 <= index < len(values) else 0


@kw.kernel
def load_shifted(x: kw.Tensor, out: kw.Tensor, shift: int):
    for m in kw.grid(out.shape[0], 16):
        out[m] = x[m + shift] + 100


@kw.kernel
def store_shifted(x: kw.Tensor, out: kw.Tensor, shift: int):
    for m in kw.grid(x.shape[0], 16):
        out[m + shift] = x[m]


@pytest.mark.parametrize("shift", [1, -1, 20, -20, 200, 2**32, -(2**32), 2**62])
def test_shifted_tiles(device, shift):
    x, _ = guarded(np.arange(1, SIZE + 1))
    out = poisoned(SIZE)
    if launch(device, load_shifted, x, out, shift):
        assert_equal(out, [element(x, i + shift) + 100 for i in range(SIZE)])
    out, storage = guarded(np.zeros(SIZE))
    if launch(device, store_shifted, x, out, shift):
        assert_equal(storage, guarded([element(x, i - shift) for i in range(SIZE)])[1])


@kw.kernel
def gather(x: kw.Tensor, index: kw.Tensor, out: kw.Tensor):
    for m in kw.grid(index.shape[0], 8):
        out[m] = x[index[m]]


@kw.kernel
def scatter(index: kw.Tensor, stored: kw.Tensor, added: kw.Tensor):
    for m in kw.grid(index.shape[0], 8):
        stored[index[m]] = 1
        kw.atomic_add(added, index[m], 1)


@pytest.mark.parametrize("dtype", [kw.int8, kw.int32, kw.uint32, kw.int64], ids=str)
def test_gathers_scatters_and_atomics(device, dtype):
    limits = np.iinfo(dtype)
    candidates = {0, 5, SIZE - 1, SIZE, 100, -1, -SIZE, 2**32 + 1, 2**62, limits.min, limits.max}
    index = np.array(sorted(i for i in candidates if limits.min <= i <= limits.max), dtype)
    x, _ = guarded(np.arange(1, SIZE + 1))
    out = poisoned(len(index))
    if launch(device, gather, x, index, out):
        assert_equal(out, [element(x, i) for i in index.tolist()])
    (stored, stored_storage), (added, added_storage) = (guarded(np.zeros(SIZE)) for _ in range(2))
    if launch(device, scatter, index, stored, added):
        expected = guarded(np.isin(np.arange(SIZE), [0, 5, SIZE - 1]))[1]
        assert_equal(stored_storage, expected)
        assert_equal(added_storage, expected)


def test_a_gather_from_an_empty_tensor(device):
    out = poisoned(3)
    if launch(device, gather, guarded([])[0], np.array([0, 1, -1], np.int32), out):
        assert_equal(out, [0, 0, 0])


@kw.kernel
def move_row(x: kw.Tensor, out: kw.Tensor, source: int, target: int):
    for n in kw.grid(x.shape[1], 4):
        out[target, n] = x[source, n] + x[source, 0] + 1


@pytest.mark.parametrize("row", [3, -1, -3, 2**32])
def test_a_run_time_integer_never_counts_from_the_end(device, row):
    x, _ = guarded(np.ones((3, 6)))
    out, storage = guarded(np.zeros((3, 6)))
    if launch(device, move_row, x, out, row, 1) & launch(device, move_row, x, out, 1, row):
        assert_equal(storage, guarded([[0] * 6, [1] * 6, [0] * 6])[1])


def test_each_axis_is_checked_on_its_own(device):
    @kw.kernel
    def neighbours(x: kw.Tensor, out: kw.Tensor):
        for m, n in kw.grid(x.shape, (4, 8)):
            out[m, n] = x[m, n + 1] + x[m - 1, n]

    x, out = np.ones((5, 11), np.float32), poisoned((5, 11))
    if launch(device, neighbours, x, out):
        assert_equal(out, np.pad(x[:, 1:], ((0, 0), (0, 1))) + np.pad(x[1:], ((1, 0), (0, 0))))


def test_zeros_feed_dots_and_reductions(device):
    @kw.kernel
    def shifted(a: kw.Tensor, b: kw.Tensor, product: kw.Tensor, largest: kw.Tensor):
        for m in kw.grid(a.shape[0], 8):
            for k in kw.tiles(a.shape[1], 32):
                product[m, :] = kw.dot(a[m + 1, k + 2], b[k - 1, :])
                largest[m] = kw.max(a[m, k + 2], axis=1)

    (a, _), (b, _) = guarded(-np.ones((11, 20))), guarded(np.ones((20, 19)))
    product, largest = poisoned((11, 19)), poisoned(11)
    if launch(device, shifted, a, b, product, largest):
        assert_equal(product, [[-17] * 19] * 10 + [[0] * 19])
        assert_equal(largest, np.zeros(11))


def test_a_grid_larger_than_its_tensor_is_an_error_on_every_device(device):
    @kw.kernel
    def copy(x: kw.Tensor, out: kw.Tensor):
        for m in kw.grid(x.shape[0], 16):
            out[m] = x[m]

    out, storage = guarded(np.zeros(SIZE))
    with pytest.raises(kw.Error, match="out"):
        copy(np.zeros(SIZE + 1, np.float32), out, device=device)
    assert_equal(storage, guarded(np.zeros(SIZE))[1])


def test_slices_of_unequal_lengths_are_an_error_on_every_device(device):
    @kw.kernel
    def add(x: kw.Tensor, y: kw.Tensor, out: kw.Tensor):
        out[:] = x[:] + y[:]

    x, out = np.ones(5, np.float32), poisoned(5)
    add(x, x, out, device=device)
    assert_equal(out, 2 * x)
    with pytest.raises(kw.Error):
        add(x, x[:4], out, device=device)

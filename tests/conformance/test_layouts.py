"""Any rank, size and strides through the same kernels."""

import numpy as np
import pytest

import kernwright as kw

from .harness import DTYPES, POISON, assert_equal, poisoned, whole, wide


@kw.kernel
def add(a: kw.Tensor, b: kw.Tensor, out: kw.Tensor, BLOCK: kw.Const[int] = 16):
    for index in kw.grid(out.shape, BLOCK):
        out[index] = a[index] + b[index]


LAYOUTS = {
    "contiguous": lambda x: x[:37, :41],
    "transposed": lambda x: x[:41, :37].T,
    "reversed": lambda x: x[37:0:-1, 41:0:-1],
    "stepped": lambda x: x[1:75:2, 2:125:3],
    "offset": lambda x: x[3:40, 5:46],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_strided_inputs_and_outputs(device, layout):
    view = LAYOUTS[layout]
    a, b = view(whole((80, 130))), whole((37, 41), seed=1)
    storage = np.full((80, 130), POISON, np.float32)
    expected = storage.copy()
    view(expected)[...] = a + b
    add(a, b, view(storage), device=device)
    assert_equal(storage, expected)


def test_zero_strides(device):
    a = np.broadcast_to(whole(41), (37, 41))
    b = np.broadcast_to(whole((37, 1), seed=1), (37, 41))
    out = poisoned((37, 41))
    add(a, b, out, device=device)
    assert_equal(out, a + b)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_with_unit_and_other_strides(device, dtype):
    a, b = whole(131, dtype), whole(262, dtype, seed=1)[::-2]
    storage = np.zeros(140, dtype)
    add(a, b, storage[1:132], BLOCK=64, device=device)
    assert_equal(storage, np.pad((wide(a) + wide(b)).astype(dtype), (1, 8)))


def test_empty_single_and_prime_sizes(device):
    for shape in [(0, 5), (5, 0), (0, 0), (1, 1), (1, 17), (17, 1), (16, 32), (31, 127), (2, 15)]:
        a, b, out = whole(shape), whole(shape, seed=1), poisoned(shape)
        add(a, b, out, device=device)
        assert_equal(out, a + b, str(shape))


@pytest.mark.parametrize("shape", [(), (7,), (3, 5, 7), (2, 1, 3, 2, 1, 2, 3, 5)], ids=len)
def test_one_kernel_serves_every_rank(device, shape):
    a, b, out = whole(shape), whole(shape, seed=1), poisoned(shape)
    add(a, b, out, BLOCK=2, device=device)
    assert_equal(out, a + b)


@pytest.mark.parametrize("block", [1, 7, 100, 100_000])
def test_blocks_of_any_size(device, block):
    a, b, out = whole(1009), whole(1009, seed=1), poisoned(1009)
    add(a, b, out, BLOCK=block, device=device)
    assert_equal(out, a + b)


def test_millions_of_elements(device):
    size = 2_000_003
    a, b, out = whole(size), whole(size, seed=1), poisoned(size)
    add(a, b, out, BLOCK=4096, device=device)
    assert np.array_equal(out, a + b)


def test_an_output_may_be_an_input(device):
    a, b = whole(1000), whole(1000, seed=1)
    expected = a + b
    add(a, b, a, device=device)
    assert_equal(a, expected)


def test_an_input_that_overlaps_an_output_is_read_as_it_was(device):
    x = whole(1001)
    expected = x[:-1] + x[:0:-1]
    add(x[:-1], x[:0:-1], x[1:], device=device)
    assert_equal(x[1:], expected)


def test_a_read_only_output_is_refused(device):
    out = np.zeros(20, np.float32)
    out.flags.writeable = False
    with pytest.raises(kw.Error, match="read-only"):
        add(whole(20), whole(20), out, device=device)
    assert not out.any()

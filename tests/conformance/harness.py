"""Inputs, outputs and comparisons for the conformance tests."""

import numpy as np

import kernwright as kw

FLOATS = [kw.float32, kw.float16, kw.bfloat16]
INTEGERS = [kw.int8, kw.uint8, kw.int32, kw.uint32, kw.int64]
DTYPES = [*FLOATS, *INTEGERS, kw.bool]
POISON = 77


def is_interpreter(device):
    return device == "interpreter"


def flushes_subnormals(device):
    """WebGPU lets an adapter take a subnormal float32 for zero."""
    return device.startswith("webgpu")


def normal(shape, dtype=kw.float32, seed=0):
    return np.asarray(np.random.default_rng(seed).standard_normal(shape)).astype(dtype)


def whole(shape, dtype=kw.float32, seed=0):
    """Small whole numbers, whose sums and products are exact in any order."""
    low = 0 if dtype in (kw.uint8, kw.uint32, kw.bool) else -9
    high = 2 if dtype == kw.bool else 10
    return np.asarray(np.random.default_rng(seed).integers(low, high, shape)).astype(dtype)


def poisoned(shape, dtype=kw.float32):
    """An output that shows which elements were never written."""
    return np.full(shape, np.nan if dtype in FLOATS else POISON).astype(dtype)


def wide(array):
    """The array in a type that holds its every value, and that NumPy computes well in."""
    array = np.asarray(array)
    floating = array.dtype in FLOATS or array.dtype == np.float64
    with np.errstate(invalid="ignore"):
        return array.astype(np.float64 if floating else np.int64)


def wrap(value, dtype):
    """A Python integer reduced to the range of an integer dtype."""
    limits = np.iinfo(dtype)
    return (value - limits.min) % 2**limits.bits + limits.min


def assert_equal(actual, expected, note=""):
    assert np.shape(actual) == np.shape(expected), note
    np.testing.assert_array_equal(wide(actual), wide(expected), err_msg=note)


def assert_close(actual, expected, relative=1e-5, absolute=1e-6, note=""):
    assert np.shape(actual) == np.shape(expected), note
    np.testing.assert_allclose(wide(actual), wide(expected), relative, absolute, err_msg=note)


@kw.kernel
def apply_elementwise(inputs: kw.Tensor, outputs: kw.Tensor, function: kw.Const[object]):
    for m in kw.grid(outputs[0].shape[0], 64):
        results = function(*[x[m] for x in inputs])
        for out, result in zip(outputs, results):  # noqa: B905
            assert result.dtype == out.dtype
            out[m] = result


def elementwise(device, function, inputs, dtypes):
    """The tiles that a helper returns, which must have the given dtypes, for 1-D inputs."""
    outputs = tuple(poisoned(len(inputs[0]), dtype) for dtype in dtypes)
    apply_elementwise(tuple(inputs), outputs, function=function, device=device)
    return outputs


def all_pairs(left, right):
    return np.repeat(left, len(right)), np.tile(right, len(left))


def edge_values(dtype):
    """The values of a dtype at which operations go wrong."""
    if dtype == kw.bool:
        return np.array([False, True])
    if dtype in FLOATS:
        values = [0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 3, -7, 100.25, 6e4, -6e4, 2**-14]
        return np.array([*values, np.inf, -np.inf, np.nan]).astype(dtype)
    limits = np.iinfo(dtype)
    values = [0, 1, 2, 3, 7, 8, 31, 32, 63, 64, 100, -1, -2, -3, -7, limits.min, limits.min + 1]
    return np.array([wrap(v, dtype) for v in (*values, limits.max - 1, limits.max)], dtype)

import tracemalloc

import numpy as np
import pytest

from kernwright import dtypes
from kernwright.manifests import records
from kernwright.manifests.generators import fill, generate

SIZE = 150_001  # Over two chunks.
INDEX = np.arange(SIZE)


@pytest.fixture
def make(read_cases):
    def read_and_generate(dtype="float32", shape=(SIZE,), **fields):
        (case,) = read_cases({"inputs": {"x": {"shape": shape, "dtype": dtype, **fields}}})
        array = generate(case.inputs[0])
        assert (array.shape, array.dtype.name) == (shape, dtype)
        return array

    return read_and_generate


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_normal(make, dtype):
    x = make(dtype, dist="normal", seed=1, scale=0.5).astype(np.float64)
    assert abs(x.mean()) < 0.01 and abs(x.std() - 0.5) < 0.01
    assert abs(np.mean(np.abs(x) < 1.0) - 0.9545) < 0.005
    assert not np.array_equal(x[:100], x[65536:65636])
    assert np.array_equal(x, make(dtype, dist="normal", seed=1, scale=0.5).astype(np.float64))
    assert not np.array_equal(x, make(dtype, dist="normal", seed=2, scale=0.5).astype(np.float64))


@pytest.mark.parametrize("signed", [False, True])
def test_uniform_follows_its_documented_formula(make, signed):
    unit = (np.random.PCG64(9).random_raw(SIZE).astype("<u8").view("<u2")[:SIZE] + 0.5) / 65536
    expected = 3 + 2 * (2 * unit - 1 if signed else unit)
    made = make(dist="uniform", seed=9, scale=2, offset=3, signed=signed)
    assert np.array_equal(made, expected.astype(np.float32))


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("int8", -128, 127), ("bool", 0, 1), ("float16", -2, 2), ("int64", 2**60, 2**60 + 999)],
)
def test_randint_includes_both_ends(make, dtype, low, high):
    made = make(dtype, dist="randint", min=str(low), max=str(high))
    assert np.unique(made).tolist() == list(range(low, high + 1))


def test_randint_over_all_of_int64(make):
    made = make("int64", dist="randint", min=-(2**63), max=2**63 - 1)
    assert made.min() < -(2**62) and made.max() > 2**62


def test_formulas(make):
    made = make("int32", dist="linearMod", mod=4099, step=17, seed=5)
    assert np.array_equal(made, (5 + 17 * INDEX) % 4099)
    made = make(data={"kind": "fillFloat32", "sinStep": 0.1, "cosStep": 0.3, "scale": 4})
    np.testing.assert_allclose(made, 2 * (np.sin(INDEX * 0.1) + np.cos(INDEX * 0.3)), atol=1e-6)
    made = make(data={"kind": "linspace", "start": -2, "end": 2})
    np.testing.assert_allclose(made, np.linspace(-2, 2, SIZE), atol=1e-6)
    made = make("uint8", data={"kind": "cycle", "values": [1, 2, 3, 4, 5, 6, 7]})
    assert np.array_equal(made, INDEX % 7 + 1)
    assert np.array_equal(make("int32", data=INDEX.tolist()), INDEX)
    assert set(make(dist="constant", value="Infinity")) == {np.inf}
    assert not make(dist="empty").any()
    assert len(np.unique(make("uint8", dist="q4pair"))) == 256


def test_scalars_empty_and_nested_values(make):
    assert make(shape=(), data=[-0.5]) == -0.5
    assert make(shape=(1, 0, 4), data=[]).size == 0
    assert make("bool", (2, 1), data=[[True], [0]]).tolist() == [[True], [False]]


def test_floats_saturate_in_an_integer_dtype(make):
    made = make("int8", dist="normal", scale=1000)
    assert np.mean((made == 127) | (made == -128)) > 0.85


def test_a_strided_array_is_filled_in_row_major_order():
    plain, strided = np.empty((300, 400), np.float32), np.empty((400, 300), np.float32).T
    fill(plain, records.Normal(1))
    fill(strided, records.Normal(1))
    assert np.array_equal(plain, strided)


@pytest.mark.parametrize("data", [records.Normal(1), records.Linspace(0, 1), records.Cycle((1,))])
def test_no_temporary_has_the_tensors_size(data):
    array = np.empty(1 << 23, dtypes.bfloat16)
    tracemalloc.start()
    fill(array, data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < array.nbytes / 3

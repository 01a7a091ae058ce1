"""Loads and stores of every dtype in every layout."""

import numpy as np
import pytest

import kernwright as kw
from kernwright import dtypes
from kernwright.backends.simt import nodes
from kernwright.backends.simt.target import Target
from kernwright.backends.webgpu.wgsl import print_shader

from .shaders import (
    PORTABLE,
    POSITION,
    THREAD,
    THREADS,
    apply,
    lanes,
    load,
    number,
    random_bits,
    run,
    shader,
    tensor,
)

pytestmark = pytest.mark.webgpu
COUNT = 1024
FOURS = apply("mul", POSITION, number(4))
WINDOWS = [pytest.param(1, id="whole"), pytest.param(4, id="windows")]
CASES = [
    *(pytest.param(dtype, PORTABLE, id=dtype.name) for dtype in dtypes.ALL),
    pytest.param(kw.float16, Target(f16=True), id="native-float16"),
]


def values(dtype, seed=0):
    x = random_bits(dtype, COUNT, seed)
    with np.errstate(invalid="ignore"):
        return np.where(x != x, np.ones_like(x), x)


@pytest.mark.parametrize("windows", WINDOWS)
@pytest.mark.parametrize(("dtype", "target"), CASES)
def test_vectors_and_single_elements_go_where_they_should(dtype, target, windows):
    source, vectors = tensor("x", dtype, windows=windows), tensor("vectors", dtype, True)
    mixed = tensor("mixed", dtype, True, windows=min(windows, 3))
    vector, single = load(source, FOURS, 4), load(source, apply("add", POSITION, number(3)))
    again = load(mixed, FOURS, 4)
    body = [
        *(vector, single, again),
        nodes.Store(vectors, FOURS, lanes(vector)[::-1]),
        nodes.Store(mixed, FOURS, lanes(again)[::-1]),
        nodes.Store(mixed, apply("add", apply("mul", POSITION, number(2)), number(513)), (single,)),
    ]
    x, before = values(dtype), values(dtype, 1)
    program = shader([source, vectors, mixed], body)
    _, turned, after = run(program, [x, x[:512], before[:768]], 2, target)
    expected = before[:768].copy()
    expected[:512] = before[:512].reshape(-1, 4)[:, ::-1].ravel()
    expected[513:769:2] = x[3:131]
    assert turned.tobytes() == x[:512].reshape(-1, 4)[:, ::-1].tobytes()
    assert after.tobytes() == expected.tobytes()


@pytest.mark.parametrize(("dtype", "target"), CASES)
def test_one_of_the_values_scattered_to_an_element_stays(dtype, target):
    source, out = tensor("x", dtype), tensor("out", dtype, True)
    value = load(source)
    store = nodes.Store(out, apply("quotient", POSITION, number(4)), (value,), scattered=True)
    x = values(dtype)
    _, kept = run(shader([source, out], [value, store]), [x, x[:256]], COUNT // THREADS, target)
    assert (x.reshape(-1, 4) == kept[:, None]).any(axis=1).all()


@pytest.mark.parametrize("windows", WINDOWS)
@pytest.mark.parametrize("dtype", [kw.float32, kw.int32, kw.uint32, kw.int64], ids=str)
def test_every_atomic_addition_counts(dtype, windows):
    source, out = tensor("x", dtype), tensor("out", dtype, True, windows=windows)
    value = load(source)
    place = apply("mul", apply("remainder", POSITION, number(4)), number(257))
    x = values(kw.int8).astype(dtype) if dtype == kw.float32 else values(dtype)
    body = [value, nodes.Store(out, place, (value,), atomic_add=True)]
    _, sums = run(shader([source, out], body), [x, np.ones(COUNT, dtype)], COUNT // THREADS)
    expected = np.ones(COUNT, dtype)
    expected[::257] += x.reshape(-1, 4).sum(axis=0, dtype=dtype)
    np.testing.assert_array_equal(sums, expected)


@pytest.mark.parametrize("dtype", [kw.float32, kw.int64], ids=str)
def test_workgroup_memory_and_a_barrier_that_depends_on_it(dtype):
    source, out = tensor("x", dtype), tensor("out", dtype, True)
    staged, flag = (
        nodes.Buffer("staged", dtype, length=256),
        nodes.Buffer("flag", kw.int32, None, 1),
    )
    mine, go = load(source, FOURS, 4), load(flag, number(0), uniform=True)
    theirs = load(staged, apply("sub", number(255), THREAD))
    inside = (nodes.Store(staged, FOURS, lanes(mine)), nodes.Barrier(), theirs)
    body = [
        *(mine, nodes.Store(flag, number(0), (number(1),)), go),
        nodes.If(apply("cast", go, dtype=kw.bool), (*inside, nodes.Store(out, THREAD, (theirs,)))),
    ]
    x = values(dtype)
    _, result = run(shader([source, out, staged, flag], body), [x, x[:THREADS]], 1)
    assert result.tobytes() == x[255:191:-1].tobytes()


@pytest.mark.parametrize(
    ("dtype", "width", "target", "slot"),
    [
        (kw.float32, 4, PORTABLE, "vec4<f32>"),
        (kw.float32, 1, PORTABLE, "f32"),
        (kw.float16, 4, Target(f16=True), "vec2<u32>"),
        (kw.float16, 1, Target(f16=True), "f16"),
        (kw.float16, 1, PORTABLE, "atomic<u32>"),
        (kw.int8, 4, PORTABLE, "u32"),
        (kw.bool, 1, PORTABLE, "atomic<u32>"),
    ],
)
def test_a_store_never_shares_a_plain_slot_with_another_thread(dtype, width, target, slot):
    out = tensor("out", dtype, True)
    program = shader([out], [nodes.Store(out, FOURS, (number(1, dtype),) * width)])
    assert f"out: array<{slot}>;" in print_shader(program, target)

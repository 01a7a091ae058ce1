"""On the adapter as it is, and on one that is made to cut loops short as Mesa 22 does."""

import functools
import re

import numpy as np
import pytest

import kernwright as kw
from kernwright.errors import LimitError

CAP = 200
LOOP = re.compile(r"(?ms)^( +)for \(.*?\n\1\}$")


def with_cap(text):
    def capped(loop):
        head, body = loop[0][:-1].split("\n", 1)
        return (
            f"{head}\n{LOOP.sub(capped, body)}turns_left -= 1; if turns_left <= 0 {{ break; }} }}"
        )

    return f"{LOOP.sub(capped, text)}\nvar<private> turns_left: i32 = {CAP};"


@pytest.fixture
def capped(limited):
    def make(loop_cap=CAP):
        device = limited(loop_cap=loop_cap)
        usual = device.pipeline
        device.pipeline = lambda text, interface: usual(with_cap(text), interface)
        return device

    return make


@kw.kernel
def count(out: kw.Tensor, places: kw.Tensor, turns: int):
    for i in kw.grid(out.shape[0], None):
        # A store before the loop cannot be repeated, so the loop must be unrolled.
        out[i] += 1
        total = 0
        for k in range(3, turns, 2):
            total += k % 7
        assert total >= turns, "the sum is short"
        out[i] += total
        places[total % places.shape[0]] = 1


def check_counting(device, turns):
    out, places = np.arange(3), np.zeros(1009, np.int8)
    count(out, places, turns, device=device.name)
    total = sum(k % 7 for k in range(3, turns, 2))
    assert out.tolist() == [total + 1, total + 2, total + 3]
    assert np.flatnonzero(places).tolist() == [total % 1009]


def test_the_imitation_does_cut_loops_short(capped):
    with pytest.raises(AssertionError):
        check_counting(capped(loop_cap=None), 2 * CAP + 50)


@pytest.mark.parametrize(("turns", "attempts"), [(100, 1), (2 * CAP + 50, 2), (30 * CAP, 3)])
def test_a_phase_that_was_cut_short_is_undone_and_run_again(capped, turns, attempts):
    device = capped()
    check_counting(device, turns)
    assert len(device.dispatched) == attempts
    check_counting(device, turns)
    assert len(device.dispatched) == attempts + 1


@pytest.mark.slow
def test_a_loop_that_is_too_long_is_an_error(capped):
    with pytest.raises(LimitError, match=f"more turns of its loops than the {CAP} after"):
        check_counting(capped(), 2000 * CAP)


def test_a_loop_that_cannot_be_shortened_is_an_error_at_once(capped):
    @kw.kernel
    def adds(out: kw.Tensor, turns: int):
        for _ in range(turns):
            kw.atomic_add(out, 0, 1.0)
        for _ in range(turns):
            kw.atomic_add(out, 0, 2.0)

    device, out = capped(), kw.asarray(np.ones(1, np.float32), device="webgpu")
    with pytest.raises(LimitError, match="more turns"):
        adds(out, 2 * CAP, device=device.name)
    assert len(device.dispatched) == 1 and out.numpy()[0] == 1


def test_a_long_loop_on_this_adapter(webgpu):
    check_counting(webgpu, 300_001)


@kw.kernel
def product(a: kw.Tensor, b: kw.Tensor, out: kw.Tensor):
    for m, n in kw.grid(out.shape, (4, 8)):
        total = out[m, n]
        for k in kw.tiles(a.shape[1], 16):
            total += kw.dot(a[m, k], b[k, n])
        out[m, n] = total


def test_a_long_loop_around_a_product_runs_in_stretches(capped):
    a, b, out = (
        np.random.default_rng(0).integers(-4, 5, shape).astype(np.float32)
        for shape in [(6, 3001), (3001, 11), (6, 11)]
    )
    expected, device = out + a @ b, capped()
    product(a, b, out, device=device.name)
    assert np.array_equal(out, expected)
    with_failed_attempts = len(device.dispatched)
    product(a, b, out, device=device.name)
    assert np.array_equal(out, expected + a @ b)
    assert 2 < len(device.dispatched) - with_failed_attempts < with_failed_attempts


@pytest.mark.parametrize("step", [3, -2])
def test_stretches_of_loops_whose_lengths_are_data(capped, step):
    @kw.kernel
    def walk(ends: kw.Tensor, visits: kw.Tensor, STEP: kw.Const[int]):
        for i in kw.grid(ends.shape[0], None):
            state, odd = 1, False
            for k in range(0, ends[i], STEP):
                state, odd = (state * 31 + k) % 1009, not odd
                kw.atomic_add(visits, i, 1.0)
            ends[i] = -state if odd else state

    turns = [0, 7, 3 * CAP + 1, CAP]
    ends, visits = np.array(turns) * step, np.zeros(4, np.float32)
    expected = [
        functools.reduce(lambda x, k: (x * 31 + k) % 1009, range(0, n * step, step), 1) * (-1) ** n
        for n in turns
    ]
    walk(ends, visits, STEP=step, device=capped().name)
    assert (ends.tolist(), visits.tolist()) == (expected, turns)

"""The race detector, on chosen kernels and against a set-based model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernwright as kw
from kernwright.backends.interpreter import interpret, races
from kernwright.errors import KernelError


def run(function, **arguments):
    interpret(function, arguments, frozenset())


def shift(x, out):
    for m in kw.grid(x.shape[0] - 1, 4):
        value = x[m + 1]
        out[m] = value


def copy(x, out):
    for index in kw.grid(x.shape, 2):
        out[index] = x[index]


def test_a_race_names_the_element_both_steps_and_both_lines():
    x = np.zeros(12, np.float32)
    with pytest.raises(KernelError) as caught:
        run(shift, x=x, out=x)
    first = shift.__code__.co_firstlineno
    assert str(caught.value).splitlines()[:6] == [
        f"test_races.py:{first + 3}: two grid steps race: step 4:8 writes out[4]",
        "    out[m] = value",
        "    ^^^^^^",
        f"Step 0:4 reads the same memory through x at test_races.py:{first + 2}:",
        "    value = x[m + 1]",
        "            ^^^^^^^^",
    ]


def test_aliases_race_only_where_their_bytes_meet():
    x = np.zeros((8, 8), np.float32)
    run(copy, x=x, out=x)
    run(copy, x=x[:, ::2], out=x[::-1, 1::2])
    run(copy, x=x.view(np.uint8)[:, 3::4], out=x)
    run(copy, x=x.view(np.uint8)[::-1, 3::4], out=x.view(np.float16)[:, ::2])
    for source in (x.T, x[::-1], x.view(np.uint8)[::-1, 3::4]):
        with pytest.raises(KernelError, match="race"):
            run(copy, x=source, out=x)


def test_a_read_only_view_of_an_output_is_watched():
    x = np.zeros(8, np.float32)
    with pytest.raises(KernelError, match="race"):
        run(copy, x=np.broadcast_to(x[:1], (8,)), out=x)


def test_an_output_with_a_zero_stride_races_with_itself():
    out = np.lib.stride_tricks.as_strided(np.zeros(1, np.float32), (8,), (0,))
    with pytest.raises(KernelError, match="race"):
        run(copy, x=np.zeros(8, np.float32), out=out)


def test_a_tensor_of_rank_zero_is_watched():
    def last_wins(out):
        for i in kw.grid(2):
            out[()] = i

    with pytest.raises(KernelError, match=r"step 1 writes out\[0\]"):
        run(last_wins, out=np.zeros((), np.int32))


def test_each_grid_starts_afresh():
    def twice(x):
        x[0] = 1
        for repeat in range(2):
            for i in kw.grid(2):
                x[i ^ repeat] += 1

    x = np.zeros(2, np.int32)
    run(twice, x=x)
    assert x.tolist() == [3, 2]


def test_reads_count_when_too_many_wait(monkeypatch):
    monkeypatch.setattr(races, "_WAITING_BYTES", 1000)

    def late_write(x):
        for i in kw.grid(x.shape[0]):
            if x[i] == 1:
                x[0] = 2

    x = np.zeros(50, np.int32)
    run(late_write, x=x)
    x[-1] = 1
    with pytest.raises(KernelError, match=r"(?s)step 49 writes x\[0\].*Step 0 reads it"):
        run(late_write, x=x)


def test_one_racing_element_is_found_among_millions():
    def scatter(index, out):
        for m in kw.grid(index.shape[0], 8192):
            out[index[m]] = 1

    index, out = np.arange(3_000_000, dtype=np.int32), np.zeros(3_000_000, np.int8)
    index[-1] = 1234
    with pytest.raises(KernelError, match=r"writes out\[1234\]"):
        run(scatter, index=index, out=out)


ACCESS = st.tuples(
    st.sampled_from(["read", "write", "add"]),
    st.sampled_from(["slice", "gather", "masked"]),
    st.integers(0, 20),
    st.integers(0, 4),
)


@given(st.lists(st.lists(ACCESS, max_size=3), min_size=2, max_size=4))
def test_it_agrees_with_a_model_that_compares_every_pair_of_accesses(steps):
    def replay(x):
        for step in kw.grid(len(steps)):
            for kind, style, start, count in steps[step]:
                positions = kw.arange(start, start + count)
                index = slice(start, start + count) if style == "slice" else positions
                mask = positions % 2 == 0 if style == "masked" else None
                if kind == "read":
                    kw.load(x, index, mask)
                else:
                    (kw.store if kind == "write" else kw.atomic_add)(x, index, 1, mask)

    touches = [
        (number, kind, element)
        for number, step in enumerate(steps)
        for kind, style, start, count in step
        for element in range(start, start + count)
        if style != "masked" or element % 2 == 0
    ]
    racy = any(
        a[0] != b[0] and a[2] == b[2] and (a[1] != b[1] or a[1] == "write")
        for a in touches
        for b in touches
    )
    try:
        run(replay, x=np.zeros(24, np.int32))
    except KernelError as error:
        assert racy and "race" in error.problem
    else:
        assert not racy

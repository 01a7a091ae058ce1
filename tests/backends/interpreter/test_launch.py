"""Errors, debugging, and what the interpreter refuses with no help from the compiler."""

import bdb
import io
import pdb
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernwright as kw
from kernwright.backends.interpreter import interpret
from kernwright.errors import KernelError


def run(function, **arguments):
    interpret(function, arguments, frozenset(name for name in arguments if name.isupper()))


def failure(function, **arguments):
    with pytest.raises(KernelError) as caught:
        run(function, **arguments)
    return caught.value


def test_an_index_out_of_range_gets_its_line_a_caret_and_a_remedy():
    def neighbours(x):
        for m in kw.grid(x.shape[0], 4):
            print("é", x[m] + x[m + 1])

    assert str(failure(neighbours, x=np.zeros(6, np.float32))).splitlines() == [
        f"test_launch.py:{neighbours.__code__.co_firstlineno + 2}: "
        "index 6 is out of range for axis 0 of x, whose shape is (6,)",
        '    print("é", x[m] + x[m + 1])',
        "                      ^^^^^^^^",
        "Keep the index in range, or give kw.load or kw.store a mask that leaves it out.",
    ]


@kw.func
def previous_elements(x, count):
    for i in range(count):
        x[i - 1]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: x[n - 3],
        lambda x, n: x[len(x) - 5],
        lambda x, n: x[int(x[0]) - 1],
        lambda x, n: x[max(n - 9, -1)],
        lambda x, n: x[(n > 5) - 1],
        lambda x, n: [x[i - 1] for i in range(n)],
        lambda x, n: [x[i - 1] for i in range(1000) if i == 0],
        lambda x, n: previous_elements(x, n),
    ],
)
def test_a_computed_negative_index_does_not_count_from_the_end(function):
    assert "index -1 is out of range" in failure(function, x=np.zeros(4, np.int32), n=2).problem


def test_an_error_in_a_helper_points_into_the_helper():
    error = failure(lambda x: previous_elements(x, len(x)), x=np.zeros(4, np.int32))
    assert error.location.excerpt().split() == ["x[i", "-", "1]", "^^^^^^^^"]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: [x[m] + x[n] for m, n in kw.grid((4, 4), 2)], "combine (m,) with (n,)"),
        (lambda x: [x[m] + kw.arange(2) for m in kw.grid(4, 2)], "combine (m,) with (2,)"),
        (lambda x: [x[m] + x[:] for m in kw.grid(1, 2)], "Lengths 1 and 4 differ"),
        (lambda x: [x[m][0] for m in kw.grid(4, 2)], "a tile takes only"),
        (lambda x: [x[m].reshape(2, 1) for m in kw.grid(4, 2)], "cannot reshape (m,) to (2, 1)"),
        (lambda x: [j for i in kw.grid(2) for j in kw.grid(2)], "inside another"),
        (lambda x: kw.grid((4, 4), (2,)), "2 sizes but 1 blocks"),
        (lambda x: kw.tiles(4, 0), "a block cannot be 0"),
        (lambda x: kw.store(x, 0, 1), "x, which is read-only"),
        (lambda x: x[x[:] > 0], "with a bool tile"),
        (lambda x: x[x.size / 2], "with float"),
        (lambda x: x[-5], "index -5 is out of range"),
        (lambda x: kw.exp(x), "Load a tensor by indexing it"),
        (lambda x: kw.max(x[:0]), "max of an empty axis"),
        (lambda x: kw.sum(x[:], axis=1), "axis=1 does not fit"),
        (lambda x: kw.dot(x[:], x[:]), "two 2-D tiles"),
        (lambda x: x[:] << 1, "does not work on floats"),
        (lambda x: x[:].astype(np.float64), "unknown dtype"),
        (lambda x: x[:].mean(), "AttributeError"),
        (lambda x: np.reshape(np.zeros(3), 2), "ValueError"),
    ],
)
def test_mistakes_are_found_at_the_kernels_line(function, message):
    error = failure(function, x=np.broadcast_to(np.float32(1), (4,)))
    assert message in str(error)
    assert (error.location.file, error.location.line) == (
        __file__,
        function.__code__.co_firstlineno,
    )
    assert error.remedy


@pytest.mark.parametrize("stop", [KeyboardInterrupt, bdb.BdbQuit])
def test_interruptions_pass_through_and_end_the_launch(stop):
    def interrupted():
        for _ in kw.grid(2):
            raise stop

    with pytest.raises(stop):
        run(interrupted)
    with pytest.raises(KernelError, match="outside a kernel"):
        kw.arange(3)


def test_print_shows_values_as_numpy_would(capsys):
    def show(x, scale):
        for m in kw.grid(x.shape[0], 2):
            print(m, x[m] * 2, x.shape, f"{scale:.1f} {kw.sum(x[m]):03}")

    run(show, x=np.arange(3, dtype=np.int32), scale=0.5)
    assert capsys.readouterr().out == "0:2 [0 2] (3,) 0.5 001\n2:3 [4] (3,) 0.5 002\n"


def test_pdb_stops_in_the_kernel_and_can_evaluate_the_language():
    screen = io.StringIO()
    commands = io.StringIO("p int(kw.sum(v))\ncontinue\n")
    debugger = pdb.Pdb(stdin=commands, stdout=screen, nosigint=True, readrc=False)

    def paused(x):
        v = x[:] * 100
        debugger.set_trace()
        x[:] = v

    x = np.arange(4, dtype=np.int32)
    run(paused, x=x)
    assert "(Pdb) 600" in screen.getvalue()
    assert x.tolist() == [0, 100, 200, 300]


def test_no_numpy_warning_leaks():
    def overflow(x, out, large):
        out[:] = kw.log(x[:] - 1) / 0 * large + kw.exp(x[:] * 1e3).astype(kw.int8) // 0

    out = np.zeros(3, np.float16)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        run(overflow, x=np.arange(3, dtype=np.float32), out=out, large=1e300)
    np.testing.assert_array_equal(out, [np.nan, -np.inf, np.nan])


def test_the_kernels_builtin_types_still_work_as_types():
    def typed(out, /, SCALE):
        out[0] = isinstance(SCALE, int | float) + isinstance(SCALE, int)
        out[1] = kw.full((), SCALE, float) * float("2")

    out = np.zeros(2, np.float32)
    run(typed, out=out, SCALE=1.25)
    assert out.tolist() == [1, 2.5]


BOUND = st.none() | st.integers(-6, 6)
ENTRY = st.one_of(
    st.none(),
    st.integers(-3, 2),
    st.builds(slice, BOUND, BOUND, st.sampled_from([1, 2, -1, -3])),
    st.sampled_from([np.array([2, 0]), np.array([[1], [0], [1]])]),
)


@given(st.lists(ENTRY, max_size=4), st.none() | st.integers(0, 4), st.sampled_from([None, True]))
def test_indexing_agrees_with_numpy(entries, ellipsis, mask):
    if ellipsis is not None:
        entries = [*entries[:ellipsis], ..., *entries[ellipsis:]]
    x = np.arange(360, dtype=np.int32).reshape(3, 4, 5, 6)
    loaded = []

    def load(x, arrays):
        tiles = (array[...] for array in arrays)
        index = tuple(next(tiles) if isinstance(e, np.ndarray) else e for e in entries)
        loaded.append(np.asarray(kw.load(x, index, mask)))

    run(load, x=x, arrays=tuple(entry for entry in entries if isinstance(entry, np.ndarray)))
    np.testing.assert_array_equal(loaded[0], x[tuple(entries)], strict=True)

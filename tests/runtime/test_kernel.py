"""Launching: arguments, specialisation and aliasing."""

import pickle

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

import kernwright as kw


@kw.kernel
def shift(x: kw.Tensor, out: kw.Tensor, by: int = 1, BLOCK: kw.Const[int] = 16):
    for i in kw.grid(out.shape[0], BLOCK):
        out[i] = x[i] + by


@kw.kernel
def reverse(x: kw.Tensor, out: kw.Tensor):
    for i in kw.grid(out.shape[0], 8):
        out[i] = x[x.shape[0] - 1 - i.index]


@kw.kernel
def both(first: kw.Tensor, second: kw.Tensor):
    first[...] = 1
    second[...] = 2


def numbers(count=100, dtype=np.float32):
    return np.arange(count).astype(dtype)


def read_only():
    x = numbers()
    x.flags.writeable = False
    return x


@pytest.mark.parametrize(
    ("args", "keywords", "message"),
    [
        (([1.0, 2.0], numbers()), {}, "NumPy array"),
        ((3.0, numbers()), {}, "NumPy array"),
        ((numbers(dtype=np.float64), numbers()), {}, "float64"),
        ((numbers(dtype=">f4"), numbers()), {}, "f4"),
        ((numbers(dtype=object), numbers()), {}, "object"),
        ((np.ma.array(numbers()), numbers()), {}, "MaskedArray"),
        ((np.zeros((1,) * 9, np.float32), numbers()), {}, "limit is 8"),
        ((np.zeros((), np.float32), numbers()), {}, "0 axes"),
        ((None, numbers()), {}, "None"),
        ((numbers(50), numbers()), {}, "out of range"),
        ((numbers(), read_only()), {}, "read-only"),
        ((numbers(), as_strided(numbers(), (100,), (0,))), {}, "share memory"),
        ((numbers(),), {}, "no out"),
        ((numbers(), numbers(), 1, 16, 5), {}, "5 arguments"),
        ((numbers(), numbers(), 1), {"by": 2}, "twice"),
        ((numbers(), numbers(), 1.5), {}, "declared int"),
        ((numbers(), numbers(), 2**64), {}, "64 bits"),
        ((numbers(), numbers(), 1), {"BLOCK": 16.0}, "declared int"),
        ((numbers(), numbers(), 1), {"BLOCK": numbers()}, "declared int"),
        ((numbers(), numbers(), 1), {"BLOK": 16}, "did you mean BLOCK"),
        ((numbers(), numbers(), 1), {"device": "gpu"}, "unknown device"),
        ((numbers(), numbers(), 1), {"device": 0}, "a name"),
        ((numbers(), numbers(), 1), {"options": {"unroll": 2}}, "kw.Options"),
    ],
)
def test_bad_arguments_are_refused_even_after_good_ones(args, keywords, message):
    shift(numbers(), numbers(), 1)
    shift(numbers(), numbers(), 1, BLOCK=16)
    with pytest.raises(kw.Error, match=message):
        shift(*args, **keywords)


@pytest.mark.parametrize(
    "bad", [{"unroll": 0}, {"unroll": 2.0}, {"dot_order": "x"}, {"streaming": 1}]
)
def test_bad_options_are_refused(bad):
    with pytest.raises(kw.Error, match=next(iter(bad))):
        kw.Options(**bad)


def test_unusual_but_sound_arrays_work():
    class Subclass(np.ndarray):
        pass

    def misaligned():
        x = np.zeros(401, np.uint8)[1:].view(np.float32)
        x[:] = numbers()
        return x

    makers = [
        numbers,
        misaligned,
        lambda: numbers().view(Subclass),
        lambda: pickle.loads(pickle.dumps(numbers())),
        lambda: numbers(dtype=np.longlong),
        lambda: kw.asarray(numbers()),
    ]
    for make in makers * 2:
        out = make()
        shift(make(), out, np.int64(2))
        assert_array_equal(out, numbers() + 2)


@pytest.mark.parametrize("device", ["cpu", "interpreter"])
def test_an_input_is_read_as_it_was_at_launch(device):
    for _ in range(2):
        x = numbers(1000)
        shift(x[:-1], x[1:], device=device)
        assert_array_equal(x[1:], numbers(999) + 1)
        x = numbers(1000)
        reverse(x, x, device=device)
        assert_array_equal(x, numbers(1000)[::-1])
        shift(x, x, 5, device=device)
        assert_array_equal(x, numbers(1000)[::-1] + 5)


def test_outputs_may_interleave_but_not_share_elements():
    x = numbers(6)
    both(x[::2], x[1::2])
    assert x.tolist() == [1, 2] * 3
    with pytest.raises(kw.Error, match="both stored to"):
        both(x[::2], x[::2])


def test_a_thousand_lengths_take_few_compilations(home):
    @kw.kernel
    def centre(x: kw.Tensor, out: kw.Tensor):
        for row in kw.grid(x.shape[0], 4):
            out[row, :] = x[row, :] - kw.sum(x[row, :], axis=1, keepdims=True)

    before = kw.stats().compilations
    for length in [*range(998), 20_000, 50_000]:
        x = np.ones((3, length), np.float32)
        out = np.empty_like(x)
        centre(x, out)
        assert (out == 1 - length).all()
    assert 1 <= kw.stats().compilations - before <= 5


def test_constants_that_python_takes_as_equal_stay_apart():
    @kw.kernel
    def invert(x: kw.Tensor, out: kw.Tensor, C: kw.Const[object]):
        out[...] = 1 / (x[...] * C) + (x[...] * C * 100).astype(kw.float32)

    out, x = np.zeros(1, np.float32), np.full(1, 2, np.int8)
    results = []
    for constant in (0.0, -0.0, 1, 1.0) * 2:
        invert(x, out, C=constant)
        results.append(out[0])
    assert results == [np.inf, -np.inf, 0.5 - 56, 200.5] * 2


def test_source_gives_each_stage():
    args = numbers(), numbers()
    assert "store[i] out" in shift.source(*args, target="ir")
    assert "define i64 @launch" in shift.source(*args, target="llvm")
    assert "launch:" in shift.source(*args, target="asm")
    with pytest.raises(kw.Error, match="unknown target"):
        shift.source(*args, target="c")


@kw.kernel
def weighted(
    xs: tuple[kw.Tensor, ...], ys: tuple[kw.Tensor, ...], out: kw.Tensor, W: kw.Const[object]
):
    total = (xs[0][:] * W[0]).astype(kw.float32)
    for i in range(1, len(xs)):
        if xs[i] is not None:
            total += xs[i][:]
    for i in range(len(ys)):
        total -= ys[i][:]
    out[:] = total


def test_tuples_have_shortcuts_that_keep_them_apart(monkeypatch):
    x, out = np.full(4, 100, np.int8), numbers(4)
    launches = [
        ((x, x), [x], (1,), 100),
        ((x,), (x, x), (1,), -100),
        ((x, None), (x,), (1,), 0),
        ((x,), (), (2,), -56),
        ((x,), (), (2.0,), 200),
    ]
    for _ in range(2):
        for xs, ys, weights, expected in launches:
            weighted(xs, ys, out, weights)
            assert (out == expected).all()
        monkeypatch.setattr(weighted, "_launch", None)
    with pytest.raises(kw.Error, match="length"):
        weighted((x, x[:3]), [x], out, (1,))


def test_too_many_arguments_are_refused_before_compiling():
    before = kw.stats().compilations
    with pytest.raises(kw.Error, match="301 arrays and scalars, but the limit is 256"):
        weighted((numbers(),) * 300, (), numbers(), (1,))
    assert kw.stats().compilations == before

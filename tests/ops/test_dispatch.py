import numpy as np
import pytest

import kernwright as kw
from kernwright.ops import dispatch
from kernwright.runtime.devices import get_device

X = np.arange(6, dtype=np.float32).reshape(2, 3)
launches = []


@kw.op("test.Scale", reference=lambda x, bias=None, factor=2: x * factor, space={"BLOCK": [16, 32]})
def scale(x, bias=None, *, out, factor=2, **config):
    launches.append((config, get_device().name))
    out[...] = x * factor + (0 if bias is None else bias)


@kw.op("test.Range", reference=lambda x: (x.min(), x.max()), outputs=[((), "float32")] * 2)
def value_range(x, *, out):
    out[0][...], out[1][...] = x.min(), x.max()


def test_attributes_and_omitted_inputs():
    for factor in (2, 3, 2):
        (y,) = kw.ops.run("test.Scale", [X, None], {"factor": factor})
        assert type(y) is np.ndarray and np.array_equal(y, X * factor)


def test_the_decorated_function_stays_callable():
    assert np.array_equal(scale(X, X, factor=3), X * 4)
    assert launches[-1] == ({"BLOCK": 16}, "cpu")
    scale(X, BLOCK=64, device="interpreter")
    assert launches[-1] == ({"BLOCK": 64}, "interpreter")
    scale(X)
    assert launches[-1] == ({"BLOCK": 16}, "cpu")


def test_several_outputs():
    assert kw.ops.run("test.Range", [X]) == [0, 5]
    out = (np.empty((), np.float32), np.empty((), np.float32))
    assert value_range(X, out=out) == out == (0, 5)


def test_each_call_gets_a_new_output_and_a_given_one_is_returned():
    assert not np.shares_memory(scale(X), scale(X))
    out = np.zeros((3, 4), np.float32)[:, ::2].T
    assert scale(X, out=out) is out and np.array_equal(out, X * 2)


def test_arrays_in_give_arrays_out():
    y = scale(kw.asarray(X))
    assert isinstance(y, kw.Array) and np.array_equal(y.numpy(), X * 2)
    assert scale(X, out=y, factor=5) is y and np.array_equal(y.numpy(), X * 5)


def test_a_read_only_out_is_refused_on_a_warm_call_too():
    out = np.empty_like(X)
    scale(X, out=out)
    out.flags.writeable = False
    with pytest.raises(kw.Error, match="read-only"):
        scale(X, out=out)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: scale([1.0]), "not list"),
        (lambda: scale(np.ma.array(X)), "not MaskedArray"),
        (lambda: scale(X.astype(np.float64)), "dtype float64"),
        (lambda: scale(X.astype(">f4")), "dtype >f4"),
        (lambda: scale(X, out=X.T.copy()), r"out is float32\[3, 2\]"),
        (lambda: scale(X, out=X.astype(np.float16)), "out is float16"),
        (lambda: scale(X, out=3), "out must be an array"),
        (lambda: scale(X, X, X), "too many inputs"),
        (lambda: scale(X, fator=2), "no attribute 'fator'"),
        (lambda: value_range(X, out=X), "has 2 outputs"),
        (lambda: kw.ops.run("test.Scale", X), "a list of arrays"),
        (lambda: kw.ops.run("test.Scale", [X], [1]), "must be a dict"),
        (lambda: kw.ops.run("test.Scale", [X], device="abacus"), "abacus"),
        (lambda: kw.ops.run("com.microsoft.Gelu", [X], {"alpha": 1}), "no attribute 'alpha'"),
        (lambda: kw.ops.matmul(None, X), "cannot be omitted"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(kw.Error, match=message):
        call()


def test_what_is_remembered_is_bounded(monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_PLANS", 8)
    for size in range(50):
        assert scale(np.ones(size, np.float32)).sum() == 2 * size
    assert len(dispatch._plans) <= 8

"""What launch code can do with an array on a GPU, held to what NumPy does with its own."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

import kernwright as kw
from kernwright.runtime.transfers import download, upload


def draw_view(draw, x):
    """A function that takes some view of arrays like `x`."""
    kind = draw(st.sampled_from(["index", "index", "transpose", "reshape", "reshape", "broadcast"]))
    if kind == "index":
        index = draw(arrays.basic_indices(x.shape, allow_newaxis=True, max_dims=6))
        items = index if isinstance(index, tuple) else (index,)
        return lambda x: x[items if ... in items else (*items, ...)]
    if kind == "transpose":
        order = draw(st.permutations(range(x.ndim)))
        return lambda x: x.transpose(order)
    if kind == "broadcast":
        shape = [draw(st.integers(1, 3)) if size == 1 else size for size in x.shape]
        return lambda x: np.broadcast_to(x, shape)
    shape, left = [], x.size
    for _ in range(draw(st.integers(0, 3)) if x.size else 0):
        shape.append(draw(st.sampled_from([n for n in range(1, left + 1) if not left % n])))
        left //= shape[-1]
    return lambda x: x.reshape(*shape, -1, copy=False)


@settings(max_examples=250)
@given(st.data(), st.sampled_from([kw.uint8, kw.float16, kw.int64]))
def test_views_are_numpys(webgpu, data, dtype):
    host = np.arange(240).astype(dtype).reshape(4, 6, 10)
    resident = first = upload(host, webgpu)
    for _ in range(4):
        view = draw_view(data.draw, host)
        try:
            host = view(host)
        except ValueError:
            with pytest.raises(ValueError, match="copy"):
                view(resident)
        else:
            resident = view(resident)
    assert resident.allocation is first.allocation
    assert_array_equal(download(resident), host, strict=True)
    for flag in ("c_contiguous", "f_contiguous", "writeable"):
        assert getattr(resident.flags, flag) == getattr(host.flags, flag)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: np.moveaxis(x, 0, -1),
        lambda x: np.flip(x, 2),
        lambda x: np.expand_dims(x, (0, -1)),
        lambda x: np.atleast_2d(x[0, 0]),
        lambda x: np.squeeze(x[:1, :, 2:3]),
        lambda x: np.reshape(x, (6, -1)),
        lambda x: np.ravel(x),
        lambda x: np.transpose(x, (1, 0, 2)).mT,
        lambda x: x.swapaxes(0, 1).view(np.uint32),
        lambda x: x[1:].view(np.uint8),
        lambda x: x.view(np.int64),
        lambda x: list(x)[1],
    ],
)
def test_numpys_functions_give_views(webgpu, view):
    host = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    resident = upload(host, webgpu)
    assert view(resident).allocation is resident.allocation
    assert_array_equal(download(view(resident)), view(host), strict=True)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x[2],
        lambda x: x[0, 0, 0],
        lambda x: x[..., ...],
        lambda x: x[::0],
        lambda x: x.reshape(4),
        lambda x: x.reshape(-1, -1),
        lambda x: x[:0].reshape(0, -1),
        lambda x: x.transpose(0, 0),
        lambda x: x.transpose(0),
        lambda x: x.squeeze(0),
        lambda x: x[:1].reshape(3, 1).squeeze(0),
        lambda x: x.T.view(np.uint8),
        lambda x: x.view(np.int64),
        lambda x: np.broadcast_to(x, (3, 3)),
        lambda x: np.broadcast_to(x, (3,)),
        lambda x: len(x[0, 0, ...]),
    ],
)
def test_what_numpy_refuses_is_refused(webgpu, mistake):
    host = np.zeros((2, 3), np.int32)
    with pytest.raises((ValueError, IndexError, TypeError)) as numpys:
        mistake(host)
    with pytest.raises(numpys.type):
        mistake(upload(host, webgpu))


@given(*[st.slices(12)] * 2)
def test_views_overlap_where_numpys_do(webgpu, first, second):
    host = np.zeros(12, np.float16)
    resident = upload(host, webgpu)
    for shares in (np.shares_memory, np.may_share_memory):
        assert shares(resident[first], resident[second]) == shares(host[first], host[second])
        assert not shares(resident[first], upload(host, webgpu))
        assert not shares(host, resident[first])


def test_values_are_read_when_they_are_needed(webgpu):
    host = np.arange(6, dtype=np.int32).reshape(2, 3)
    x = upload(host, webgpu)
    assert (x[1, 2], x.max(), x.tolist(), int(x[1, 1, ...])) == (5, 5, host.tolist(), 4)
    assert_array_equal(x[x > 2] * 2, [6, 8, 10])
    assert_array_equal(np.concatenate([x, host]), np.concatenate([host, host]))


@pytest.mark.parametrize("dtype", [kw.uint8, kw.bfloat16, kw.float32, kw.int64])
def test_assigning_touches_only_the_view(webgpu, dtype):
    def assign(x):
        x[1] = np.arange(7)
        x[::2, 1:4] = 9
        x[:, 1:] = x[:, :-1]
        np.copyto(x[3:], x.T.reshape(4, 7)[:1])
        x[0, :1].fill(3)
        x[2] = np.zeros_like(x[2])
        return np.asarray(x)

    host = np.arange(28).reshape(4, 7).astype(dtype)
    assert_array_equal(assign(upload(host, webgpu)), assign(host), strict=True)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: np.asarray(x).fill(1),
        lambda x: np.add(x, 1, out=x),
        lambda x: np.add.at(x, 0, 1),
        lambda x: x.__iadd__(1),
        lambda x: x.sort(),
        lambda x: np.put(x, 0, 1),
        lambda x: np.cumsum(x, 0, out=x),
        lambda x: x.T.reshape(-1).fill(1),
        lambda x: x.astype(x.dtype, copy=False).fill(1),
        lambda x: x.flat.__setitem__(0, 1),
        lambda x: x.__setitem__([0], 1),
        lambda x: np.broadcast_to(x, x.shape).fill(1),
    ],
)
def test_a_write_that_would_be_lost_is_an_error(webgpu, write):
    with pytest.raises((kw.Error, ValueError), match=r"read-only|cannot write|only at integers"):
        write(upload(np.zeros((2, 3), np.float32), webgpu))


def test_it_has_no_address_to_give(webgpu):
    x = upload(np.zeros(3, np.float32), webgpu)
    assert not any(hasattr(x, name) for name in ("ctypes", "data", "__array_interface__"))
    with pytest.raises(kw.Error, match="cannot be pickled"):
        copy.deepcopy(x)

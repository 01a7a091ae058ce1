"""Arrays on their way to a GPU and back, alone and as the arguments of a launch."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kernwright as kw
from kernwright import dtypes
from kernwright.runtime.devices import default_device
from kernwright.runtime.kernel import Kernel, launcher
from kernwright.runtime.transfers import upload

pytestmark = pytest.mark.webgpu


@kw.kernel
def double(x: kw.Tensor, out: kw.Tensor):
    for index in kw.grid(out.shape, (16,) * out.ndim):
        out[index] = x[index] * 2


@kw.kernel
def scale(x: kw.Tensor, out: kw.Tensor, factor: int):
    for i in kw.grid(x.shape[0], 64):
        out[i] = x[i] * factor


@kw.kernel
def reverse(x: kw.Tensor, out: kw.Tensor):
    for i in kw.grid(out.shape[0], 8):
        out[i] = x[x.shape[0] - 1 - i.index]


@kw.kernel
def both(first: kw.Tensor, second: kw.Tensor):
    for i in kw.grid(first.shape[0], 64):
        first[i], second[i] = 1, 2


def on_gpu(x):
    return kw.asarray(x, device="webgpu")


def misaligned(memory):
    return np.ndarray((20, 9), memory.dtype, memory, 1, (10 * memory.itemsize + 1, memory.itemsize))


VIEWS = {
    "plain": lambda x: x[:20],
    "transposed": lambda x: x[:20].T,
    "reversed": lambda x: x[19::-1, ::-1],
    "with gaps": lambda x: x[1:40:2, 3:20],
    "with wide gaps": lambda x: x[::-40, 5:7],
    "misaligned": misaligned,
    "empty": lambda x: x[:0],
    "no axes": lambda x: x[3, 5, ...],
}


def numbered(dtype):
    return (np.arange(3000 * 33) % 61).astype(dtype).reshape(3000, 33)


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_any_array_comes_back_as_it_went(dtype):
    for view in (*VIEWS.values(), lambda x: np.broadcast_to(x[::90, :1], (2, 34, 5))):
        host = view(numbered(dtype))
        assert_array_equal(on_gpu(host).numpy(), host, strict=True)


def test_strides_are_kept_unless_the_gaps_would_cost_more_than_the_elements(webgpu):
    x = numbered(kw.float32)
    for host in (x.T, x[::-1], x[:, ::2], np.broadcast_to(x[0], (1 << 30, 33))):
        assert upload(host, webgpu).strides == host.strides
    assert upload(x[:, 0], webgpu).allocation.size < 2 * x[:, 0].nbytes


def test_a_narrow_view_of_a_large_array_is_read():
    x = numbered(kw.float16)
    assert_array_equal(on_gpu(x)[::-1, 7].numpy(), x[::-1, 7])


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_launch_changes_only_the_elements_of_a_host_output(view):
    x, out, expected = numbered(kw.int32), -numbered(kw.int32), -numbered(kw.int32)
    view(expected)[...] = view(x) * 2
    double(view(x), view(out), device="webgpu")
    assert_array_equal(out, expected)


def test_what_a_kernel_leaves_of_a_host_output_is_kept():
    out = np.full(100, 7, np.int32)
    scale(np.ones(70, np.int32), out, 3, device="webgpu")
    assert out.tolist() == [3] * 70 + [7] * 30


def test_torch_tensors_are_copied_there_and_back(require):
    torch = require("torch")
    x, out = torch.arange(60.0).bfloat16().view(6, 10), torch.zeros(10, 6).bfloat16()
    double(x.T, out, device="webgpu")
    assert torch.equal(out, x.T * 2)


def test_copies_are_the_arrays_own():
    host = np.zeros(4, np.float32)
    x = on_gpu(host)
    host += 1
    x.numpy()[...] = 2
    assert x.numpy().tolist() == [0] * 4


def test_moving_between_devices():
    x = on_gpu(np.arange(6, dtype=np.int32))
    back, alias = kw.asarray(x[::2], device="cpu"), kw.asarray(x, device="webgpu:portable")
    assert (x.device, back.device, alias.device) == ("webgpu", "cpu", "webgpu:portable")
    scale(alias, alias, 2)
    assert back.numpy().tolist() == [0, 2, 4]
    assert x.numpy().tolist() == kw.asarray(x).numpy().tolist() == [0, 2, 4, 6, 8, 10]


@pytest.mark.parametrize("place", [np.asarray, on_gpu], ids=["host", "resident"])
@pytest.mark.parametrize(
    ("source", "target"),
    [(slice(None), slice(None)), (slice(100), slice(100, None)), (slice(150), slice(50, None))],
    ids=["same", "apart", "shifted"],
)
def test_inputs_are_read_as_they_were_at_launch(place, source, target):
    expected = np.arange(200, dtype=np.int32)
    x = place(expected.copy())
    for _ in range(2):  # The second launch is warm.
        reverse(x[source], x[target], device="webgpu")
        scale(x[source], x[target], 3, device="webgpu")
        expected[target] = expected[source][::-1]
        expected[target] = expected[source] * 3
    assert_array_equal(np.asarray(x), expected)


@pytest.mark.parametrize("place", [np.asarray, on_gpu], ids=["host", "resident"])
def test_outputs_that_cannot_be_written_are_refused_on_a_warm_kernel_too(place):
    x, y = place(np.zeros(200, np.int32)), place(np.zeros(200, np.int32))
    both(x[:100], y[50:150], device="webgpu")
    both(x[:100], x[100:], device="webgpu")
    with pytest.raises(kw.Error, match="first and second are both stored to"):
        both(x[:100], x[50:150], device="webgpu")
    fixed = np.broadcast_to(y, 200) if place is np.asarray else y.broadcast_to((200,))
    with pytest.raises(kw.Error, match="second is read-only"):
        both(x[:100], fixed[50:150], device="webgpu")
    with pytest.raises(kw.Error, match="make elements share memory"):
        both(x[:9], on_gpu(np.broadcast_to(np.int32(0), 9)), device="webgpu")


def test_a_warm_launch_takes_the_shortcut_and_sees_new_values(webgpu, monkeypatch):
    small, out = np.zeros(4, np.int32), kw.empty(4, kw.int32, "webgpu")
    resident, quick = upload(small, webgpu), launcher(scale, None)
    with default_device("webgpu"):
        scale(small, out, 2)
        monkeypatch.setattr(Kernel, "_launch", None)
        for value in (1, 2, 1):
            small[...] = value
            scale(small, out, 2)
            quick(small, resident, 2)
            assert out.numpy().tolist() == resident.tolist() == [2 * value] * 4


def test_a_scalar_of_the_wrong_type_is_refused_on_a_warm_kernel():
    x = on_gpu(np.ones(4, np.int32))
    scale(x, x, 1)
    for factor in (1.0, True, np.ones(1, np.int32)):
        with pytest.raises(kw.Error, match="factor is declared int"):
            scale(x, x, factor)


def test_memory_lives_as_long_as_a_view_and_no_longer(webgpu):
    x = upload(np.arange(1000, dtype=np.int32), webgpu)
    out, view, allocation = kw.empty(500, kw.int32, "webgpu"), x[::2], weakref.ref(x.allocation)
    del x
    gc.disable()
    try:
        for _ in range(2):
            scale(view, out, 2, device="webgpu")
        del view
        assert allocation() is None
    finally:
        gc.enable()
    # The launch may still be waiting when its input's buffer is used again.
    on_gpu(np.zeros(1000, np.int32))
    assert_array_equal(out.numpy(), 4 * np.arange(500))


def test_threads_launch_at_once():
    def work(number):
        x = on_gpu(np.full(300, number, np.int32))
        for _ in range(10):
            x, last = kw.empty(300, kw.int32, "webgpu"), x
            scale(last, x, 2)
        return set(x.numpy().tolist())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == [{1024 * n} for n in range(12)]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda x: scale(x, x, 2, device="cpu"), "x is on webgpu, but the launch is on cpu; move"),
        (lambda x: scale(x, x, 2, device="interpreter"), "but the launch is on interpreter"),
        (lambda x: scale(x, kw.empty(6), 2), "arrays on cpu and webgpu; name one"),
        (lambda x: x.reshape(2, 3).T.reshape(6), "cannot reshape"),
        (lambda x: x[6], "cannot index"),
        (lambda x: x[1.5:], "cannot index"),
        (lambda x: x.transpose(1), "cannot transpose"),
        (lambda x: x.broadcast_to((4,)), "cannot broadcast"),
        (np.from_dlpack, r"DLPack cannot share .* on webgpu.*\.numpy\(\)"),
        (lambda x: kw.empty(-1, device="webgpu"), "negative"),
        (lambda x: kw.empty((1 << 40, 1 << 40), device="webgpu"), "array of shape"),
        (lambda x: on_gpu(np.zeros(1)), "float64"),
    ],
)
def test_what_cannot_be_done_is_an_error(action, message):
    with pytest.raises(kw.Error, match=message):
        action(on_gpu(np.zeros(6, np.float32)))

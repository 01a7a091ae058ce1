import numpy as np
import pytest

import kernwright as kw
from kernwright.errors import LimitError


def numbered(*shape, dtype=np.float32):
    return (np.arange(np.prod(shape)) % 251).reshape(shape).astype(dtype)


@pytest.fixture
def tight(limited):
    return limited(binding_bytes=2048, binding_alignment=256, loop_cap=None)


@kw.kernel
def copy(x: kw.Tensor, out: kw.Tensor):
    for m, n in kw.grid(x.shape, (4, 4)):
        out[m, n] = x[m, n]


VIEWS = {
    "plain": lambda x: x,
    "turned": lambda x: x.T,
    "backwards": lambda x: x[::-1, ::-1],
    "inside": lambda x: x[5:, 3:-2],
}


@pytest.mark.parametrize(
    ("view", "dtype"),
    [*((x, np.float32) for x in VIEWS), ("inside", np.uint8), ("plain", np.int64)],
)
def test_boxes_of_steps_each_bind_one_window(tight, view, dtype):
    x = VIEWS[view](numbered(60, 52, dtype=dtype))
    out = np.zeros(x.shape, dtype)
    copy(x, out, device=tight.name)
    np.testing.assert_array_equal(out, x)
    assert len(tight.dispatched) > 1 and {buffers for buffers, _ in tight.dispatched} == {2}


@kw.kernel
def gather(table: kw.Tensor, rows: kw.Tensor, out: kw.Tensor):
    for m in kw.grid(rows.shape[0], 4):
        out[m, :] = table[rows[m], :]


def test_a_gather_chooses_among_windows(tight):
    table, rows = numbered(300, 7), np.random.default_rng(0).integers(-5, 305, 200).astype(np.int32)
    out = np.full((200, 7), np.nan, np.float32)
    gather(table, rows, out, device=tight.name)
    inside = (rows >= 0) & (rows < 300)
    np.testing.assert_array_equal(out, table[rows % 300] * inside[:, None])
    assert {buffers for buffers, _ in tight.dispatched} == {5 + 2}


@kw.kernel
def column_sums(x: kw.Tensor, out: kw.Tensor):
    for b, n in kw.grid(out.shape, (None, 8)):
        total = kw.zeros((n,), kw.float32)
        for k in kw.tiles(x.shape[1], 4):
            total += kw.sum(x[b, k, n], axis=0)
        out[b, n] = total


def test_a_step_takes_only_the_windows_that_it_reaches_over(tight):
    x, out = numbered(9, 41, 20), np.zeros((9, 20), np.float32)
    column_sums(x, out, device=tight.name)
    np.testing.assert_array_equal(out, x.sum(1))
    assert {buffers for buffers, _ in tight.dispatched} == {2 + 1}


def test_too_many_windows_are_an_error(limited):
    device = limited(binding_bytes=2048, bindings=8)
    with pytest.raises(LimitError, match=r"(?s)needs 18 buffer bindings.* 8\n.*each 2,048 bytes"):
        gather(numbered(1024, 8), np.zeros(4, np.int32), numbered(4, 8), device=device.name)


@pytest.mark.slow
def test_a_tensor_beyond_the_adapters_own_limit(webgpu):
    if webgpu.target.binding_bytes > 1 << 28:
        pytest.skip("this adapter binds more than a test should allocate")
    rows = webgpu.target.binding_bytes // 4096 + 3
    table = np.broadcast_to(np.arange(rows, dtype=np.float32)[:, None], (rows, 1024)).copy()
    chosen, out = np.array([0, rows - 4, rows - 3, rows - 1], np.int32), numbered(4, 1024)
    gather(table, chosen, out, device="webgpu")
    np.testing.assert_array_equal(out, table[chosen])

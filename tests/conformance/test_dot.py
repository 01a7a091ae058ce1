"""`dot`, mostly on small whole numbers, where a dropped or repeated term cannot hide."""

import numpy as np
import pytest

import kernwright as kw

from .harness import DTYPES, assert_close, assert_equal, normal, poisoned, whole, wide


@kw.kernel
def matmul(
    a: kw.Tensor,
    b: kw.Tensor,
    out: kw.Tensor,
    BM: kw.Const[int] = 32,
    BN: kw.Const[int] = 64,
    BK: kw.Const[int] = 16,
):
    for m, n in kw.grid(out.shape, (BM, BN)):
        acc = kw.zeros((m, n), out.dtype)
        for k in kw.tiles(a.shape[1], BK):
            acc += kw.dot(a[m, k], b[k, n])
        out[m, n] = acc


def check(device, a, b, dtype=kw.float32, **blocks):
    out = poisoned((a.shape[0], b.shape[1]), dtype)
    matmul(a, b, out, device=device, **blocks)
    with np.errstate(invalid="ignore"):
        assert_equal(out, (wide(a)[:, :, None] * wide(b)).sum(1), f"{a.shape} by {b.shape}")


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        *[(dtype, dtype, kw.float32) for dtype in DTYPES[:3]],
        *[(dtype, dtype, kw.int32) for dtype in (kw.int8, kw.int32, kw.bool)],
        (kw.uint8, kw.int8, kw.int32),
        (kw.uint32, kw.uint32, kw.uint32),
        (kw.int64, kw.int64, kw.int64),
        (kw.float16, kw.int8, kw.float32),
    ],
    ids=str,
)
def test_every_dtype(device, left, right, result):
    check(device, whole((37, 211), left), whole((211, 71), right, seed=1), result)


def test_empty_single_and_prime_sizes(device):
    for m, k, n in [(0, 3, 3), (3, 0, 3), (1, 1, 1), (1, 97, 131), (67, 13, 1), (64, 32, 128)]:
        check(device, whole((m, k)), whole((k, n), seed=1))


@pytest.mark.parametrize("blocks", [(1, 1, 1), (5, 7, 3), (256, 256, 256)], ids=str)
def test_blocks_of_any_size(device, blocks):
    constants = dict(zip(("BM", "BN", "BK"), blocks, strict=True))
    check(device, whole((13, 19)), whole((19, 23), seed=1), **constants)


def test_strided_operands(device):
    a, b = whole((74, 74)), whole((74, 74), seed=1)
    check(device, a.T, b.T)
    check(device, a[::-2, ::2], b[::2, ::-1])
    check(device, np.broadcast_to(a[0], (5, 74)), np.broadcast_to(b[:, :1], (74, 19)))


def test_nan_and_infinities_reach_only_their_own_row_and_column(device):
    a, b = whole((37, 19)), whole((19, 71), seed=1)
    a[36, 18], a[2, 0], b[18, 70], b[16, 3] = np.nan, np.inf, -np.inf, np.inf
    check(device, a, b)


def test_rounding_is_that_of_float32_and_repeats_bit_for_bit(device):
    a, b = normal((65, 500)), normal((500, 130), seed=1)
    first, second = poisoned((65, 130)), poisoned((65, 130))
    matmul(a, b, first, device=device)
    matmul(a, b, second, device=device)
    assert_close(first, wide(a) @ wide(b), 0, 1e-4)
    assert first.tobytes() == second.tobytes()


def test_computed_transposed_and_gathered_operands(device):
    @kw.kernel
    def products(a: kw.Tensor, b: kw.Tensor, rows: kw.Tensor, out: kw.Tensor):
        for m, n in kw.grid(out.shape[1:], (8, 16)):
            out[0, m, n] = (a[m, :] + 1) @ (b[n, :] - 1).T
            out[1, m, n] = kw.dot(b[n, :], a[m, :].T).T
            out[2, m, n] = kw.dot(a[rows[m], :], b[n, :].T) * 2 - a[m, 0, None]
            out[3, m, n] = kw.dot(a[m, 0][:, None], b[n, 0][None, :])

    a, b, rows = whole((11, 29)), whole((21, 29), seed=1), np.arange(11)[::-1] // 2
    out = poisoned((4, 11, 21))
    products(a, b, rows, out, device=device)
    gathered = a[rows] @ b.T * 2 - a[:, :1]
    assert_equal(out, [(a + 1) @ (b - 1).T, a @ b.T, gathered, a[:, :1] * b[:, 0]])


@pytest.mark.parametrize("depth", [0, 5, 200_003])
def test_a_whole_inner_axis_of_any_length(device, depth):
    @kw.kernel
    def whole_depth(a: kw.Tensor, b: kw.Tensor, out: kw.Tensor):
        for m, n in kw.grid(out.shape, (4, 16)):
            out[m, n] = kw.dot(a[m, :], b[:, n])

    a, b, out = whole((5, depth)), whole((depth, 17), seed=1), poisoned((5, 17))
    whole_depth(a, b, out, device=device)
    assert_equal(out, wide(a) @ wide(b))


@pytest.mark.parametrize("stage", [False, True])
@pytest.mark.parametrize("depth", [16, 12])
def test_an_operand_that_unpacks_its_terms(device, stage, depth):
    @kw.kernel
    def nibbles(a: kw.Tensor, packed: kw.Tensor, out: kw.Tensor):
        for m, n in kw.grid(out.shape[1:], (8, 64)):
            k = kw.arange(kw.static(a.shape[1]))
            out[0, m, n] = kw.dot(a[m, :], packed[k >> 3, n] >> 4 * (k & 7)[:, None] & 15)
            out[1, m, n] = kw.dot(a[m, :], packed[(k >> 3)[::-1], n] & 15)

    a, out = whole((9, 45)), poisoned((2, 9, 70))
    packed, k = np.random.default_rng(0).integers(0, 2**31, (6, 70), np.int32), np.arange(45)
    options = kw.Options(dot_order="columns", stage_right=stage, depth=depth)
    nibbles(a, packed, out, device=device, options=options)
    unpacked = packed[k >> 3] >> 4 * (k & 7)[:, None] & 15, packed[k[::-1] >> 3] & 15
    assert_equal(out, [a @ b for b in unpacked])


@pytest.mark.parametrize("terms", [8, 40])
def test_static_sizes_of_a_transposed_operand(device, terms):
    @kw.kernel
    def scores(q: kw.Tensor, keys: kw.Tensor, out: kw.Tensor):
        for n in kw.grid(keys.shape[0], 16):
            out[:, n] = kw.dot(q[: kw.static(len(q)), : kw.static(q.shape[1])], keys[n, :].T)

    q, keys, out = whole((2, terms)), whole((21, terms), kw.float16, 1), poisoned((2, 21))
    scores(q, keys, out, device=device)
    assert_equal(out, q @ wide(keys).T)

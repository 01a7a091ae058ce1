"""Whole kernels, written as a user would write them, against NumPy in float64."""

import math

import numpy as np
import pytest

import kernwright as kw

from .harness import assert_close, assert_equal, normal, poisoned, whole, wide


def reference_softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


@kw.kernel
def flash_attention(
    q: kw.Tensor, k: kw.Tensor, v: kw.Tensor, out: kw.Tensor, scale: float, CAUSAL: kw.Const[bool]
):
    depth = kw.static(v.shape[3])
    for b, h, m in kw.grid(q.shape[:3], (None, None, 32)):
        queries = q[b, h, m, :] * scale
        peak = kw.full((m,), -math.inf, kw.float32)
        total = kw.zeros((m,), kw.float32)
        acc = kw.zeros((m, depth), kw.float32)
        for n in kw.tiles(m.stop if CAUSAL else k.shape[2], 48):
            scores = kw.dot(queries, k[b, h, n, :].T)
            if CAUSAL:
                scores = kw.where(m.index[:, None] >= n.index[None, :], scores, -math.inf)
            new_peak = kw.maximum(peak, kw.max(scores, axis=1))
            weights = kw.exp(scores - new_peak[:, None])
            correction = kw.exp(peak - new_peak)
            total = total * correction + kw.sum(weights, axis=1)
            acc = acc * correction[:, None] + kw.dot(weights, v[b, h, n, :])
            peak = new_peak
        out[b, h, m, :] = acc / total[:, None]


@pytest.mark.parametrize("causal", [False, True], ids=["full", "causal"])
@pytest.mark.parametrize(("dtype", "depth"), [(kw.float32, 64), (kw.float16, 40)], ids=str)
def test_flash_attention(device, causal, dtype, depth):
    q, k, v = (normal((2, 101, 3, depth), dtype, seed).swapaxes(1, 2) for seed in range(3))
    out = poisoned(q.shape, dtype)
    flash_attention(q, k, v, out, depth**-0.5, CAUSAL=causal, device=device)
    scores = wide(q) @ wide(k).swapaxes(2, 3) / math.sqrt(depth)
    if causal:
        scores = np.where(np.tri(101), scores, -np.inf)
    relative = 1e-5 if dtype == kw.float32 else 1e-3
    assert_close(out, reference_softmax(scores) @ wide(v), relative, 1e-5)


@pytest.mark.parametrize("length", [1, 100, 4096, 300_007])
def test_softmax(device, length):
    @kw.kernel
    def softmax(x: kw.Tensor, out: kw.Tensor, scale: float):
        for rows in kw.grid(x.shape[0], 4):
            v = x[rows, :].astype(kw.float32) * scale
            e = kw.exp(v - kw.max(v, axis=1, keepdims=True))
            out[rows, :] = e / kw.sum(e, axis=1, keepdims=True)

    x, out = normal((6, length), kw.float16) - 200, poisoned((6, length))
    softmax(x, out, 2.0, device=device)
    assert_close(out, reference_softmax(2 * wide(x)), 1e-4, 0)


@pytest.mark.parametrize("length", [77, 100_003])
def test_layer_norm(device, length):
    @kw.kernel
    def layer_norm(x: kw.Tensor, weight: kw.Tensor, out: kw.Tensor, epsilon: float):
        for m in kw.grid(x.shape[0], 2):
            centred = x[m, :] - kw.sum(x[m, :], axis=1, keepdims=True) / x.shape[1]
            variance = kw.sum(centred**2, axis=1, keepdims=True) / x.shape[1]
            out[m, :] = centred * kw.rsqrt(variance + epsilon) * weight[:]

    x, weight, out = normal((5, length)) + 3, normal(length, seed=1), poisoned((5, length))
    layer_norm(x, weight, out, 1e-5, device=device)
    centred = wide(x) - wide(x).mean(1, keepdims=True)
    assert_close(out, centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * weight, 1e-4, 1e-4)


def test_an_embedding_gather(device):
    @kw.kernel
    def embed(table: kw.Tensor, tokens: kw.Tensor, out: kw.Tensor):
        for b, t in kw.grid(tokens.shape, (None, 8)):
            out[b, t, :] = table[tokens[b, t], :]

    table, tokens = (
        normal((211, 77), kw.bfloat16),
        np.random.default_rng(0).integers(0, 211, (3, 29)),
    )
    out = poisoned((3, 29, 77), kw.bfloat16)
    embed(table, tokens, out, device=device)
    assert_equal(out, table[tokens])


def test_a_row_scatter_and_a_scatter_add(device):
    @kw.kernel
    def scatter(x: kw.Tensor, rows: kw.Tensor, moved: kw.Tensor, summed: kw.Tensor):
        for m, n in kw.grid(x.shape, (8, 32)):
            moved[rows[m], n] = x[m, n]
            kw.atomic_add(summed, (rows[m] % 5, n), x[m, n])

    x, rows = whole((101, 45)), np.random.default_rng(0).permutation(101).astype(np.int32)
    moved, summed = poisoned(x.shape), np.zeros((5, 45), np.float32)
    scatter(x, rows, moved, summed, device=device)
    assert_equal(moved[rows], x)
    assert_equal(summed, [x[rows % 5 == i].sum(0) for i in range(5)])


def test_a_parallel_scan(device):
    @kw.kernel
    def scan(x: kw.Tensor, totals: kw.Tensor, out: kw.Tensor, BLOCK: kw.Const[int] = 256):
        for m in kw.grid(x.shape[0], BLOCK):
            totals[m.start // BLOCK] = kw.sum(x[m])
        carry = 0
        for k in kw.tiles(totals.shape[0], 16):
            block = totals[k]
            totals[k] = carry + kw.cumsum(block) - block
            carry += kw.sum(block)
        for m in kw.grid(x.shape[0], BLOCK):
            out[m] = totals[m.start // BLOCK] + kw.cumsum(x[m])

    x, out = whole(10_007, kw.int8), poisoned(10_007, kw.int32)
    scan(x, poisoned(40, kw.int32), out, device=device)
    assert_equal(out, wide(x).cumsum())


def test_a_histogram(device):
    @kw.kernel
    def histogram(x: kw.Tensor, counts: kw.Tensor, low: float, width: float):
        for m in kw.grid(x.shape[0], 512):
            bins = kw.floor((x[m] - low) / width).astype(kw.int32)
            kw.atomic_add(counts, bins, 1, mask=(bins >= 0) & (bins < counts.shape[0]))

    # The values lie midway between multiples of 1/64, so that rounding moves none across an edge.
    x, counts = (np.floor(normal(100_003) * 64) + 0.5) / 64, np.zeros(16, np.int32)
    histogram(x, counts, -2.0, 0.25, device=device)
    assert_equal(counts, np.histogram(wide(x), 16, (-2, 2))[0])


def test_a_padded_convolution(device):
    @kw.kernel
    def convolve(x: kw.Tensor, w: kw.Tensor, out: kw.Tensor):
        for o, t in kw.grid(out.shape, (8, 32)):
            acc = kw.zeros((o, t))
            for tap in range(w.shape[2]):
                source = t + (tap - 1)
                inside = (source.index >= 0) & (source.index < x.shape[1])
                for c in kw.tiles(x.shape[0], 4):
                    acc += kw.dot(w[o, c, tap], kw.load(x, (c, source), mask=inside))
            out[o, t] = acc

    x, w, out = whole((7, 71)), whole((11, 7, 3), seed=1), poisoned((11, 71))
    convolve(x, w, out, device=device)
    padded = np.pad(wide(x), ((0, 0), (1, 1)))
    assert_equal(out, sum(w[:, :, tap] @ padded[:, tap : tap + 71] for tap in range(3)))

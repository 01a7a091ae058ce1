"""No way of dealing tiles out to threads may change a result. The interpreter is the oracle."""

import math
import random

import numpy as np
import pytest

import kernwright as kw

from ...conformance.harness import assert_close, poisoned, whole

pytestmark = pytest.mark.webgpu
DEVICES = ("webgpu", "webgpu:portable", "webgpu:gpu")


@kw.kernel
def product(a: kw.Tensor, b: kw.Tensor, out: kw.Tensor, bm: int, bn: int):
    for m, n in kw.grid(out.shape, (bm, bn)):
        out[m, n] = kw.dot(a[m, :], b[:, n]) - a[m, 0, None]


@kw.kernel
def running_product(a: kw.Tensor, b: kw.Tensor, out: kw.Tensor, bm: int, bn: int):
    for m, n in kw.grid(out.shape, (bm, bn)):
        acc = kw.zeros((m, n), kw.float32)
        for k in kw.tiles(a.shape[1], 24):
            acc += kw.dot(a[m, k], b[k, n])
        out[m, n] = acc


@kw.kernel
def attention(a: kw.Tensor, b: kw.Tensor, out: kw.Tensor, bm: int, bn: int):
    for m in kw.grid(a.shape[0], bm):
        peak, total = kw.full((m,), -math.inf), kw.zeros((m,))
        acc = kw.zeros((m, b.shape[0]))
        for n in kw.tiles(b.shape[1], bn):
            scores = kw.dot(a[m, :], b[:, n]) / 64
            top = kw.maximum(peak, kw.max(scores, axis=1))
            weights, decay = kw.exp(scores - top[:, None]), kw.exp(peak - top)
            total = total * decay + kw.sum(weights, axis=1)
            acc, peak = acc * decay[:, None] + kw.dot(weights, b[:, n].T), top
        out[m, :] = (kw.sum(acc, axis=1) / total)[:, None]


@kw.kernel
def statistics(a: kw.Tensor, b: kw.Tensor, out: kw.Tensor, bm: int, bn: int):
    for m, n in kw.grid(out.shape, (bm, bn)):
        rows, columns = a[m, :], b[:, n]
        along = kw.sum(rows, axis=1) + kw.argmax(rows, axis=1) + kw.min(rows * rows, axis=1)
        out[m, n] = along[:, None] + kw.max(columns, axis=0) + kw.sum(columns)


@kw.kernel
def scans(a: kw.Tensor, b: kw.Tensor, out: kw.Tensor, bm: int, bn: int):
    for m, n in kw.grid(out.shape, (bm, bn)):
        outer = a[m, 0, None] + b[0, n]
        down = kw.cumsum(outer, axis=0)
        out[m, n] = kw.cumsum(down.T, axis=0).T - kw.cumsum(down, axis=1) / 2


KERNELS = (product, running_product, attention, statistics, scans)
CHOICES = {
    "workgroup_size": (None, None, 1, 4, 8, 32, 64, 256),
    "row_threads": (None, None, 1, 4, 16),
    "unroll": (None, None, 1, 2, 3, 4),
    "register_rows": (None, 1, 2, 3, 4),
    "register_columns": (None, 1, 3, 4, 8),
    "stage_left": (None, False, True),
    "stage_right": (None, False, True),
    "depth": (None, 4, 6, 8),
    "grid_order": (None, "columns"),
    "prefetch": (None, 64, 1024),
}
SEEDS = [pytest.param(n, marks=[pytest.mark.slow] * (n >= 15)) for n in range(120)]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_options_and_shapes(seed):
    choose = random.Random(seed).choice
    kernel, device = KERNELS[seed % len(KERNELS)], DEVICES[seed % len(DEVICES)]
    options = kw.Options(**{name: choose(values) for name, values in CHOICES.items()})
    m, k, n = (choose((1, 5, 12, 32, 37, 64, 100)) for _ in range(3))
    dtype, blocks = choose((kw.float32, kw.float16)), [choose((1, 4, 6, 16, 32)) for _ in "mn"]
    a, b = whole((m, k), dtype).copy(choose("CF")), whole((k, n), dtype, 1).copy(choose("CF"))
    expected, out = poisoned((m, n)), poisoned((m, n)).copy(choose("CCF"))
    kernel(a, b, expected, *blocks, device="interpreter")
    kernel(a, b, out, *blocks, device=device, options=options)
    assert np.isfinite(expected).all()
    assert_close(out, expected, 1e-4, 1e-3, f"{kernel} {device} {options} {m, k, n} {blocks}")

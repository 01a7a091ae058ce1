"""`dot` of bytes, which a processor packs two or four to a lane, and of transposed operands."""

import re
from dataclasses import replace

import numpy as np
import pytest

import kernwright as kw
from kernwright.backends.cpu import dot_arithmetic
from kernwright.backends.cpu.target import generic_target, host_targets

from ..mimicry import emulated_product
from .harness import assert_equal, poisoned, whole, wide

MIXES = [(left, right) for left in (kw.uint8, kw.int8) for right in (kw.uint8, kw.int8)]
SCHEDULES = {
    "default": kw.Options(),
    "by rows": kw.Options(dot_order="rows", stage_right=True, depth=24, unroll=2),
    "by columns": kw.Options(
        dot_order="columns", stage_right=True, depth=12, register_rows=1, register_columns=32
    ),
    "in place": kw.Options(stage_right=False, depth=136),
}


@kw.kernel
def centred(a: kw.Tensor, b: kw.Tensor, a_zero: kw.Tensor, b_zero: kw.Tensor, out: kw.Tensor):
    for m, n in kw.grid(out.shape, (14, 80)):
        left = a[m, :] if a_zero is None else a[m, :].astype(kw.int32) - a_zero[m, None]
        right = b[:, n] if b_zero is None else b[:, n].astype(kw.int32) - b_zero[n]
        out[m, n] = kw.dot(left, right)


def any_bytes(shape, dtype, seed=0):
    """Half of them at the ends of the range, where an instruction that saturates would."""
    random = np.random.default_rng(seed)
    ends = random.choice([0, 127, 128, 255], shape)
    return np.where(random.random(shape) < 0.5, ends, random.integers(0, 256, shape)).astype(dtype)


def check(device, dtypes, options, zeros=True, order="C"):
    for m, k, n in [(17, 301, 101), (14, 128, 80), (2, 3, 5), (3, 66, 35), (2, 0, 3)]:
        a = any_bytes((m, 301), dtypes[0])[:, :k]
        b = any_bytes((301, n), dtypes[1], 1).copy(order)[:k]
        a_zero, b_zero = any_bytes(m, a.dtype, 2) * zeros, any_bytes(n, b.dtype, 3) * zeros
        given, out = (a_zero, b_zero) if zeros else (None, None), poisoned((m, n), kw.int32)
        centred(a, b, *given, out, device=device, options=options)
        assert_equal(out, (wide(a) - a_zero[:, None]) @ (wide(b) - b_zero), f"{m} {k} {n}")


def cases(test):
    """Each schedule in both layouts, and each mix of dtypes with and without zero points."""
    rows = [
        (MIXES[(number + shift) % 4], name, not shift, order)
        for number, name in enumerate(SCHEDULES)
        for shift, order in enumerate("CF" if number % 2 else "FC")
    ]
    rows += [(MIXES[1], "in place", True, "F"), (MIXES[2], "in place", False, "C")]
    return pytest.mark.parametrize(("dtypes", "schedule", "zeros", "order"), rows, ids=str)(test)


@cases
def test_bytes_are_exact(device, dtypes, schedule, zeros, order):
    check(device, dtypes, SCHEDULES[schedule], zeros, order)


@cases
@pytest.mark.parametrize(
    ("instruction", "lanes"),
    [("vpdpbusd", 8), ("sdot", 4), pytest.param("vpdpbusd", 16, marks=pytest.mark.slow)],
)
def test_four_to_a_lane_on_any_host(
    instruction, lanes, dtypes, schedule, zeros, order, monkeypatch
):
    host = next(iter(host_targets().values()))
    target = replace(host, name="emulated", byte_product=instruction, lanes=lanes)
    monkeypatch.setitem(host_targets(), f"{instruction}{lanes}", target)
    monkeypatch.setattr(dot_arithmetic, "call_intrinsic", emulated_product)
    check(f"cpu:{instruction}{lanes}", dtypes, SCHEDULES[schedule], zeros, order)


@pytest.mark.parametrize(
    ("name", "left", "wanted"),
    [
        ("sse2", kw.uint8, r"pmaddwd.*xmm"),
        ("avx2", kw.uint8, r"vpmaddwd.*ymm"),
        ("avx512", kw.int8, r"vpmaddwd.*zmm"),
        ("avx2+avxvnni", kw.int8, r"\{vex\}\s+vpdpbusd\s.*ymm"),
        ("avx512+avx512vnni", kw.uint8, r"vpdpbusd\s.*zmm"),
        ("neon+dotprod", kw.int8, r"sdot\s.*\.16b"),
        ("neon+dotprod", kw.uint8, r"udot\s.*\.16b"),
    ],
    ids=str,
)
def test_each_target_gets_its_instruction(name, left, wanted, monkeypatch):
    # A set that this processor runs would get its VNNI too.
    monkeypatch.setattr(
        "kernwright.backends.cpu.device.host_targets", lambda: {name: generic_target(name)}
    )
    a, b, out = np.zeros((9, 9), left), np.zeros((9, 9), kw.int8), np.zeros((9, 9), kw.int32)
    assert re.search(
        wanted, centred.source(a, b, a[0], b[0], out, target="asm", device=f"cpu:{name}")
    )


def test_differences_that_are_not_bytes_less_an_offset(device):
    @kw.kernel
    def others(a: kw.Tensor, b: kw.Tensor, out: kw.Tensor):
        for m, n in kw.grid(out.shape[1:], (8, 16)):
            left = a[m, :].astype(kw.int32)
            out[0, m, n] = kw.dot(left - a[0, :], b[:, n])
            out[1, m, n] = kw.dot(left - 70_000, b[:, n])
            out[2, m, n] = kw.dot(left - a[m, 0, None], b[:, n] - b[0, n])
            out[3, m, n] = kw.dot((b[:, n].astype(kw.int32) - 255).T, (left - -255).T).T

    a, b, out = (
        any_bytes((11, 30), kw.uint8),
        any_bytes((30, 21), kw.int8, 1),
        poisoned((4, 11, 21), kw.int32),
    )
    others(a, b, out, device=device)
    x, y = wide(a), wide(b)
    expected = (x - x[0]) @ y, (x - 70_000) @ y, (x - x[:, :1]) @ (b - b[0]), (x + 255) @ (y - 255)
    assert_equal(out, expected)


@pytest.mark.parametrize(
    ("rows", "dtype"), [(1, kw.float32), (3, kw.float16), (6, kw.float32)], ids=str
)
def test_a_transposed_right_operand_read_in_place(device, rows, dtype):
    options = kw.Options(stage_right=False, register_rows=rows, depth=96)
    for m, k, n in [(7, 301, 101), (2, 5, 3), (2, 0, 3), (5, 77, 1)]:
        a, b, out = whole((m, k + 2), dtype), whole((n, k + 2), dtype, 1), poisoned((m, n))
        a[:, k:] = b[:, k:] = np.nan  # Beyond the ends.
        a[0, :1] = b[-1, k - 1 : k] = np.inf
        a, b = a[:, :k], b[:, :k].T
        centred(a, b, None, None, out, device=device, options=options)
        with np.errstate(invalid="ignore"):
            assert_equal(out, (wide(a)[:, :, None] * wide(b)).sum(1))

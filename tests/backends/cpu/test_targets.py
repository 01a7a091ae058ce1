"""One lowering serves every vector set, whatever this machine is."""

import re

import numpy as np
import pytest

import kernwright as kw
from kernwright.backends.cpu.pool import support_library
from kernwright.backends.cpu.target import VECTOR_SETS, generic_target, host_targets
from kernwright.runtime.devices import get_device


@kw.kernel
def mixed(a: kw.Tensor, b: kw.Tensor, where: kw.Tensor, out: kw.Tensor, counts: kw.Tensor):
    for m, n in kw.grid(out.shape, (32, 64)):
        v = kw.dot(a[m, :], b[:, n]) + a[where[m], 0][:, None]
        v = kw.exp(v - kw.max(v, axis=1, keepdims=True)) + kw.erf(v) * kw.sin(v)
        out[m, n] = kw.cumsum(kw.log(v) ** v, axis=1)
        kw.atomic_add(counts, kw.argmax(v, axis=1) // a.shape[1], 1)


@pytest.mark.parametrize("dtype", [kw.float16, kw.bfloat16])
@pytest.mark.parametrize(
    ("name", "wanted", "unwanted"),
    [
        ("avx512", r"vfmadd\w+ps.*zmm", "fmla"),
        ("avx2", r"vfmadd\w+ps.*ymm", r"zmm|%k\d"),
        ("sse2", r"mulps.*xmm", "ymm|vfmadd"),
        ("neon", r"fmla.*\.4s", "xmm"),
    ],
)
def test_each_vector_set_gets_its_own_instructions(name, wanted, unwanted, dtype):
    x, whole = np.zeros((9, 9), dtype), np.zeros(9, np.int32)
    assembly = mixed.source(x, x, whole, x, whole, target="asm", device=f"cpu:{name}")
    assert re.search(wanted, assembly)
    assert not re.search(unwanted, assembly)
    assert not re.search(r"__(extend|trunc|gnu_)", assembly)  # A process may lack these helpers.


@pytest.mark.parametrize("name", VECTOR_SETS)
def test_the_support_library_compiles_and_needs_no_atomic_helpers(name):
    code = support_library(generic_target(name))
    assert b"kw_worker" in code
    assert not re.search(rb"__(aarch64|atomic|sync)_", code)


def test_the_host_runs_known_sets_and_each_has_its_own_cache_key():
    assert set(host_targets()) <= {*VECTOR_SETS, "generic"}
    keys = {get_device(f"cpu:{name}").code_key for name in host_targets()}
    assert len(keys) == len(host_targets())
    assert get_device("cpu").code_key in keys


@pytest.mark.parametrize("name", host_targets())
def test_every_half_converts_as_in_numpy(name):
    @kw.kernel
    def convert(x: kw.Tensor, out: kw.Tensor):
        for i in kw.grid(x.shape[0], 4096):
            out[i] = x[i]

    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    wide = np.empty(halves.shape, np.float32)
    convert(halves, wide, device=f"cpu:{name}")
    np.testing.assert_array_equal(wide, halves.astype(np.float32))

    # Each tie between two halves, and its neighbours.
    ordered = np.unique(wide[np.isfinite(wide)])
    ties = np.append((ordered[1:] + ordered[:-1]) / 2, np.float32([65520, 1e9, np.inf, np.nan]))
    floats = np.concatenate([ties, np.nextafter(ties, ties * 2), np.nextafter(ties, ties / 2)])
    narrow = np.empty(floats.shape, np.float16)
    convert(floats, narrow, device=f"cpu:{name}")
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(narrow, floats.astype(np.float16))

"""How a product's terms reach its accumulators."""

import numpy as np
import pytest

import kernwright as kw

from ...conformance.harness import assert_equal, poisoned, whole

pytestmark = pytest.mark.webgpu


@kw.kernel
def product(a: kw.Tensor, b: kw.Tensor, out: kw.Tensor):
    for m, n in kw.grid(out.shape, (16, 32)):
        out[m, n] = kw.dot(a[m, :], b[:, n])


def source(terms, device=None, **options):
    arrays = whole((32, terms)), whole((terms, 64)), poisoned((32, 64))
    return product.source(*arrays, target="wgsl", device=device, options=kw.Options(**options))


@pytest.mark.parametrize("options", [{}, {"stage_right": True}, {"prefetch": 512}], ids=str)
def test_a_long_sum_stays_accurate_in_one_thread(options):
    a, b, out = np.full((1, 20_003), 0.1, "f4"), np.ones((20_003, 2), "f4"), poisoned((1, 2))
    a[0, 0] = 1 << 22  # One accumulator would lose all that follows.
    product(a, b, out, device="webgpu", options=kw.Options(workgroup_size=1, **options))
    true = a.sum(dtype=float)
    assert true - np.cumsum(a)[-1] > 1900
    assert (abs(out - true) < 1000).all()


@pytest.mark.parametrize("order", "CF")
def test_what_is_fetched_ahead_stays_out_of_the_results(order):
    a, b, out = whole((21, 70)), whole((70, 37), seed=1).copy(order), poisoned((21, 37))
    b[:, 16], b[69, 36] = np.nan, np.inf
    product(a, b, out, device="webgpu", options=kw.Options(prefetch=2048))
    with np.errstate(invalid="ignore"):
        assert_equal(out, (a[:, :, None] * b).sum(1))


def test_only_a_software_adapter_fetches_ahead(webgpu):
    assert ("fetched" in source(256, "webgpu", prefetch=2048)) == webgpu.software
    assert "fetched" not in source(256, "webgpu") + source(256, prefetch=2048)


@pytest.mark.parametrize("device", ["webgpu", None])
def test_sums_of_many_lengths_share_a_shader(device):
    assert source(128, device) == source(640, device) == source(4096, device)
    assert source(101, device) == source(1001, device) != source(128, device)

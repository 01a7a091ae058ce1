"""`scaled_dot_product_attention` against torch's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kernwright as kw

from ..harness import random_array

attend = kw.ops.scaled_dot_product_attention


def arrays(*shapes):
    return [random_array(shape, seed=seed) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize(
    ("q", "kv", "mask", "keywords"),
    [
        ((2, 3, 50, 8), (2, 3, 61, 8), None, {"is_causal": True}),
        ((2, 3, 61, 8), (2, 3, 50, 8), None, {"is_causal": True, "scale": 2}),
        ((2, 6, 5, 8), (2, 2, 9, 8), None, {"enable_gqa": True}),
        ((6, 5, 8), (2, 9, 8), (5, 9), {"enable_gqa": True}),
        ((5, 8), (9, 8), (5, 1), {}),
        ((2, 3, 5, 8), (1, 1, 9, 8), None, {}),
        ((2, 3, 2, 5, 8), (2, 3, 2, 9, 8), None, {}),
        ((2, 3, 2, 5, 8), (3, 2, 9, 8), (2, 1, 1, 5, 9), {}),
        ((2, 1, 2, 1, 2, 2, 5, 8), (2, 2, 9, 8), None, {}),
        ((2, 3, 5, 8), (2, 3, 0, 8), None, {}),
    ],
)
def test_as_torch(require, q, kv, mask, keywords):
    torch = require("torch")
    inputs = [torch.from_numpy(x) for x in arrays(q, kv, kv, *[mask] * bool(mask))]
    theirs = torch.nn.functional.scaled_dot_product_attention
    expected = theirs(*(x.double() for x in inputs), **keywords)
    result = attend(*inputs, **keywords)
    assert isinstance(result, torch.Tensor) and result.shape == expected.shape
    assert_allclose(result, expected, atol=2e-5)


@pytest.mark.parametrize("shape", [(2, 3, 50, 8), (3, 50, 8)])
@pytest.mark.parametrize("place", range(3))
def test_out_may_be_an_input(shape, place):
    inputs = arrays(shape, shape, shape)
    expected = attend(*inputs)
    assert attend(*inputs, out=inputs[place]) is inputs[place]
    assert_array_equal(inputs[place], expected)


def test_out_may_be_an_input_where_the_batch_axes_do_not_merge():
    q, k = arrays((2, 3, 2, 5, 8), (3, 2, 9, 8))
    expected = attend(q, k, k)
    assert_array_equal(attend(q, k, k, out=q[::-1]), expected)


Q, K = arrays((2, 4, 5, 8), (2, 2, 9, 8))


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("inputs", "keywords", "message"),
    [
        ((Q, Q, Q), {"dropout_p": 0.1}, "dropout_p"),
        ((Q, K, K), {}, "enable_gqa"),
        ((Q[0, 0, 0], K, K), {}, "at least 2 axes"),
        ((Q, Q, Q, np.ones((5, 4), bool)), {}, "does not broadcast"),
        ((Q, Q, Q, np.ones((5, 5), np.uint8)), {}, "bool or float"),
        ((Q[0], Q[0], Q[0]), {"out": Q}, "the result is"),
        ((Q.tolist(), Q, Q), {}, "list"),
        ((Q[0].astype(float),) * 3, {}, "float64"),
    ],
)
def test_mistakes(inputs, keywords, message):
    with pytest.raises(kw.Error, match=message):
        attend(*inputs, **keywords)

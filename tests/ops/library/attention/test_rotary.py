import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import kernwright as kw

from ..harness import FLOATS, LAYOUTS, SIZES, check, check_space, laid_out, random_array

OP = "ai.onnx.RotaryEmbedding"
ANGLES = np.arange(50)[:, None] * 0.7 ** np.arange(8)
COS, SIN = np.cos(ANGLES).astype(np.float32), np.sin(ANGLES).astype(np.float32)
X, POSITIONS = random_array((2, 3, 20, 16)), np.arange(40).reshape(2, 20)


@st.composite
def calls(draw):
    dtype, tokens, half = draw(st.sampled_from(FLOATS)), draw(SIZES), draw(SIZES.filter(bool))
    heads, size = draw(st.sampled_from([1, 3])), 2 * half + draw(st.sampled_from([0, 0, 5]))
    attributes = {"interleaved": draw(st.integers(0, 1)), "rotary_embedding_dim": 2 * half}
    shape, rows = (2, heads, tokens, size), (draw(st.integers(1, 2)), tokens)
    if draw(st.booleans()):
        shape, attributes["num_heads"] = (2, tokens, heads * size), heads
    positions = [np.random.default_rng(0).integers(0, 9, rows)] * draw(st.booleans())
    caches = (random_array((*((9,) if positions else rows), half), dtype, seed) for seed in (1, 2))
    inputs = [random_array(shape, dtype, non_finite=True), *caches, *positions]
    return [laid_out(x, draw(st.sampled_from(LAYOUTS))) for x in inputs], attributes


@settings(max_examples=20)
@given(calls(), st.sampled_from(LAYOUTS[:4]))
def test_any_call(call, out_layout):
    for device in (None, "interpreter"):
        check(OP, *call, device, out_layout)


@pytest.mark.parametrize("interleaved", [False, True])
def test_it_multiplies_complex_numbers_in_place(interleaved):
    def pairs(x):
        return x[..., ::2] + 1j * x[..., 1::2] if interleaved else x[..., :8] + 1j * x[..., 8:]

    x = X.copy()
    assert kw.ops.rotary_embedding(x, COS, SIN, POSITIONS, interleaved, out=x) is x
    assert_allclose(pairs(x), pairs(X) * np.exp(1j * ANGLES[POSITIONS])[:, None], atol=1e-6)


def test_the_space():
    check_space(OP, [np.tile(X, (1, 40, 1, 1)), COS, SIN, POSITIONS])


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        ([X, COS, SIN, POSITIONS + 11], {}, "holds 50, but the caches have 50"),
        ([X, COS, SIN, POSITIONS - 1], {}, "holds -1"),
        ([X, COS, SIN, POSITIONS + 2**32], {}, "holds 4294967296"),
        ([X, COS, SIN, POSITIONS.T], {}, "position_ids"),
        ([X, COS, SIN], {}, r"must be \(2, 20, 8\)"),
        ([X, COS, SIN[1:], POSITIONS], {}, "sin_cache"),
        ([X[0], COS, SIN, POSITIONS], {}, "num_heads"),
        ([X[..., 1:], COS, SIN, POSITIONS], {}, "15 channels"),
        ([X, COS, SIN, POSITIONS], {"rotary_embedding_dim": 18}, "rotary_embedding_dim"),
    ],
)
def test_mistakes(inputs, attributes, message):
    with pytest.raises(kw.Error, match=f"RotaryEmbedding.*{message}"):
        kw.ops.run(OP, inputs, attributes)

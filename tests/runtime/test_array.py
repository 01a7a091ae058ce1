import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kernwright as kw


def test_views_share_the_memory():
    host = np.arange(24, dtype=np.float32)
    view = (
        kw.asarray(host)
        .reshape(2, 3, 4)
        .transpose(2, 0, 1)[1:, None, 1]
        .T.broadcast_to((5, 3, 1, 3))
    )
    expected = host.reshape(2, 3, 4).transpose(2, 0, 1)[1:, None, 1].T
    assert_array_equal(view.numpy(), np.broadcast_to(expected, (5, 3, 1, 3)))
    assert np.shares_memory(view.numpy(), host)
    assert np.shares_memory(kw.asarray(host)[3].numpy(), host)


def test_empty_is_aligned_and_knows_its_device():
    x = kw.empty((3, 5), "bfloat16", device="interpreter")
    assert (x.shape, x.dtype, x.device) == ((3, 5), kw.bfloat16, "interpreter")
    assert x.numpy().ctypes.data % 64 == 0


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: kw.empty((2, 3)).T.reshape(6), "cannot reshape"),
        (lambda: kw.empty(4)[[0, 1]], "only integers"),
        (lambda: kw.empty(4)[4], "cannot index"),
        (lambda: kw.empty(-1), "negative"),
        (lambda: kw.empty(2.5), "integers"),
        (lambda: kw.empty(1, np.float64), "unknown dtype"),
        (lambda: kw.empty((1 << 40, 1 << 40)), "out of memory"),
        (lambda: kw.asarray(np.zeros(1)), "float64"),
        (lambda: kw.empty(1, device="cpu:mmx"), "this processor runs"),
    ],
)
def test_what_cannot_be_done_is_an_error(action, message):
    with pytest.raises(kw.Error, match=message):
        action()

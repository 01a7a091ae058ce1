import numpy as np

import kernwright as kw


@kw.kernel
def scale(x: kw.Tensor, out: kw.Tensor, BLOCK: kw.Const[int] = 8, BY: kw.Const[float] = 2.0):
    for i in kw.grid(out.shape[0], BLOCK):
        unused = kw.exp(x[i])  # noqa: F841
        out[i] = x[i + 1] * BY


def text(x, **constants):
    return scale.source(x, np.zeros(20, np.float32), **constants)


def test_the_text_reads_like_the_kernel_and_holds_no_dead_code():
    assert text(np.zeros(21, np.float16)) == (
        """\
kernel scale(x: float16[unit], out: float32[unit]):
    %2: int64 = add(out.shape[0], 1)
    %3: bool = le(1, %2)
    %4: bool = le(%2, x.shape[0])
    %5: bool = and(%3, %4)
    assume %5
    for (%i: int64) in grid((out.shape[0]), (8)):
        %7: int64 = sub(out.shape[0], %i)
        %8: int64 = min(%7, 8)
        %9: bool = le(out.shape[0], x.shape[0])
        require %9
        %10: int64 = add(%i, 1)
        axis i = %8 <= 8
        %12: float16[i] = load x[%10 + @0]
        %13: float32[i] = cast(%12)
        %14: float32[i] = mul(%13, 2.0)
        store[i] out[%i + @0] = %14
"""
    )


def test_all_that_code_depends_on_shows():
    x = np.zeros(42, np.float32)
    texts = [
        text(x),
        text(x[:20]),
        text(x[::2]),
        text(x.astype(np.int32)),
        text(x, BLOCK=9),
        text(x, BY=0.0),
        text(x, BY=-0.0),
    ]
    assert len(set(texts)) == len(texts)
    assert "checked" in texts[1] and "checked" not in texts[0]
    assert text(x[:30]) == texts[0]

"""Convolution with one channel to each filter, where there is no product of matrices to be had."""

from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.ir.options import Options
from kernwright.ops.library.convolution.geometry import Geometry
from kernwright.ops.library.convolution.padding import within
from kernwright.ops.library.convolution.views import contiguous
from kernwright.runtime.kernel import kernel


@kernel
def convolve(
    x: kw.Tensor,
    w: kw.Tensor,
    bias: kw.Tensor,
    out: kw.Tensor,
    top: int,
    left: int,
    row_dilation: int,
    column_dilation: int,
    channels: int,
    rows: int,
    ROW_STRIDE: kw.Const[int],
    COLUMN_STRIDE: kw.Const[int],
) -> None:
    for n, c, y, i in kw.grid(out.shape, (1, channels, rows, 4096)):
        acc = kw.zeros((n, c, y, i), kw.float32)
        if bias is not None:
            acc += bias[c, None, None]
        for down in range(kw.static(w.shape[1])):
            row = (y.index * ROW_STRIDE + (down * row_dilation - top))[:, None]
            for across in range(kw.static(w.shape[2])):
                column = i.index * COLUMN_STRIDE + (across * column_dilation - left)
                inside = within(row, x.shape[2]) & within(column, x.shape[3])
                acc += w[c, down, across, None, None] * kw.load(x, (n, c, row, column), mask=inside)
        out[n, c, y, i] = acc


def launch(
    x: HostArray,
    w: HostArray,
    bias: HostArray | None,
    out: HostArray,
    shape: Geometry,
    blocks: tuple[int, int],
    options: Options,
) -> None:
    rows, columns, w = shape.rows, shape.columns, w[:, 0]
    if out.strides[1] == out.itemsize != w.strides[0]:  # Vectors will run along the channels.
        w = contiguous(w.transpose(1, 2, 0)).transpose(2, 0, 1)
    windows = rows.before, columns.before, rows.dilation, columns.dilation
    convolve(
        x,
        w,
        bias,
        out,
        *windows,
        *blocks,
        ROW_STRIDE=rows.stride,
        COLUMN_STRIDE=columns.stride,
        options=options,
    )

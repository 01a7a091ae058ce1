"""Convolution with one channel to each filter, where there is no product of matrices to be had."""

from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.ops.library.convolution.geometry import Geometry
from kernwright.ops.library.convolution.padding import within
from kernwright.ops.library.convolution.views import contiguous
from kernwright.runtime.kernel import kernel


@kernel
def along_rows(
    x: kw.Tensor,
    w: kw.Tensor,
    bias: kw.Tensor,
    out: kw.Tensor,
    top: int,
    left: int,
    row_dilation: int,
    column_dilation: int,
    row_stride: int,
    channels: int,
    rows: int,
    STRIDE: kw.Const[int],
) -> None:
    for n, c, y, i in kw.grid(out.shape, (1, channels, rows, 4096)):
        acc = kw.zeros((n, c, y, i), kw.float32)
        if bias is not None:
            acc += bias[c, None, None]
        for down in range(kw.static(w.shape[1])):
            row = (y.index * row_stride + (down * row_dilation - top))[:, None]
            for across in range(kw.static(w.shape[2])):
                column = i.index * STRIDE + (across * column_dilation - left)
                inside = within(row, x.shape[2]) & within(column, x.shape[3])
                acc += w[c, down, across, None, None] * kw.load(x, (n, c, row, column), mask=inside)
        out[n, c, y, i] = acc


@kernel
def along_channels(
    x: kw.Tensor,
    w: kw.Tensor,
    bias: kw.Tensor,
    out: kw.Tensor,
    top: int,
    left: int,
    row_dilation: int,
    column_dilation: int,
    row_stride: int,
    channels: int,
    columns: int,
    stride: int,
) -> None:
    for n, y, i, c in kw.grid(out.shape, (None, None, columns, channels)):
        acc = kw.zeros((i, c), kw.float32)
        if bias is not None:
            acc += bias[c]
        for down in range(w.shape[0]):
            row = y * row_stride + down * row_dilation - top
            for across in range(kw.static(w.shape[1])):
                column = i.index * stride + (across * column_dilation - left)
                inside = within(column, x.shape[2])[:, None] & (row >= 0 and row < x.shape[1])
                acc += w[down, across, c] * kw.load(x, (n, row, column, c), mask=inside)
        out[n, y, i, c] = acc


def launch(
    x: HostArray,
    w: HostArray,
    bias: HostArray | None,
    out: HostArray,
    shape: Geometry,
    blocks: tuple[int, int],
    channels_last: bool,
) -> None:
    rows, columns, w = shape.rows, shape.columns, w[:, 0]
    windows = rows.before, columns.before, rows.dilation, columns.dilation, rows.stride
    if channels_last:
        x, w, out = x.transpose(0, 2, 3, 1), w.transpose(1, 2, 0), out.transpose(0, 2, 3, 1)
        along_channels(x, contiguous(w), bias, out, *windows, *blocks, columns.stride)
    else:
        along_rows(x, w, bias, out, *windows, *blocks, STRIDE=columns.stride)

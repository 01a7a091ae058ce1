"""Convolution as pixels x filters, with vectors along the channels.

With a row of the image as one axis, a row of the filter reads a run of consecutive elements for
each output. Few channels make those runs too short to be worth a product each. The image is then
first regrouped into a strip for each column of outputs, in which a whole window is one run.
"""

import numpy as np

from kernwright import language as kw
from kernwright.dtypes import HostArray, float32
from kernwright.ir.options import Options
from kernwright.ops.library.convolution.geometry import Geometry
from kernwright.ops.library.convolution.padding import within
from kernwright.ops.library.convolution.views import contiguous, reshaped, write_through
from kernwright.runtime.array import host_empty
from kernwright.runtime.kernel import kernel


@kernel
def convolve(
    x: kw.Tensor,
    w: kw.Tensor,
    bias: kw.Tensor,
    out: kw.Tensor,
    width: int,
    top: int,
    row_stride: int,
    row_dilation: int,
    left: int,
    stride: int,
    dilation: int,
    bm: int,
    bn: int,
    BK: kw.Const[int],
) -> None:
    """`left`, `stride` and `dilation` count the elements of a row, not its pixels."""
    batch, pixels, groups, filters = out.shape
    _, _, rows, runs, run = w.shape
    for n, g, p, f in kw.grid((batch, groups, pixels, filters), (None, None, bm, bn)):
        row = p.index[:, None] // width * row_stride - top
        start = p.index[:, None] % width * stride + (g * run - left)
        acc = kw.zeros((p, f), kw.float32)
        if bias is not None:
            acc += bias[g, f]
        for i in range(rows):
            for j in range(runs):
                for k in kw.tiles(run, BK):
                    y, at = row + i * row_dilation, start + j * dilation + k.index
                    inside = within(y, x.shape[1]) & within(at, x.shape[2])
                    acc += kw.dot(kw.load(x, (n, y, at), mask=inside), w[g, f, i, j, k].T)
        out[n, p, g, f] = acc


@kernel
def regroup(
    x: kw.Tensor, strips: kw.Tensor, top: int, left: int, stride: int, dilation: int
) -> None:
    batch, columns, groups, height, runs, _ = strips.shape
    run = kw.static(strips.shape[5])
    for n, i, y in kw.grid((batch, columns, height), (None, 4, 32)):
        row = y.index[:, None] - top
        for g in range(groups):
            for j in range(runs):
                start = i.index[:, None, None] * stride + (g * run + j * dilation - left)
                at = start + kw.arange(run)
                inside = within(row, x.shape[1]) & within(at, x.shape[2])
                strips[n, i, g, y, j, :run] = kw.load(x, (n, row, at), mask=inside)


@kernel
def multiply(
    windows: kw.Tensor, w: kw.Tensor, bias: kw.Tensor, out: kw.Tensor, bm: int, bn: int
) -> None:
    for n, i, g, y, f in kw.grid(out.shape, (None, None, None, bm, bn)):
        product = kw.dot(windows[n, i, g, y, :], w[g, :, f])
        out[n, i, g, y, f] = product if bias is None else product + bias[g, f]


def run_length(shape: Geometry) -> int:
    """A row of the filter is one run of the image, unless a dilation or other groups break it."""
    whole = shape.groups == shape.columns.dilation == 1
    return shape.channels * (shape.columns.taps if whole else 1)


def launch(
    x: HostArray,
    w: HostArray,
    bias: HostArray | None,
    out: HostArray,
    shape: Geometry,
    blocks: tuple[int, int],
    options: Options,
    regrouped: bool,
) -> None:
    batch, groups, rows, columns = shape.batch, shape.groups, shape.rows, shape.columns
    pixel, run = x.shape[1], run_length(shape)
    runs = shape.channels * columns.taps // run
    across = pixel * columns.before, pixel * columns.stride, pixel * columns.dilation
    x = reshaped(x.transpose(0, 2, 3, 1), (batch, rows.size, columns.size * pixel))
    w = reshaped(w.transpose(0, 2, 3, 1), (groups, shape.filters, rows.taps, runs, run))
    bias = None if bias is None else bias.reshape(groups, shape.filters)
    if regrouped and rows.dilation == 1:
        height = (rows.outputs - 1) * rows.stride + rows.taps
        strips = host_empty((batch, columns.outputs, groups, height, runs, run), float32)
        regroup(x, strips, rows.before, *across)
        steps = (*strips.strides[:3], rows.stride * strips.strides[3], strips.itemsize)
        windows = np.ndarray(
            (*strips.shape[:3], rows.outputs, shape.terms), float32, strips, 0, steps
        )
        w = contiguous(reshaped(w, (groups, shape.filters, shape.terms)).mT)
        by_group = out.reshape(batch, groups, shape.filters, rows.outputs, columns.outputs)
        multiply(windows, w, bias, by_group.transpose(0, 4, 1, 3, 2), *blocks, options=options)
        return
    down = rows.before, rows.stride, rows.dilation
    with write_through(
        out.transpose(0, 2, 3, 1), (batch, shape.pixels, groups, shape.filters)
    ) as y:
        convolve(
            x,
            w,
            bias,
            y,
            columns.outputs,
            *down,
            *across,
            *blocks,
            BK=options.depth,
            options=options,
        )

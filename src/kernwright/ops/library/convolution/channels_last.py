"""Convolution as pixels x filters, with vectors along the channels.

With a row of the image as one axis, a row of the filter reads a run of consecutive elements for
each output. Few channels make those runs too short to be worth a product each. The image is then
first regrouped into a strip for each column of outputs, in which a whole window is one run.
"""

from typing import NamedTuple

from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.ir.options import Options
from kernwright.ops.library.convolution.geometry import Geometry
from kernwright.ops.library.convolution.padding import within
from kernwright.ops.library.convolution.views import reshaped, write_through
from kernwright.runtime.array import host_empty
from kernwright.runtime.kernel import kernel


class _Steps(NamedTuple):
    """Where a run starts in `x`: at a row, and at an element of that row."""

    top: int
    rows_per_output_row: int
    rows_per_tap: int
    left: int
    per_output_row: int
    per_output_column: int
    per_group: int
    per_run: int


@kernel
def convolve(
    x: kw.Tensor,
    w: kw.Tensor,
    bias: kw.Tensor,
    out: kw.Tensor,
    width: int,
    top: int,
    rows_per_output_row: int,
    rows_per_tap: int,
    left: int,
    per_output_row: int,
    per_output_column: int,
    per_group: int,
    per_run: int,
    bm: int,
    bn: int,
    BK: kw.Const[int],
) -> None:
    batch, pixels, groups, filters = out.shape
    for n, g, p, f in kw.grid((batch, groups, pixels, filters), (None, None, bm, bn)):
        down, across = p.index[:, None] // width, p.index[:, None] % width
        row = down * rows_per_output_row - top
        start = down * per_output_row + across * per_output_column + (g * per_group - left)
        acc = kw.zeros((p, f), kw.float32)
        if bias is not None:
            acc += bias[g, f]
        for i in range(w.shape[2]):
            for j in range(w.shape[3]):
                for k in kw.tiles(w.shape[4], BK):
                    y, at = row + i * rows_per_tap, start + j * per_run + k.index
                    inside = within(y, x.shape[1]) & within(at, x.shape[2])
                    acc += kw.dot(kw.load(x, (n, y, at), mask=inside), w[g, f, i, j, k].T)
        out[n, p, g, f] = acc


@kernel
def regroup(
    x: kw.Tensor, strips: kw.Tensor, top: int, left: int, per_column: int, per_run: int
) -> None:
    batch, groups, columns, height, runs, run = strips.shape
    for n, i, y in kw.grid((batch, columns, height), (None, 8, 32)):
        row = (y.index - top)[:, None]
        for g in range(groups):
            for j in range(runs):
                for k in kw.tiles(run, 256):
                    at = (i.index * per_column + (g * run + j * per_run - left))[
                        :, None, None
                    ] + k.index
                    inside = within(row, x.shape[1]) & within(at, x.shape[2])
                    strips[n, g, i, y, j, k] = kw.load(x, (n, row, at), mask=inside)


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
    pixel, window_row, run = x.shape[1], shape.channels * columns.taps, run_length(shape)
    left, per_column, per_run = (
        pixel * v for v in (columns.before, columns.stride, columns.dilation)
    )
    x = reshaped(x.transpose(0, 2, 3, 1), (batch, rows.size, columns.size * pixel))
    runs = rows.taps, window_row // run, run
    steps = _Steps(rows.before, rows.stride, rows.dilation, left, 0, per_column, run, per_run)
    if regrouped:
        height = (rows.outputs - 1) * rows.stride + rows.reach
        strips = host_empty((batch, groups, columns.outputs, height, *runs[1:]), x.dtype)
        regroup(x, strips, rows.before, left, per_column, per_run)
        strip = height * window_row
        x = strips.reshape(batch, 1, groups * columns.outputs * strip)
        runs = (1, 1, shape.terms) if rows.dilation == 1 else (1, rows.taps, window_row)
        down, per_group = rows.stride * window_row, columns.outputs * strip
        steps = _Steps(0, 0, 0, 0, down, strip, per_group, rows.dilation * window_row)
    w = reshaped(w.transpose(0, 2, 3, 1), (groups, shape.filters, *runs))
    bias = None if bias is None else bias.reshape(groups, shape.filters)
    with write_through(
        out.transpose(0, 2, 3, 1), (batch, shape.pixels, groups, shape.filters)
    ) as y:
        convolve(x, w, bias, y, columns.outputs, *steps, *blocks, BK=options.depth, options=options)

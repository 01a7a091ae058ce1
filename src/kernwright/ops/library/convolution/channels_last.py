"""Convolution as pixels x filters, with vectors along the channels.

With a row of the image as one axis, a row of the filter reads a run of consecutive elements for
each output. Staging those runs does not pay for few filters: the image is then padded once, and
they are read where they lie. Few channels make them too short to be worth a product each: the
image is then regrouped into a strip for each column of outputs, in which a window is one run.
"""

from kernwright import language as kw
from kernwright.dtypes import HostArray, float32
from kernwright.ir.options import Options
from kernwright.ops.library.convolution.geometry import Geometry
from kernwright.ops.library.convolution.padding import within
from kernwright.ops.library.convolution.views import contiguous, reshaped, write_through
from kernwright.runtime.array import strided, temporary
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
    batch, groups, columns, height, runs, _ = strips.shape
    run = kw.static(strips.shape[5])
    for n, i, y in kw.grid((batch, columns, height), (None, 4, 32)):
        row = y.index[:, None] - top
        for g in range(groups):
            for j in range(runs):
                start = i.index[:, None, None] * stride + (g * run + j * dilation - left)
                at = start + kw.arange(run)
                inside = within(row, x.shape[1]) & within(at, x.shape[2])
                strips[n, g, i, y, j, :run] = kw.load(x, (n, row, at), mask=inside)


@kernel
def pad(x: kw.Tensor, padded: kw.Tensor, top: int, left: int) -> None:
    for n, y, i in kw.grid(padded.shape, (None, 4, 4096)):
        row, at = y.index[:, None] - top, i.index - left
        inside = within(row, x.shape[1]) & within(at, x.shape[2])
        padded[n, y, i] = kw.load(x, (n, row, at), mask=inside)


@kernel
def multiply(
    windows: kw.Tensor, w: kw.Tensor, bias: kw.Tensor, out: kw.Tensor, bm: int, bn: int
) -> None:
    """A step takes part of one line of outputs. Further axes of `windows` count its runs."""
    for n, g, line, p, f in kw.grid(out.shape, (None, None, None, bm, bn)):
        if windows.ndim == 5:
            acc = kw.dot(windows[n, g, line, p], w[g, :, f])
        else:
            acc = kw.zeros((p, f), kw.float32)
            for i in range(w.shape[1]):
                for j in range(w.shape[2]):
                    acc += kw.dot(windows[n, g, line, p, i, j], w[g, i, j, :, f])
        out[n, g, line, p, f] = acc if bias is None else acc + bias[g, f]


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
    variant: str,
) -> None:
    batch, groups, rows, columns = shape.batch, shape.groups, shape.rows, shape.columns
    pixel = x.shape[1]
    across = pixel * columns.before, pixel * columns.stride, pixel * columns.dilation
    x = reshaped(x.transpose(0, 2, 3, 1), (batch, rows.size, columns.size * pixel))
    w = reshaped(w.transpose(0, 2, 3, 1), (groups, shape.filters, rows.taps, *_runs(shape)))
    bias = None if bias is None else bias.reshape(groups, shape.filters)
    by_group = out.reshape(batch, groups, shape.filters, rows.outputs, columns.outputs)
    if variant == "regrouped" and rows.dilation == 1:
        w = contiguous(reshaped(w, (groups, shape.filters, shape.terms)).mT)
        windows = _windows_in_strips(x, shape, *across)
        multiply(windows, w, bias, by_group.transpose(0, 1, 4, 3, 2), *blocks, options=options)
    elif variant == "padded":
        windows, w = _windows_in_padded(x, shape, *across), contiguous(w.transpose(0, 2, 3, 4, 1))
        multiply(windows, w, bias, by_group.transpose(0, 1, 3, 4, 2), *blocks, options=options)
    else:
        places = columns.outputs, rows.before, rows.stride, rows.dilation, *across
        flat = batch, shape.pixels, groups, shape.filters
        with write_through(out.transpose(0, 2, 3, 1), flat) as y:
            convolve(x, w, bias, y, *places, *blocks, BK=options.depth, options=options)


def _runs(shape: Geometry) -> tuple[int, int]:
    """How many runs a row of the filter has, and their length."""
    run = run_length(shape)
    return shape.channels * shape.columns.taps // run, run


def _windows_in_strips(x: HostArray, shape: Geometry, *across: int) -> HostArray:
    """As (batch, group, column, row, term)."""
    rows = shape.rows
    lines = shape.batch, shape.groups, shape.columns.outputs
    height = (rows.outputs - 1) * rows.stride + rows.taps
    strips = temporary(x, (*lines, height, *_runs(shape)), float32)
    regroup(x, strips, rows.before, *across)
    steps = *strips.strides[:3], rows.stride * strips.strides[3], strips.itemsize
    return strided(strips, (*lines, rows.outputs, shape.terms), steps)


def _windows_in_padded(
    x: HostArray, shape: Geometry, left: int, stride: int, dilation: int
) -> HostArray:
    """As (batch, group, row, column, the filter's row, run, element)."""
    rows, columns, (runs, run) = shape.rows, shape.columns, _runs(shape)
    height, width = rows.padded, columns.padded * shape.groups * shape.channels
    padded = temporary(x, (shape.batch, height, width), float32)
    pad(x, padded, rows.before, left)
    sizes = shape.batch, shape.groups, rows.outputs, columns.outputs, rows.taps, runs, run
    steps = height * width, run, rows.stride * width, stride, rows.dilation * width, dilation, 1
    return strided(padded, sizes, [step * padded.itemsize for step in steps])

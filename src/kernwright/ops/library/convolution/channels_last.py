"""Convolution as pixels x filters, with vectors along the channels."""

from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.ir.options import Options
from kernwright.ops.library.convolution.geometry import Geometry
from kernwright.ops.library.convolution.padding import within
from kernwright.ops.library.convolution.views import reshaped, write_through
from kernwright.runtime.kernel import kernel


@kernel
def convolve(
    x: kw.Tensor,
    w: kw.Tensor,
    bias: kw.Tensor,
    out: kw.Tensor,
    width: int,
    top: int,
    left: int,
    row_stride: int,
    column_stride: int,
    row_dilation: int,
    column_dilation: int,
    bm: int,
    bn: int,
    BK: kw.Const[int],
) -> None:
    """A row of `x` holds its pixels' channels one after another, and columns count in those."""
    batch, pixels, groups, filters = out.shape
    for n, g, p, f in kw.grid((batch, groups, pixels, filters), (None, None, bm, bn)):
        row = p.index // width * row_stride - top
        column = p.index % width * column_stride + (g * w.shape[4] - left)
        acc = kw.zeros((p, f), kw.float32)
        if bias is not None:
            acc += bias[g, f]
        for i in range(w.shape[2]):
            for j in range(w.shape[3]):
                for k in kw.tiles(w.shape[4], BK):
                    y = row[:, None] + i * row_dilation
                    at = column[:, None] + j * column_dilation + k.index
                    inside = within(y, x.shape[1]) & within(at, x.shape[2])
                    acc += kw.dot(kw.load(x, (n, y, at), mask=inside), w[g, f, i, j, k].T)
        out[n, p, g, f] = acc


def launch(
    x: HostArray,
    w: HostArray,
    bias: HostArray | None,
    out: HostArray,
    shape: Geometry,
    blocks: tuple[int, int],
    options: Options,
) -> None:
    batch, groups, rows, columns = shape.batch, shape.groups, shape.rows, shape.columns
    channels = groups * shape.channels
    # A row of the filter is one run of the image, unless a dilation or other groups break it up.
    runs = 1 if groups == columns.dilation == 1 else columns.taps
    run = shape.channels * columns.taps // runs
    x = reshaped(x.transpose(0, 2, 3, 1), (batch, rows.size, columns.size * channels))
    w = reshaped(w.transpose(0, 2, 3, 1), (groups, shape.filters, rows.taps, runs, run))
    bias = None if bias is None else bias.reshape(groups, shape.filters)
    starts = rows.before, columns.before * channels
    steps = rows.stride, columns.stride * channels, rows.dilation, columns.dilation * channels
    flat = batch, shape.pixels, groups, shape.filters
    with write_through(out.transpose(0, 2, 3, 1), flat) as target:
        convolve(
            x,
            w,
            bias,
            target,
            columns.outputs,
            *starts,
            *steps,
            *blocks,
            BK=options.depth,
            options=options,
        )

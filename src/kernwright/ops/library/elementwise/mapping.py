"""The one kernel of all elementwise ops and copies, with its tuning parameters."""

import functools
from collections.abc import Sequence
from typing import Any

from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.ir.options import Options
from kernwright.ops.library.elementwise import layout
from kernwright.runtime.devices import get_device
from kernwright.runtime.kernel import kernel
from kernwright.tuner.space import Config, Space

SPACE = Space(
    {
        "BLOCK": [4096, 16384, 65536],
        "PREFETCH": [0, 1024, 2048, 4096],
        "STREAMING": [False, True],
        "UNROLL": [1, 2, 4, 8],
    }
)


@kw.func
def _broadcast(x: Any, index: Any) -> Any:
    single = [kw.static(size == 1) for size in x.shape]
    return x[tuple([(0, None) if single[axis] else index[axis] for axis in range(x.ndim)])]


@kernel
def map_tiles(
    planes: int,
    rows: int,
    block: int,
    out: kw.Tensor,
    a: kw.Tensor,
    b: kw.Tensor,
    c: kw.Tensor,
    FUNCTION: kw.Const[Any],
    WIDTH: kw.Const[int],
) -> None:
    sizes = (*out.shape[:-1], WIDTH) if WIDTH else out.shape
    blocks = (*(None,) * out.ndim, planes, rows, WIDTH or block)[3:]
    for index in kw.grid(sizes, blocks):
        out[index] = FUNCTION(*[_broadcast(x, index) for x in (a, b, c) if x is not None])


@functools.lru_cache(maxsize=256, typed=True)
def options(PREFETCH: int, STREAMING: bool, UNROLL: int) -> Options:
    return Options(prefetch=PREFETCH, streaming=STREAMING, unroll=UNROLL)


def apply(
    function: Any, operands: Sequence[HostArray], out: HostArray, block: int, tuned: Options
) -> None:
    """`out[...] = function(*operands)`, for up to three operands that broadcast to `out`."""
    if not out.size:
        return
    arrays: list[Any] = [out, *operands]
    key: list[Any] = []
    for x in arrays:
        key += x.shape, x.strides
    planned = layout.plan(block, *key)
    for number, (order, shape) in enumerate(planned.views):
        if shape is not None:
            x = arrays[number]
            arrays[number] = (x if order is None else x.transpose(order)).reshape(shape)
    arrays += (None,) * (3 - len(operands))
    map_tiles(*planned.blocks, *arrays, FUNCTION=function, WIDTH=planned.width, options=tuned)


@kw.func
def identity(x: Any) -> Any:
    return x


def default_config(elements: int) -> Config:
    block = min(max(elements // (4 * get_device().threads), 8192), 16384)
    return {"BLOCK": block // 4096 * 4096, "PREFETCH": 1024, "STREAMING": False, "UNROLL": 4}

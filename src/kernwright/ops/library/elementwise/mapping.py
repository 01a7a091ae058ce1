"""The one kernel of all elementwise ops and copies, with its tuning parameters."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from operator import call
from typing import Any, TypeAlias

from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.hardware.host import host_cpu
from kernwright.hardware.resources import SHORT_AXIS
from kernwright.hardware.sizes import divide
from kernwright.ir.options import Options
from kernwright.ops.definition import Cost, Prepared
from kernwright.ops.library.attributes import check_integer
from kernwright.ops.library.blocks import equal_block
from kernwright.ops.library.elementwise import gpu_configs, layout
from kernwright.runtime.devices import get_device
from kernwright.runtime.kernel import kernel, launcher
from kernwright.tuner.space import Config, Space

Run: TypeAlias = Callable[..., None]
"""Takes the output and then the inputs."""

_CPU_SPACE = Space(
    {
        "BLOCK": [4096, 16384, 65536],
        "PREFETCH": [0, 1024, 2048, 4096],
        "STREAMING": [False, True],
        "UNROLL": [1, 2, 4, 8],
    }
)
# Rows up to this length are compiled in, since each is no more than one vector.
_NARROW = 8
_SHORTEST_STREAMED_BYTES = 512
_ALL = slice(None)


@kw.func
def identity(x: Any) -> Any:
    return x


@kw.func
def _broadcast(x: Any, shape: Any, index: Any) -> Any:
    axes = range(-x.ndim, 0)
    return x[tuple([index[a] if kw.static(x.shape[a] == shape[a]) else _ALL for a in axes])]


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
) -> None:
    sizes, blocks = out.shape, (*(None,) * out.ndim, planes, rows, block)[3:]
    if out.ndim > 1 and kw.static(out.shape[-2] > 1) and kw.static(out.shape[-1] <= _NARROW):
        width = kw.static(out.shape[-1])
        sizes, blocks = (*sizes[:-1], width), (*blocks[:-1], width)
    for index in kw.grid(sizes, blocks):
        tiles = [_broadcast(x, out.shape, index) for x in (a, b, c) if x is not None]
        out[index] = FUNCTION(*tiles)


def prepare(
    function: Any, out: HostArray, operands: Sequence[HostArray], block: int, options: Options
) -> Run:
    """For `out[...] = function(*operands)`, with up to three operands that broadcast to `out`."""
    if not out.size:
        return do_nothing
    shapes, strides = zip(*[(x.shape, x.strides) for x in (out, *operands)], strict=True)
    return _prepare(function, shapes, strides, out.itemsize, block, options)


@functools.lru_cache(maxsize=1024)
def _prepare(
    function: Any,
    shapes: tuple[layout.Sizes, ...],
    strides: tuple[layout.Sizes, ...],
    itemsize: int,
    elements: int,
    options: Options,
) -> Run:
    planned = layout.plan(shapes, strides, elements)
    if planned.width is not None:
        options = for_rows(options, planned.width * itemsize)
    launch = launcher(map_tiles, options, FUNCTION=function)
    (planes, rows, block), views = planned.blocks, planned.views
    absent = (None,) * (4 - len(shapes))
    if views is None:
        return lambda *given: launch(planes, rows, block, *given, *absent)
    return lambda *given: launch(planes, rows, block, *map(call, views, given), *absent)


def do_nothing(*arrays: HostArray) -> None:
    """The launch for an empty output."""


def for_rows(options: Options, row_bytes: int) -> Options:
    """A short row has too few whole cache lines to stream, and ends before what is prefetched."""
    streaming = options.streaming and row_bytes >= _SHORTEST_STREAMED_BYTES
    prefetch = options.prefetch if row_bytes > (options.prefetch or 0) else 0
    return dataclasses.replace(options, streaming=streaming, prefetch=prefetch)


def with_config(prepare: Callable[..., Run]) -> Prepared:
    """A launch, from `prepare(block, options, out, *inputs, **attributes)`."""

    def from_config(
        *inputs: HostArray,
        out: HostArray,
        BLOCK: int,
        UNROLL: int,
        PREFETCH: int = 0,
        STREAMING: bool = False,
        WORKGROUP_SIZE: int | None = None,
        **attributes: Any,
    ) -> Run:
        check_integer("the config", "BLOCK", BLOCK, 1)
        options = Options(
            prefetch=PREFETCH, streaming=STREAMING, unroll=UNROLL, workgroup_size=WORKGROUP_SIZE
        )
        return prepare(BLOCK, options, out, *inputs, **attributes)

    return Prepared(from_config)


def space(*arrays: HostArray, **attributes: Any) -> Space:
    workgroups = get_device().resources.workgroups
    return gpu_configs.space(workgroups) if workgroups else _CPU_SPACE


def default_config(elements: int, cost: Cost, costly: bool = False) -> Config:
    """Equal blocks for each thread that has enough work to be worth waking."""
    if workgroups := get_device().resources.workgroups:
        return gpu_configs.default(elements, workgroups)
    threads = min(max(elements // (4096 if costly else 16384), 1), get_device().threads)
    parts = threads * divide(max(elements, 1), threads * SHORT_AXIS)
    block = max(equal_block(elements, parts, 64), 4096)
    streaming = (cost.bytes or 0) > host_cpu().l3
    return {"BLOCK": block, "PREFETCH": 1024, "STREAMING": streaming, "UNROLL": 4}

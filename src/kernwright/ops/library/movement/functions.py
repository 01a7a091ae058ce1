"""The functions of `kw.ops` for this family. Each gives a copy, where torch may give a view."""

import builtins
from collections.abc import Sequence
from typing import Any

from kernwright.errors import ArgumentError
from kernwright.ops.interop import any_arrays
from kernwright.ops.library.attributes import check_axis, check_integer
from kernwright.ops.registry import call_built_in

__all__ = [
    "cat",
    "contiguous",
    "embedding",
    "embedding_bag",
    "index_select",
    "narrow",
    "permute",
    "slice",
    "slice_scatter",
    "timestep_embedding",
    "transpose",
]


def _along(axis: int, *bounds: int | None) -> tuple[builtins.slice, ...]:
    """Copying a view keeps one plan for a window that moves; a Slice has one for each place."""
    return (builtins.slice(None),) * axis + (builtins.slice(*bounds),)


@any_arrays
def contiguous(input: Any, out: Any = None, device: str | None = None) -> Any:
    """A copy of `input` in row-major order, or in `out`."""
    return call_built_in("kernwright.Contiguous", (input,), {}, out, device)


@any_arrays
def permute(input: Any, dims: Sequence[int], out: Any = None, device: str | None = None) -> Any:
    """`input` with its axes in the order `dims`."""
    return call_built_in("ai.onnx.Transpose", (input,), {"perm": dims}, out, device)


@any_arrays
def transpose(input: Any, dim0: int, dim1: int, out: Any = None, device: str | None = None) -> Any:
    """`input` with two axes swapped."""
    first = check_axis("transpose", "dim0", dim0, input.ndim)
    second = check_axis("transpose", "dim1", dim1, input.ndim)
    order = list(range(input.ndim))
    order[first], order[second] = second, first
    return call_built_in("ai.onnx.Transpose", (input,), {"perm": order}, out, device)


@any_arrays
def slice(
    input: Any,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
    out: Any = None,
    device: str | None = None,
) -> Any:
    """`start:end:step` along one axis, as Python takes it."""
    axis = check_axis("slice", "dim", dim, input.ndim)
    for name, value in (("start", start), ("end", end), ("step", step)):
        if value is not None:
            check_integer("slice", name, value)
    if not step:
        raise ArgumentError(f"slice: step cannot be {step}")
    return contiguous(input[_along(axis, start, end, step)], out, device)


@any_arrays
def narrow(
    input: Any, dim: int, start: int, length: int, out: Any = None, device: str | None = None
) -> Any:
    """`length` elements along one axis from `start`, which must all exist."""
    axis = check_axis("narrow", "dim", dim, input.ndim)
    size = input.shape[axis]
    check_integer("narrow", "start", start, -size, size)
    start = start + size if start < 0 else start
    check_integer("narrow", "length", length, 0, size - start)
    return contiguous(input[_along(axis, start, start + length)], out, device)


@any_arrays
def slice_scatter(
    input: Any,
    src: Any,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
    out: Any = None,
    device: str | None = None,
) -> Any:
    """`input` with `src` at `start:end:step` along one axis. `out=input` writes only `src`."""
    if out is input and type(dim) is type(start) is type(end) is type(step) is int and step > 0:
        window = input[_along(check_axis("SliceScatter", "dim", dim, input.ndim), start, end, step)]
        if (window.shape, window.dtype) == (src.shape, src.dtype):
            contiguous(src, window, device)
            return out
    attributes = {"dim": dim, "start": start, "end": end, "step": step}
    return call_built_in("kernwright.SliceScatter", (input, src), attributes, out, device)


@any_arrays
def cat(tensors: Sequence[Any], dim: int = 0, out: Any = None, device: str | None = None) -> Any:
    """The arrays one after another along an axis."""
    if not isinstance(tensors, list | tuple):
        raise ArgumentError(f"cat takes a list of arrays, not {type(tensors).__name__}")
    return call_built_in("ai.onnx.Concat", tensors, {"axis": dim}, out, device)


@any_arrays
def index_select(
    input: Any, dim: int, index: Any, out: Any = None, device: str | None = None
) -> Any:
    """The slices of `input` at the positions `index` along one axis."""
    inputs = (input, index if index.ndim else index.reshape(1))
    return call_built_in("ai.onnx.Gather", inputs, {"axis": dim, "from_end": False}, out, device)


@any_arrays
def embedding(input: Any, weight: Any, out: Any = None, device: str | None = None) -> Any:
    """The row of `weight` for each index in `input`."""
    return call_built_in("ai.onnx.Gather", (weight, input), {"from_end": False}, out, device)


@any_arrays
def embedding_bag(
    input: Any,
    weight: Any,
    offsets: Any = None,
    *,
    mode: str = "mean",
    per_sample_weights: Any = None,
    include_last_offset: bool = False,
    out: Any = None,
    device: str | None = None,
) -> Any:
    """The "mean" or "sum" of rows of `weight` for each row of `input`, or each run of it."""
    attributes = {"mode": mode, "include_last_offset": include_last_offset}
    inputs = (weight, input, offsets, per_sample_weights)
    return call_built_in("kernwright.EmbeddingBag", inputs, attributes, out, device)


@any_arrays
def timestep_embedding(
    timesteps: Any,
    embedding_dim: int,
    flip_sin_to_cos: bool = False,
    downscale_freq_shift: float = 1,
    scale: float = 1,
    max_period: float = 10000,
    out: Any = None,
    device: str | None = None,
) -> Any:
    """A row of float32 sines and cosines for each timestep, as diffusers computes them."""
    attributes = {
        "embedding_dim": embedding_dim,
        "flip_sin_to_cos": flip_sin_to_cos,
        "downscale_freq_shift": downscale_freq_shift,
        "scale": scale,
        "max_period": max_period,
    }
    return call_built_in("kernwright.TimestepEmbedding", (timesteps,), attributes, out, device)

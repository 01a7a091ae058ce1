"""Conv whose input, weights and output all have their channels last."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from kernwright.dtypes import HostArray
from kernwright.ops.definition import Graph, GraphValue, Prepared, TensorSpec
from kernwright.ops.library.convolution.conv import CONV, prepare

# By rank, the orders of axes that bring the channels to the front and take them back.
_TO_FIRST = {3: (0, 2, 1), 4: (0, 3, 1, 2)}
_TO_LAST = {3: (0, 2, 1), 4: (0, 2, 3, 1)}


def _first(x: HostArray) -> HostArray:
    return x.transpose(_TO_FIRST[x.ndim]) if x.ndim in _TO_FIRST else x


def _adapted(function: Any, result: Callable[[Any], Any] | None = None) -> Callable[..., Any]:
    """One of Conv's functions, on views. `result` converts each item of the list it returns."""

    @functools.wraps(function)
    def on_views(x: HostArray, w: HostArray, *rest: HostArray | None, **keywords: Any) -> Any:
        given = function(_first(x), _first(w), *rest, **keywords)
        return given if result is None else list(map(result, given))

    return on_views


def _last(x: HostArray) -> HostArray:
    return x.transpose(_TO_LAST[x.ndim])


def _spec_last(spec: TensorSpec) -> TensorSpec:
    batch, channels, *image = spec.shape
    return TensorSpec((batch, *image, channels), spec.dtype)


def _prepare(
    x: HostArray, w: HostArray, *rest: HostArray | None, out: HostArray, **keywords: Any
) -> Callable[..., None]:
    run = prepare(_first(x), _first(w), *rest, out=_first(out), **keywords)
    return lambda out, x, w, *rest: run(_first(out), _first(x), _first(w), *rest)


def _with_torch(torch: Any, x: Any, w: Any, *rest: Any, **keywords: Any) -> Any:
    first, last = _TO_FIRST[x.ndim], _TO_LAST[x.ndim]
    result = CONV.peers["torch"](torch, x.permute(first), w.permute(first), *rest, **keywords)
    return result.permute(last).contiguous()


def _in_nodes(graph: Graph, x: GraphValue, w: GraphValue, *rest: object, **attributes: Any) -> str:
    """ONNX Runtime has this op only on GPUs."""
    first = (graph("Transpose", value, perm=_TO_FIRST[len(x.shape)]) for value in (x, w))
    return graph(
        "Transpose", graph("Conv", *first, *rest, **attributes), perm=_TO_LAST[len(x.shape)]
    )


NHWC_CONV = dataclasses.replace(
    CONV,
    name="com.microsoft.NhwcConv",
    launch=Prepared(_prepare),
    outputs=_adapted(CONV.outputs, _spec_last),
    cost=_adapted(CONV.cost),
    reference=_adapted(CONV.reference, _last),
    space=_adapted(CONV.space),
    default=_adapted(CONV.default),
    bound=_adapted(CONV.bound, _last),
    peers={"torch": _with_torch},
    onnx_graph=_in_nodes,
)

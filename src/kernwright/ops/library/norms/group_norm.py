"""GroupNormalization: a layer norm over each group of channels, alone or followed by SiLU."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ops.definition import Family, Graph, GraphValue, Op, TensorSpec
from kernwright.ops.library.elementwise.activations import ACTIVATIONS, STEEPEST, Activation
from kernwright.ops.library.norms.attributes import EPSILON, check_precision, moved_once
from kernwright.ops.library.norms.layer_norm import HABITS, layer_norm
from kernwright.ops.library.norms.moments import (
    SLOTS,
    merged_parts,
    record_part,
    scaled,
    scaled_bound,
    standardised,
    tolerance,
)
from kernwright.ops.library.reductions.attributes import check_flags, check_floats, is_integer
from kernwright.ops.library.reductions.layout import Shape
from kernwright.ops.library.reductions.tiling import as_rows, blocks
from kernwright.runtime.kernel import kernel


@kernel
def across_channels(
    x: kw.Tensor,
    y: kw.Tensor,
    scale: kw.Tensor,
    bias: kw.Tensor,
    partials: kw.Tensor,
    lines: kw.Tensor,
    epsilon: float,
    group: int,
    block: int,
    KEPT: kw.Const[int],
    ROWS: kw.Const[int],
    ACTIVATION: kw.Const[Any],
) -> None:
    """For channels that lie side by side, where a group is too narrow to fill vectors."""
    for *channels, k in kw.grid(x.shape, blocks(KEPT, ROWS, block)):
        record_part(partials, x, channels, k, block)
    for *image, c in kw.grid(x.shape[:-1], blocks(KEPT, group, block)[:-1]):
        shift, offset, variance = merged_parts(partials, (*image, c), (0, 1))
        slope = kw.rsqrt(variance + epsilon) * (1 if scale is None else scale[c])
        lines[0, *image, c] = shift
        lines[1, *image, c] = slope
        lines[2, *image, c] = (0 if bias is None else bias[c]) - offset * slope
    for *channels, k in kw.grid(x.shape, blocks(KEPT, ROWS, block)):
        shift, slope, intercept = [lines[slot, *channels, None] for slot in range(3)]
        v = (x[*channels, k] - shift) * slope + intercept
        y[*channels, k] = v if ACTIVATION is None else ACTIVATION(v)


def _channels_first(x: HostArray, channels_last: int) -> HostArray:
    return x.transpose(0, -1, *range(1, x.ndim - 1)) if channels_last else x


def _interleaved(x: HostArray) -> bool:
    """Whether `x`, as (N, C, ...), is a dense array with its channels innermost."""
    return x.shape[1] > 1 < x.size // len(x) // x.shape[1] and (
        x.transpose(0, *range(2, x.ndim), 1).flags.c_contiguous
    )


def _grouped(x: HostArray, groups: int) -> HostArray:
    """As (N, group, channel, ...). Axes of one element go, to make room for the new one."""
    places = [size for size in x.shape[2:] if size != 1]
    return x.reshape(len(x), groups, x.shape[1] // groups, *places)


def _per_channel(array: HostArray | None, grouped: HostArray) -> HostArray | None:
    return None if array is None else array.reshape(grouped.shape[1:3] + (1,) * (grouped.ndim - 3))


def _as_rows(x: HostArray, num_groups: int, channels_last: int = 0, **_: Any) -> Any:
    """The array whose rows the kernels take, and the axes within them."""
    x = _channels_first(x, channels_last)
    x = x if x.size and _interleaved(x) else _grouped(x, num_groups)
    return x, _past_two(x)


def _past_two(x: HostArray) -> Shape:
    return tuple(range(2, x.ndim))


@dataclass(frozen=True, slots=True)
class _GroupNorm:
    name: str
    activation: Activation | None

    def launch(
        self,
        x: HostArray,
        scale: HostArray | None = None,
        bias: HostArray | None = None,
        *,
        out: HostArray,
        num_groups: int,
        epsilon: float = EPSILON,
        stash_type: int = 1,
        channels_last: int = 0,
        **config: Any,
    ) -> None:
        if not x.size:
            return
        x, y = _channels_first(x, channels_last), _channels_first(out, channels_last)
        function = self.activation and self.activation.function
        if _interleaved(x) and _interleaved(y):
            tiling, (x, y) = as_rows(_past_two(x), (x, y), config)
            partials = np.empty((SLOTS, *x.shape[:-2], tiling.parts, x.shape[-2]), np.float32)
            lines = np.empty((3, *x.shape[:-1]), np.float32)
            arrays = x, y, scale, bias, partials.swapaxes(-1, -2), lines
            sizes = x.shape[-2] // num_groups, tiling.block
            across_channels(*arrays, float(epsilon), *sizes, ACTIVATION=function, **tiling.keywords)
            return
        x, y = _grouped(x, num_groups), _grouped(y, num_groups)
        scale, bias = _per_channel(scale, x), _per_channel(bias, x)
        tiling, views = as_rows(_past_two(x), (x, scale, bias, y, None, None), config)
        rest = tiling.partials(dtypes.float32, SLOTS), float(epsilon), tiling.block
        layer_norm(*views, *rest, ACTIVATION=function, **tiling.keywords)

    def outputs(
        self,
        X: HostArray,
        scale: HostArray | None = None,
        bias: HostArray | None = None,
        *,
        num_groups: int,
        epsilon: float = EPSILON,
        stash_type: int = 1,
        channels_last: int = 0,
    ) -> list[TensorSpec]:
        name = self.name.rpartition(".")[2]
        check_floats(name, X=X, scale=scale, bias=bias)
        check_precision(name, epsilon, stash_type)
        check_flags(name, channels_last=channels_last)
        if X.ndim < 2:
            raise ArgumentError(f"{name}: X needs a batch and a channel axis, not {list(X.shape)}")
        channels = X.shape[-1 if channels_last else 1]
        if not is_integer(num_groups) or num_groups < 1 or channels % num_groups:
            raise ArgumentError(
                f"{name}: num_groups must divide the {channels} channels, but is {num_groups!r}"
            )
        for what, array in (("scale", scale), ("bias", bias)):
            if array is not None and array.shape != (channels,):
                raise ArgumentError(
                    f"{name}: {what} must have one value for each of the {channels} channels, "
                    f"but has shape {list(array.shape)}"
                )
        return [TensorSpec(tuple(X.shape), X.dtype)]

    def reference(self, *inputs: Any, **attributes: Any) -> list[HostArray]:
        y, _ = _truth(*inputs, **attributes)
        return [self.activation.reference(y) if self.activation else y]

    def bound(self, *inputs: Any, **attributes: Any) -> list[HostArray]:
        y, error = _truth(*inputs, **attributes)
        return [STEEPEST * error + self.activation.bound(y) if self.activation else error]

    def with_torch(
        self,
        torch: Any,
        x: Any,
        scale: Any = None,
        bias: Any = None,
        *,
        num_groups: int,
        epsilon: float = EPSILON,
        channels_last: int = 0,
        **_: Any,
    ) -> Any:
        x = x.movedim(-1, 1) if channels_last else x
        y = torch.group_norm(x, num_groups, scale, bias, epsilon)
        y = torch.nn.functional.silu(y, inplace=True) if self.activation else y
        return y.movedim(1, -1) if channels_last else y

    def onnx_graph(
        self, graph: Graph, x: GraphValue, *others: GraphValue, channels_last: int = 0, **rest: Any
    ) -> str:
        rank = len(x.shape)
        first = (
            graph("Transpose", x, perm=[0, rank - 1, *range(1, rank - 1)]) if channels_last else x
        )
        y = graph("GroupNormalization", first, *others, **rest)
        y = graph("Mul", y, graph("Sigmoid", y)) if self.activation else y
        return graph("Transpose", y, perm=[0, *range(2, rank), 1]) if channels_last else y

    def op(self, family: Family) -> Op:
        return Op(
            name=self.name,
            inputs=("X", "scale", "bias"),
            launch=self.launch,
            outputs=self.outputs,
            cost=lambda *inputs, **rest: moved_once(inputs, self.outputs(*inputs, **rest)),
            reference=self.reference,
            space=lambda x, *_, **attributes: HABITS.space(*_as_rows(x, **attributes)),
            default=lambda x, *_, **attributes: HABITS.default(*_as_rows(x, **attributes)),
            bound=self.bound,
            peers={"torch": self.with_torch},
            onnx_graph=self.onnx_graph,
            family=family,
        )


def _truth(
    x: HostArray,
    scale: HostArray | None = None,
    bias: HostArray | None = None,
    *,
    num_groups: int,
    epsilon: float = EPSILON,
    channels_last: int = 0,
    **_: Any,
) -> list[HostArray]:
    """The result before any activation, and its bound."""
    first = _channels_first(x, channels_last)
    grouped = _grouped(first, num_groups)
    values = standardised(grouped, _past_two(grouped), epsilon).values
    affine = _per_channel(scale, grouped), _per_channel(bias, grouped)
    error = scaled_bound(values.copy(), *affine, tolerance(grouped, _past_two(grouped)))
    both = scaled(values, *affine).reshape(first.shape), error.reshape(first.shape)
    return [np.moveaxis(array, 1, -1 if channels_last else 1) for array in both]


GROUP_NORM = _GroupNorm("ai.onnx.GroupNormalization", None).op("norm")
GROUP_NORM_SILU = _GroupNorm("kernwright.GroupNormSilu", ACTIVATIONS["silu"]).op("fused")

"""GroupNormalization: a layer norm over each group of channels, alone or followed by SiLU."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from kernwright import dtypes
from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ops.definition import Family, Graph, GraphValue, Op, Prepared, TensorSpec
from kernwright.ops.library.attributes import check_choice, check_integer
from kernwright.ops.library.elementwise.activations import ACTIVATIONS, STEEPEST, Activation
from kernwright.ops.library.norms.attributes import EPSILON, check_precision
from kernwright.ops.library.norms.layer_norm import BY_ROWS
from kernwright.ops.library.norms.moments import PARTIALS, merged_parts, record_part
from kernwright.ops.library.norms.reference import scaled, scaled_bound, standardised, tolerance
from kernwright.ops.library.reductions.cost import moved_once
from kernwright.ops.library.reductions.layout import Shape
from kernwright.ops.library.reductions.tiles import blocks
from kernwright.ops.library.reductions.tiling import RowKernel
from kernwright.runtime.kernel import kernel
from kernwright.tuner.space import Config, Space


@kernel
def across_channels(
    x: kw.Tensor,
    scale: kw.Tensor,
    bias: kw.Tensor,
    y: kw.Tensor,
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
    for *rows, k in kw.grid(x.shape, blocks(KEPT, ROWS, block)):
        record_part(partials, x, rows, k, block)
    for rows in kw.grid(x.shape[:-1], blocks(KEPT, group, block)[:-1]):
        shift, offset, variance = merged_parts(partials, rows, (0, 1))
        slope = kw.rsqrt(variance + epsilon) * (1 if scale is None else scale[rows[-1], 0])
        intercept = (0 if bias is None else bias[rows[-1], 0]) - offset * slope
        for slot, value in enumerate((shift, slope, intercept)):
            lines[slot, *rows, 0] = value
    for *rows, k in kw.grid(x.shape, blocks(KEPT, ROWS, block)):
        shift, slope, intercept = [lines[slot, *rows, 0, None] for slot in range(3)]
        v = (x[*rows, k] - shift) * slope + intercept
        y[*rows, k] = v if ACTIVATION is None else ACTIVATION(v)


_LINES = (dtypes.float32, (3,))
"""Each channel's shift, slope and intercept, in the place of its first part."""
_ACROSS_CHANNELS = RowKernel(
    across_channels, least_shared=1 << 13, revisits=True, writes_rows=True, always_in_parts=True
)


class _Rows(NamedTuple):
    """A way to see the input as rows, and the scale and bias beside it."""

    kernel: RowKernel
    whole: Shape
    per_channel: Shape
    axes: Shape

    def of(self, x: HostArray) -> tuple[HostArray, Shape]:
        return x.reshape(self.whole), self.axes


def _by_groups(x: HostArray, num_groups: int, channels_last: int = 0, **_: Any) -> _Rows:
    at = x.ndim - 1 if channels_last else 1
    split = (num_groups, x.shape[at] // num_groups)
    whole = (*x.shape[:at], *split, *x.shape[at + 1 :])
    axes = tuple(axis for axis in range(1, len(whole)) if axis != at)
    return _Rows(BY_ROWS, whole, split + (1,) * (x.ndim - 1 - at), axes)


def _fastest(*arrays: HostArray, num_groups: int, channels_last: int = 0, **_: Any) -> _Rows:
    """By channels if the arrays are dense, with several pixels and the channels innermost."""
    x = arrays[0]
    at = x.ndim - 1 if channels_last else 1
    axes = tuple(axis for axis in range(1, x.ndim) if axis != at)
    dense = all(array.transpose(0, *axes, at).flags.c_contiguous for array in arrays)
    if not dense or x.transpose(0, at, *axes).flags.c_contiguous:
        return _by_groups(x, num_groups, channels_last)
    return _Rows(_ACROSS_CHANNELS, x.shape, (x.shape[at],) + (1,) * (x.ndim - 1 - at), axes)


def default(x: HostArray, *_: Any, **attributes: Any) -> Config:
    rows = _fastest(x, **attributes)
    return rows.kernel.default(*rows.of(x))


def space(x: HostArray, *_: Any, **attributes: Any) -> Space:
    rows = _fastest(x, **attributes)
    return rows.kernel.space(*rows.of(x))


@dataclass(frozen=True, slots=True)
class _GroupNorm:
    name: str
    activation: Activation | None

    def prepare(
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
    ) -> Callable[..., None]:
        config["ACTIVATION"] = self.activation and self.activation.function
        rows = _fastest(x, out, num_groups=num_groups, channels_last=channels_last)
        arrays, shapes = (x, scale, bias, out), (rows.whole, *[rows.per_channel] * 2, rows.whole)
        absent, partials, scalars = [None, None], [PARTIALS], [float(epsilon)]
        if rows.kernel is _ACROSS_CHANNELS:
            absent, partials = [], [PARTIALS, _LINES]
            scalars.append(rows.per_channel[0] // num_groups)
        run = rows.kernel.prepare(rows.axes, arrays, absent, partials, scalars, shapes, **config)
        return lambda y, x, scale=None, bias=None: run(x, scale, bias, y, *absent)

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
        check_precision(name, epsilon, stash_type, X=X, scale=scale, bias=bias)
        check_choice(name, "channels_last", channels_last, 0, 1)
        check_integer(name, "num_groups", num_groups, 1, 2**31)
        if X.ndim < 2:
            raise ArgumentError(f"{name}: X needs a batch and a channel axis, not {list(X.shape)}")
        channels = X.shape[-1 if channels_last else 1]
        if channels % num_groups:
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
            launch=Prepared(self.prepare),
            outputs=self.outputs,
            cost=moved_once(self.outputs),
            reference=self.reference,
            space=space,
            default=default,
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
    epsilon: float = EPSILON,
    **attributes: Any,
) -> tuple[HostArray, HostArray]:
    """The result before any activation, and its bound."""
    rows = _by_groups(x, **attributes)
    values = standardised(*rows.of(x), epsilon).values
    affine = [None if v is None else v.reshape(rows.per_channel) for v in (scale, bias)]
    error = scaled_bound(values.copy(), affine[0], affine[1], tolerance(*rows.of(x)))
    return scaled(values, *affine).reshape(x.shape), error.reshape(x.shape)


GROUP_NORM = _GroupNorm("ai.onnx.GroupNormalization", None).op("norm")
GROUP_NORM_SILU = _GroupNorm("kernwright.GroupNormSilu", ACTIVATIONS["silu"]).op("fused")

"""ONNX's two layouts of attention heads."""

from kernwright import dtypes
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ops.library.attributes import check_dtype, check_integer


def by_heads(x: HostArray, heads: int) -> HostArray:
    """A view as (batch, head, position, channel), of that or of (batch, position, channels)."""
    if x.ndim == 4:
        return x
    batch, positions, channels = x.shape
    return x.reshape(batch, positions, heads, channels // heads).swapaxes(1, 2)


def shape_by_heads(
    op: str, name: str, x: HostArray, attribute: str, heads: int
) -> tuple[int, int, int, int]:
    """The shape that `by_heads` gives. `heads` is 0 where the attribute is not given."""
    shape = tuple(x.shape)
    check_dtype(op, name, x, dtypes.FLOATS)
    check_integer(op, attribute, heads, 0)
    if len(shape) == 4:
        if heads not in (0, shape[1]):
            raise ArgumentError(f"{op}: {attribute} is {heads}, but {name} has {shape[1]} heads")
        return shape
    if len(shape) != 3:
        raise ArgumentError(f"{op}: {name} must have 3 or 4 axes, but its shape is {shape}")
    if not heads or shape[2] % heads:
        raise ArgumentError(
            f"{op}: {name} has 3 axes, so {attribute} must be given and divide {shape[2]}"
        )
    return shape[0], heads, shape[1], shape[2] // heads

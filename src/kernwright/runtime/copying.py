"""The runtime's own kernel, which copies between views that stay on a GPU."""

from kernwright import language as kw
from kernwright.runtime.kernel import kernel
from kernwright.runtime.resident import ResidentArray

_BLOCK = 1024


@kernel
def copy(out: kw.Tensor, x: kw.Tensor) -> None:
    for index in kw.grid(out.shape, (None,) * (out.ndim - 1) + (_BLOCK,)):
        out[index] = x[index]


def copy_elements(target: ResidentArray, source: ResidentArray) -> None:
    """Between arrays of one shape and dtype, which may overlap."""
    order = sorted(range(target.ndim), key=lambda axis: -abs(target.strides[axis]))
    target, source = target.transpose(order), source.transpose(order)
    try:
        target, source = (x.reshape(-1, copy=False) for x in (target, source))
    except ValueError:
        target, source = target.squeeze(), source.squeeze()
    copy(target, source, device=target.device)

"""What the ops of this family share: copying an array, and being judged bit for bit."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright.dtypes import HostArray
from kernwright.ir.options import Options
from kernwright.ops.definition import Cost, Op, TensorSpec
from kernwright.ops.library.elementwise import mapping
from kernwright.runtime.array import temporary
from kernwright.tuner.space import Config


def prepare_copy(block: int, options: Options, out: HostArray, x: HostArray) -> mapping.Run:
    return mapping.prepare(mapping.identity, out, (x,), block, options)


def copy(x: HostArray, out: HostArray, block: int, options: Options) -> None:
    prepare_copy(block, options, out, x)(out, x)


def copied(x: HostArray, block: int, options: Options) -> HostArray:
    """A new array in row-major order."""
    result = temporary(x, x.shape, x.dtype)
    copy(x, result, block, options)
    return result


def reshaped(x: HostArray, *shape: int) -> HostArray | None:
    """A view, if the strides allow one."""
    try:
        return x.reshape(shape) if x.flags.c_contiguous else x.reshape(shape, copy=False)
    except ValueError:
        return None


def merged(x: HostArray, shape: tuple[int, ...], block: int, options: Options) -> HostArray:
    """`x` in another shape, to be read."""
    view = reshaped(x, *shape)
    return copied(x, block, options).reshape(shape) if view is None else view


def movement_op(
    name: str,
    inputs: tuple[str, ...],
    *,
    prepare: Callable[..., mapping.Run],
    outputs: Callable[..., Sequence[TensorSpec]],
    with_numpy: Callable[..., HostArray],
    with_torch: Callable[..., Any],
    onnx_graph: Callable[..., str] | None = None,
    folded: tuple[str, ...] = (),
) -> Op:
    """An op that reads each element of its output from somewhere, and leaves it as it is."""

    def cost(*arrays: HostArray, **attributes: Any) -> Cost:
        ((shape, dtype),) = outputs(*arrays, **attributes)
        return Cost(flops=None, bytes=2 * math.prod(shape) * dtype.itemsize)

    def reference(*arrays: HostArray, **attributes: Any) -> list[HostArray]:
        result = np.asarray(with_numpy(*arrays, **attributes))
        return [result.astype(np.float64 if dtypes.is_float(result.dtype) else result.dtype)]

    def default(*arrays: HostArray, **attributes: Any) -> Config:
        ((shape, _),) = outputs(*arrays, **attributes)
        return mapping.default_config(math.prod(shape), cost(*arrays, **attributes))

    return Op(
        name=name,
        inputs=inputs,
        launch=mapping.with_config(prepare),
        outputs=outputs,
        cost=cost,
        reference=reference,
        space=mapping.space,
        default=default,
        bound=lambda *arrays, **attributes: [0.0],
        peers={"torch": with_torch},
        onnx_graph=onnx_graph,
        family="movement",
        folded=folded,
    )

"""What reductions and norms cost: their bytes. Their arithmetic is too little to count."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from kernwright.dtypes import HostArray
from kernwright.ops.definition import Cost, TensorSpec


def moved_once(outputs: Callable[..., Sequence[TensorSpec]]) -> Callable[..., Cost]:
    """The cost of an op that reads each input and writes each output once."""

    def cost(*inputs: HostArray | None, **attributes: Any) -> Cost:
        read = [TensorSpec(x.shape, x.dtype) for x in inputs if x is not None]
        specs = (*read, *outputs(*inputs, **attributes))
        return Cost(flops=None, bytes=sum(math.prod(x.shape) * x.dtype.itemsize for x in specs))

    return cost

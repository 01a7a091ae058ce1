"""The host arrays of one launch or op, copied to a GPU for it and back again."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from kernwright.dtypes import HostArray
from kernwright.runtime import aliasing, transfers
from kernwright.runtime.devices import ResidentDevice
from kernwright.runtime.resident import ResidentArray

Operands: TypeAlias = tuple[tuple[Any, ...], tuple[Any, ...]]
"""An op's inputs and outputs."""


class Staging:
    """Arrays that are one view share a copy. Others do not, so no store can change an input."""

    def __init__(self, device: ResidentDevice) -> None:
        self._device = device
        self._copies: dict[Hashable, tuple[HostArray, ResidentArray]] = {}
        self._written: dict[Hashable, HostArray] = {}

    def put(self, array: Any, written: bool = False) -> Any:
        """The array as the device takes it. Whatever is no NumPy array is left as it is.

        A copy that will not be copied back is read-only.
        """
        if not isinstance(array, np.ndarray):
            return array
        view = aliasing.view_key(array), array.dtype
        if view not in self._copies:
            if not written and transfers.is_constant(array):
                return transfers.constant(array, self._device)
            # The array is held so that its address is not used again.
            self._copies[view] = array, transfers.upload(array, self._device)
        _, resident = self._copies[view]
        if written:
            self._written[view] = array
        return resident.strided(resident.shape, resident.strides, writeable=written)

    def put_operands(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> Operands:
        """An op's input of one element stays on the host, where its value may choose a kernel."""
        placed = tuple(x if x is None or x.size == 1 else self.put(x) for x in inputs)
        return placed, tuple(self.put(x, written=True) for x in outputs)

    def refresh(self) -> None:
        """Copy the written arrays to the device again."""
        for view, array in self._written.items():
            transfers.refresh(self._copies[view][1], array)

    def finish(self) -> None:
        """Wait for the written arrays, and copy them back."""
        for view, array in self._written.items():
            transfers.download(self._copies[view][1], array)

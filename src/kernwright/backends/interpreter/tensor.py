"""A kernel's tensors, and the loads and stores on them."""

import dataclasses
from dataclasses import dataclass, field

import numpy as np

from kernwright import dtypes
from kernwright.backends.interpreter.axes import Axes, check_broadcasts_to, lengths
from kernwright.backends.interpreter.conversion import convert
from kernwright.backends.interpreter.indexing import Selection, select, spread
from kernwright.backends.interpreter.races import Kind, RaceDetector
from kernwright.backends.interpreter.scalar import Scalar
from kernwright.backends.interpreter.tile import Tile, operand
from kernwright.dtypes import DType, HostArray
from kernwright.errors import KernelError

_ATOMIC_TYPES = (dtypes.float32, dtypes.int32, dtypes.uint32, dtypes.int64)


@dataclass(slots=True)
class LaunchState:
    """A launch's arrays by name and, inside a grid, its race detector."""

    arrays: dict[str, HostArray] = field(default_factory=dict)
    detector: RaceDetector | None = None


class Tensor:
    def __init__(self, name: str, array: HostArray, state: LaunchState) -> None:
        self.shape = tuple(map(Scalar, array.shape))
        self.size = Scalar(array.size)
        self.ndim = array.ndim
        self.dtype: DType = array.dtype
        self._name = name
        self._shape: tuple[int, ...] = array.shape
        self._state = state
        # A list of coordinates needs an axis to apply to.
        self._array = state.arrays[name] = np.atleast_1d(np.asarray(array))

    def __getitem__(self, index: object) -> Tile:
        return self.load(index, None, 0)

    def __setitem__(self, index: object, value: object) -> None:
        self.store(index, value, None)

    def __iter__(self) -> None:
        raise KernelError("cannot loop over a tensor", "Loop over range(x.shape[0]) and index it.")

    def __len__(self) -> int:
        return self._shape[0]

    def __repr__(self) -> str:
        return f"{self.dtype} tensor {self._shape}\n{self._array.reshape(self._shape)}"

    def load(self, index: object, mask: object, other: object) -> Tile:
        selection = self._select("reads", index, mask)
        elements = self._array[selection.key]
        if selection.active is None:
            return Tile(np.array(elements).reshape(lengths(selection.axes)), selection.axes)
        data = self._fitted(other, selection.axes, "`other`").copy()
        data[selection.active] = elements
        return Tile(data, selection.axes)

    def store(self, index: object, value: object, mask: object) -> None:
        selection = self._select("writes", index, mask)
        data = self._fitted(value, selection.axes, "the value")
        if selection.active is None:
            self._array[selection.key] = data.reshape(np.shape(self._array[selection.key]))
        else:
            self._array[selection.key] = data[selection.active]

    def atomic_add(self, index: object, value: object, mask: object) -> None:
        if self.dtype not in _ATOMIC_TYPES:
            raise KernelError(
                f"kw.atomic_add does not work on {self.dtype}",
                "Add into a float32, int32, uint32 or int64 tensor.",
            )
        # A mask makes the selection a list of coordinates, in which repeats all count.
        selection = self._select("adds to", index, True if mask is None else mask)
        data = self._fitted(value, selection.axes, "the value")
        np.add.at(self._array, selection.key, data[selection.active])

    def _select(self, kind: Kind, index: object, mask: object) -> Selection:
        if kind != "reads" and not self._array.flags.writeable:
            raise KernelError(
                f"cannot store to {self._name}, which is read-only",
                "Pass a writable array, such as its .copy().",
            )
        selection = select(self._name, self._shape, index, mask)
        if not self._shape:
            only = 0 if selection.active is None else np.zeros(selection.active.sum(), np.intp)
            selection = dataclasses.replace(selection, key=(only,))
        if self._state.detector is not None:
            self._state.detector.record(kind, self._name, selection.key)
        return selection

    def _fitted(self, value: object, axes: Axes, what: str) -> HostArray:
        data, value_axes = operand(value)
        check_broadcasts_to(value_axes, axes, what)
        return spread(convert(data, self.dtype), axes)

"""What the benchmark needs from a peer library."""

from collections.abc import Callable
from typing import Protocol

from kernwright import dtypes
from kernwright.ops.call import Call

SIXTEEN_BIT_FLOATS = (dtypes.float16, dtypes.bfloat16)


class Library(Protocol):
    """A loaded peer, set to the device's number of threads."""

    @property
    def description(self) -> str:
        """Its version, and the kernels that it uses on this machine."""

    def prepare(self, call: Call, widen: bool) -> Callable[[], object]:
        """A function that computes the call's outputs and allocates nothing that it can avoid.

        With `widen`, the function converts 16-bit floats to float32, computes, and converts back.
        """

    def deliver(self, returned: object, call: Call) -> None:
        """If that function has returned its results, copy them to the outputs to be checked."""

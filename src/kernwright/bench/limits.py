"""The machine's measured limits: peak arithmetic, and bandwidth at each working-set size."""

import functools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from kernwright import dtypes
from kernwright import language as kw
from kernwright.bench.quiet import CROWDED, crowding_meter
from kernwright.hardware.host import host_cpu
from kernwright.ir.options import Options
from kernwright.runtime.array import host_empty
from kernwright.runtime.devices import Device
from kernwright.runtime.kernel import kernel
from kernwright.tuner.timing import time_batch

_PEAK_TRIES = 5
_SECONDS_PER_PROBE = 0.015
_ROW = 1024
_SIZES_PER_DOUBLING = 4
# The first of each suits the caches, and the others main memory.
_READS = ((16, Options()), (64, Options(register_rows=8, prefetch=1024)))
_COPIES = (
    (16 * _ROW, Options(streaming=False)),
    (64 * _ROW, Options(streaming=False, prefetch=2048)),
    (64 * _ROW, Options(streaming=True, prefetch=2048)),
)


@kernel
def _read_rows(x: kw.Tensor, out: kw.Tensor, BLOCK: kw.Const[int] = 16) -> None:
    for m in kw.grid(x.shape[0], BLOCK):
        out[m] = kw.sum(x[m, :], axis=1)


@kernel
def _copy(x: kw.Tensor, out: kw.Tensor, BLOCK: kw.Const[int] = 16384) -> None:
    for i in kw.grid(x.shape[0], BLOCK):
        out[i] = x[i]


@dataclass(frozen=True, slots=True)
class Bandwidth:
    """Bytes a second. A copy counts the bytes read and those written."""

    read: float
    copy: float

    def seconds_for(self, read_bytes: float, written_bytes: float) -> float:
        """Each byte written goes with one read at the rate of a copy; other reads go alone."""
        copied = written_bytes + min(read_bytes, written_bytes)
        return copied / self.copy + (read_bytes + written_bytes - copied) / self.read


@dataclass(frozen=True, slots=True)
class Limit:
    """The least time in which this machine could do some work."""

    seconds: float
    set_by: Literal["compute", "bandwidth"]


class MachineLimits:
    """Measures each limit when it is first needed, and keeps it for the run."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._peak_flops: float | None = None
        self._bandwidths: dict[int, Bandwidth] = {}

    def limit(self, flops: float | None, moved_bytes: float | None, written: int) -> Limit | None:
        """The limit for a call that moves so many bytes, `written` of them to its outputs."""
        limits = []
        if flops and (peak := self._peak()):
            limits.append(Limit(flops / peak, "compute"))
        if moved_bytes:
            stored = min(written, moved_bytes)
            seconds = self.bandwidth(moved_bytes).seconds_for(moved_bytes - stored, stored)
            limits.append(Limit(seconds, "bandwidth"))
        return max(limits, key=lambda limit: limit.seconds, default=None)

    def bandwidth(self, working_set: float) -> Bandwidth:
        rows = _probe_rows(working_set)
        if rows in self._bandwidths:
            return self._bandwidths[rows]
        meter = crowding_meter()
        measured = _measure_bandwidth(rows, self._device.name)
        if meter() <= CROWDED:  # A busy moment must not flatter every later case of this size.
            self._bandwidths[rows] = measured
        return measured

    def _peak(self) -> float | None:
        # One more try for every case: the first few may all have fallen in a busy moment.
        tries = 1 if self._peak_flops else _PEAK_TRIES
        rates = [self._peak_flops, *(self._device.peak_flops() for _ in range(tries))]
        self._peak_flops = max(filter(None, rates), default=None)
        return self._peak_flops


def _probe_rows(working_set: float) -> int:
    """An even number of rows that take nearly as much memory as the working set."""
    # Far beyond the last cache the rate no longer changes.
    size = min(working_set, max(256 << 20, 4 * (host_cpu().l3 or 0)))
    steps = math.floor(math.log2(max(size, 1)) * _SIZES_PER_DOUBLING)
    pairs = 2 ** (steps / _SIZES_PER_DOUBLING) / (2 * _ROW * dtypes.float32.itemsize)
    return 2 * max(1, int(pairs))


def _measure_bandwidth(rows: int, device: str) -> Bandwidth:
    memory = host_empty((rows, _ROW), dtypes.float32)
    memory.fill(1)  # Untouched pages would all be the same cached page of zeros.
    sums = host_empty((rows,), dtypes.float32)
    source, target = memory.reshape(2, -1)
    reads = [
        functools.partial(_read_rows, memory, sums, BLOCK=block, options=options, device=device)
        for block, options in _READS
    ]
    copies = [
        functools.partial(_copy, source, target, BLOCK=block, options=options, device=device)
        for block, options in _COPIES
    ]
    return Bandwidth(
        read=memory.nbytes / min(map(_best_seconds, reads)),
        copy=memory.nbytes / min(map(_best_seconds, copies)),
    )


def _best_seconds(call: Callable[[], object]) -> float:
    call()
    deadline = time.perf_counter() + _SECONDS_PER_PROBE
    samples: list[float] = []
    while len(samples) < 3 or time.perf_counter() < deadline:
        samples.append(time_batch(call, 1))
    return min(samples)

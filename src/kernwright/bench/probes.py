"""Kernels that do nothing but read, copy or multiply, to find how fast a device can."""

import functools
import time
from collections.abc import Callable

from kernwright import dtypes
from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.ir.options import Options
from kernwright.runtime.array import host_empty
from kernwright.runtime.devices import Device
from kernwright.runtime.kernel import Kernel, kernel
from kernwright.runtime.transfers import is_gpu, on_device
from kernwright.tuner.timing import batch_size, queued, time_batch

ROW = 1024

_SECONDS_PER_PROBE = 0.02
# The first of each suits the caches, and the others main memory.
_READS = ((16, Options()), (64, Options(register_rows=8, prefetch=512)))
_COPIES = (
    (16 * ROW, Options(streaming=False)),
    (64 * ROW, Options(streaming=False, prefetch=1024)),
    (64 * ROW, Options(streaming=True, prefetch=1024)),
)
# The first of each suits hardware, and the second a software adapter.
_GPU_READS = ((4, Options(workgroup_size=256)), (32, Options(workgroup_size=8)))
_GPU_COPIES = ((ROW, Options(workgroup_size=256)), (ROW, Options(workgroup_size=8)))

_CHAINS = 4
_CHAIN_LENGTH = 512
_CHAIN_OPTIONS = Options(workgroup_size=64)
_FEWEST_ELEMENTS, _MOST_ELEMENTS = 1 << 14, 1 << 24


@kernel
def _read_rows(x: kw.Tensor, out: kw.Tensor, BLOCK: kw.Const[int] = 16) -> None:
    for m in kw.grid(x.shape[0], BLOCK):
        out[m] = kw.sum(x[m, :], axis=1)


@kernel
def _copy(x: kw.Tensor, out: kw.Tensor, BLOCK: kw.Const[int] = 16384) -> None:
    for i in kw.grid(x.shape[0], BLOCK):
        out[i] = x[i]


@kernel
def _multiply_add(x: kw.Tensor, out: kw.Tensor, turns: int) -> None:
    for i in kw.grid(x.shape[0], 256):
        v = x[i]
        a, b, c, d = v, v + 1.0, v + 2.0, v + 3.0
        for _turn in range(turns):
            for _step in range(8):
                a, b, c, d = a * v + b, b * v + c, c * v + d, d * v + a
        out[i] = a + b + c + d


def stream_rates(rows: int, device: Device) -> tuple[float, float]:
    """The bytes a second of reading so many rows, and of copying one half to the other."""
    memory = _filled((rows, ROW), 1, device)
    sums = _filled((rows,), 0, device)
    if is_gpu(device):  # One buffer cannot be bound both for reading and for writing.
        source, target = memory.reshape(2, -1)[0], _filled((rows // 2 * ROW,), 0, device)
    else:
        source, target = memory.reshape(2, -1)

    def rate(probe: Kernel, x: HostArray, out: HostArray, way: tuple[int, Options]) -> float:
        launch = functools.partial(probe, x, out, BLOCK=way[0], options=way[1], device=device.name)
        return memory.nbytes / _best_seconds(launch, device)

    reads, copies = (_GPU_READS, _GPU_COPIES) if is_gpu(device) else (_READS, _COPIES)
    return (
        max(rate(_read_rows, memory, sums, way) for way in reads),
        max(rate(_copy, source, target, way) for way in copies),
    )


def gpu_peak_flops(device: Device) -> float:
    """The float32 FLOP/s of multiply-adds in registers, on enough of them to fill the device."""
    size = _FEWEST_ELEMENTS
    while True:
        x, out = _filled((size,), 0, device), _filled((size,), 0, device)
        launch = functools.partial(
            _multiply_add, x, out, _CHAIN_LENGTH // 8, options=_CHAIN_OPTIONS, device=device.name
        )
        seconds = _best_seconds(launch, device)
        if seconds > _SECONDS_PER_PROBE / 4 or size >= _MOST_ELEMENTS:
            return 2 * _CHAINS * _CHAIN_LENGTH * size / seconds
        size *= 4


def _filled(shape: tuple[int, ...], value: float, device: Device) -> HostArray:
    array = host_empty(shape, dtypes.float32)
    array.fill(value)  # Untouched pages would all be the same cached page of zeros.
    placed: HostArray = on_device(array, device)
    return placed


def _best_seconds(launch: Callable[[], object], device: Device) -> float:
    launch()
    call = queued(launch, device.synchronize) if is_gpu(device) else launch
    deadline = time.perf_counter() + _SECONDS_PER_PROBE
    samples = [time_batch(call, 1)]
    while len(samples) < 3 or time.perf_counter() < deadline:
        samples.append(time_batch(call, batch_size(call, min(samples)) if is_gpu(device) else 1))
    return min(samples)

"""How long the device takes, by its own clock."""

import contextlib
import time
from collections.abc import Callable, Iterator

import numpy as np

from kernwright.backends.webgpu.driver.commands import ReadTimestamps
from kernwright.backends.webgpu.driver.native import lib, new
from kernwright.backends.webgpu.driver.queue import Queue
from kernwright.dtypes import HostArray


def time_launches(queue: Queue, launch: Callable[[], object]) -> float:
    """The seconds from the start of the first dispatch that `launch` makes to the end of the last.

    Where timestamps are missing or cannot be right, it is the wall clock's time instead.
    """
    with queue.locked():
        queue.batch.finish()
        with _stamping(queue) as stamps:
            start = time.perf_counter()
            launch()
            queue.batch.finish()
            wall = time.perf_counter() - start
        tick = lib.wgpuQueueGetTimestampPeriod(queue.connection.queue) * 1e-9
        return choose_time(int(stamps[0]), int(stamps[1]), tick, wall)


def choose_time(first: int, last: int, tick: float, wall: float) -> float:
    """A driver gives zero for a timestamp that it did not take."""
    seconds = (last - first) * tick
    return seconds if first and 0 < seconds <= wall else wall


@contextlib.contextmanager
def _stamping(queue: Queue) -> Iterator[HostArray]:
    """The first and the last timestamp, which are filled in on leaving."""
    stamps, connection, batch = np.zeros(2, np.uint64), queue.connection, queue.batch
    if "timestamps" not in connection.adapter.features or batch.queries is not None:
        yield stamps
        return
    descriptor = new("QuerySetDescriptor", type=lib.WGPUQueryType_Timestamp, count=2)
    queries = connection.checked(
        lib.wgpuDeviceCreateQuerySet(connection.device, descriptor), lib.wgpuQuerySetRelease
    )
    batch.queries, batch.timed_passes = queries, 0
    try:
        yield stamps
    finally:
        batch.queries = None
    # Vulkan waits for ever to read a query that was never written.
    if batch.timed_passes:
        resolved = queue.allocate(stamps.nbytes)
        batch.add(ReadTimestamps(queries, (resolved.buffer,)))
        resolved.read(0, stamps)

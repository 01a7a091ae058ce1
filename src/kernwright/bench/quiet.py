"""Clearing the cores between contenders.

Idle threads of OpenBLAS, OpenMP and ONNX Runtime spin for tens of milliseconds or more before
they sleep, and would take a core from whoever is timed next.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable

# Two spinning threads on one core make a 40 µs call of OpenBLAS take 16 ms, so a measurement is
# not trusted if threads waited for a core for more than this share of its time.
CROWDED = 0.1

_THREADS = "/proc/self/task"
# Other threads' CPU time advances only at scheduler ticks, which may be this far apart.
_TICK_SECONDS = 0.016


def wait_until_quiet(timeout: float = 1.0) -> bool:
    """Wait until no other thread of this process is running. False if one still is."""
    others_running = _any_runnable if os.path.isdir(_THREADS) else _any_using_cpu_time
    deadline = time.monotonic() + timeout
    while others_running():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.0005)
    return True


def crowding_meter() -> Callable[[], float]:
    """A function that gives the share of the time from now that threads wait for a core."""
    start, waited = time.perf_counter(), seconds_waited_for_cores()
    return lambda: (seconds_waited_for_cores() - waited) / (time.perf_counter() - start)


def seconds_waited_for_cores() -> float:
    """How long this process's threads have stood ready with no core to run on. 0 if unknown."""
    counters = (text.split() for text in _read_for_each_thread("schedstat").values())
    return sum(int(fields[1]) for fields in counters if len(fields) > 1) / 1e9


def _any_runnable() -> bool:
    stats = _read_for_each_thread("stat")
    stats.pop(str(threading.get_native_id()), None)
    return any(text.rpartition(b") ")[2].startswith(b"R") for text in stats.values())


def _any_using_cpu_time() -> bool:
    before = time.process_time()
    time.sleep(_TICK_SECONDS)
    return time.process_time() - before > _TICK_SECONDS / 4


def _read_for_each_thread(name: str) -> dict[str, bytes]:
    contents = {}
    for thread in os.listdir(_THREADS) if os.path.isdir(_THREADS) else ():
        # The thread may have just ended.
        with contextlib.suppress(OSError), open(f"{_THREADS}/{thread}/{name}", "rb") as file:
            contents[thread] = file.read()
    return contents

"""This machine's processor, caches and limits, read without any heavy library."""

import contextlib
import functools
import math
import os
import platform
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


@dataclass(frozen=True, slots=True)
class HostCpu:
    """Cache sizes are in bytes; where the system does not tell, they are modest guesses."""

    name: str
    l2: int
    l3: int


@functools.cache
def host_cpu() -> HostCpu:
    sizes = {2: 512 << 10, 3: 8 << 20}
    name = _cpuinfo().get("model name") or platform.machine()
    if sys.platform == "darwin":
        name = _sysctl("machdep.cpu.brand_string") or name
        for level, key in enumerate(("l2cachesize", "l3cachesize"), 2):
            sizes[level] = int(_sysctl(f"hw.{key}") or 0) or sizes[level]
    for cache in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        with contextlib.suppress(ValueError):
            if _read(cache / "type") != "Instruction":
                sizes[int(_read(cache / "level"))] = int(_read(cache / "size").rstrip("K")) << 10
    return HostCpu(" ".join(name.split()), sizes[2], sizes[3])


def cpu_flags() -> frozenset[str]:
    """The instruction-set extensions, as Linux names them; empty on other systems."""
    return frozenset((_cpuinfo().get("flags") or _cpuinfo().get("Features", "")).split())


def usable_cores() -> int:
    """The cores that affinity and the container's quota leave to this process."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    for folder in _cgroups("cpu"):
        words = _read(folder / "cpu.max").split() or [
            _read(folder / "cpu.cfs_quota_us"),
            _read(folder / "cpu.cfs_period_us"),
        ]
        if len(words) == 2 and all(word.isdigit() and int(word) for word in words):
            cores = min(cores, math.ceil(int(words[0]) / int(words[1])))
    return cores


def available_memory() -> int | None:
    """The bytes that can be allocated without swapping or passing the container's limit."""
    free: list[int] = []
    if text := _fields(Path("/proc/meminfo"), ":").get("MemAvailable"):
        free.append(int(text.split()[0]) << 10)
    elif hasattr(os, "sysconf"):
        with contextlib.suppress(ValueError, OSError):
            free.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for folder in _cgroups("memory"):
        limit = _read(folder / "memory.max") or _read(folder / "memory.limit_in_bytes")
        if limit.isdigit():
            # The page cache counts as usage too, but is given up on demand.
            usage = _fields(folder / "memory.stat", " ")
            free.append(max(0, int(limit) - int(usage.get("anon") or usage.get("total_rss") or 0)))
    return min(free, default=None)


def _cgroups(controller: str) -> Iterator[Path]:
    """The control groups (v1 or v2) that bind this process: its own and all above it."""
    for line in _read(_CGROUP_MEMBERSHIP).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                yield _CGROUP_ROOT / (controller if controllers else "") / folder


@functools.cache
def _cpuinfo() -> dict[str, str]:
    return _fields(Path("/proc/cpuinfo"), ":")


def _fields(path: Path, separator: str) -> dict[str, str]:
    pairs = (line.partition(separator) for line in _read(path).split("\n\n")[0].splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except (OSError, UnicodeError):
        return ""


def _sysctl(key: str) -> str:
    try:
        result = subprocess.run(["sysctl", "-n", key], capture_output=True, text=True, check=False)
    except OSError:
        return ""
    return result.stdout.strip()

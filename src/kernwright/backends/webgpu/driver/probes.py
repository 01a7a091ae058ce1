"""Finds out by running shaders what adapters do not say, or say wrongly."""

import numpy as np

from kernwright.backends.webgpu.driver.connection import RefusedError
from kernwright.backends.webgpu.driver.pipelines import Slot, Source
from kernwright.backends.webgpu.driver.queue import Queue
from kernwright.dtypes import HostArray

_THREADS = 128
_TURNS = 1 << 20

_SUBGROUPS = f"""
@group(0) @binding(0) var<storage, read_write> found: array<vec4<u32>>;
@compute @workgroup_size({_THREADS})
fn main(@builtin(local_invocation_index) thread: u32, @builtin(subgroup_size) size: u32,
        @builtin(subgroup_invocation_id) lane: u32) {{
    found[thread] = vec4(size, lane, subgroupMin(thread), subgroupShuffleXor(thread, 1u));
}}
"""

# The state keeps the compiler from working out the count without looping.
_LOOP = f"""
@group(0) @binding(0) var<storage, read_write> found: array<u32>;
@compute @workgroup_size(1)
fn main() {{
    var turns = 0u;
    var state = 1u;
    while turns < {_TURNS}u && state != found[2] {{
        state ^= state << 13u;
        state ^= state >> 17u;
        state ^= state << 5u;
        turns += 1u;
    }}
    found[0] = turns;
}}
"""

# Intel, AMD and others choose the size shader by shader, so a probe shows only one of several.
_SMALLEST_SUBGROUPS = {0x10DE: 32, 0x106B: 32, 0x1002: 32, 0x8086: 8, 0x10005: 32}
"""By vendor: NVIDIA, Apple, AMD, Intel and Mesa's software driver."""
_SMALLEST_IN_WEBGPU = 4


def probe_subgroup(queue: Queue) -> int:
    """As `Target.subgroup`."""
    adapter = queue.connection.adapter
    if "subgroups" not in adapter.features:
        return 1
    try:
        found = read_words(queue, _SUBGROUPS, 4 * _THREADS).reshape(_THREADS, 4)
    except RefusedError:
        return 1
    # Metal names no vendor.
    vendor = 0x106B if adapter.name.startswith("Apple") else adapter.vendor_id
    return subgroup_run(found, vendor)


def subgroup_run(found: HostArray, vendor: int) -> int:
    """`found` has each thread's subgroup size, lane, first thread and neighbour."""
    size, thread = int(found[0, 0]), np.arange(len(found))
    if size < 2 or size & (size - 1):
        return 1
    lane = thread % size
    expected = np.stack([np.full_like(thread, size), lane, thread - lane, thread ^ 1], axis=1)
    if not np.array_equal(found, expected):
        return 1
    return min(size, _SMALLEST_SUBGROUPS.get(vendor, _SMALLEST_IN_WEBGPU))


def probe_loop_cap(queue: Queue) -> int | None:
    """As `Target.loop_cap`."""
    turns = int(read_words(queue, _LOOP, 4)[0])
    return turns if turns < _TURNS else None


def read_words(queue: Queue, text: str, words: int, entry: str = "main") -> HostArray:
    """Run one workgroup of a shader whose only buffer starts as so many zeros."""
    found = np.zeros(words, np.uint32)
    allocation = queue.allocate(found.nbytes)
    allocation.write(0, found)
    pipeline = queue.pipeline(Source(text, (Slot(0, 0, "read_write"),), entry))
    queue.dispatch(pipeline, (), [(allocation, 0, found.nbytes)], (1,))
    allocation.read(0, found)
    return found

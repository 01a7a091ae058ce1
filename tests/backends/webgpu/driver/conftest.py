from types import SimpleNamespace

import numpy as np
import pytest

STEP = """
@group(0) @binding(0) var<uniform> term: vec4<u32>;
@group(0) @binding(1) var<storage, read_write> x: array<u32>;
@compute @workgroup_size(1) fn main(@builtin(workgroup_id) at: vec3<u32>) {
    x[at.x] = 3u * x[at.x] + term.x;
}
"""


@pytest.fixture
def gpu(webgpu):
    """A queue of the test's own, and a launch whose result depends on the order of the calls."""
    from kernwright.backends.webgpu.driver.pipelines import Slot, Source
    from kernwright.backends.webgpu.driver.queue import Queue

    queue = Queue(webgpu.adapter)
    pipeline = queue.pipeline(Source(STEP, (Slot(0, 0, "uniform"), Slot(0, 1, "read_write"))))

    def upload(*words):
        allocation = queue.allocate(4 * len(words))
        allocation.write(0, np.array(words, np.uint32))
        return allocation

    def step(allocation, term, groups=1, offset=0):
        uniform = np.array([term, 0, 0, 0], np.uint32).tobytes()
        queue.dispatch(pipeline, (uniform,), [(allocation, offset, 4)], (groups,))

    def first(allocation):
        allocation.read(0, word := np.empty(1, np.uint32))
        return int(word[0])

    return SimpleNamespace(queue=queue, upload=upload, step=step, first=first)

import os
import subprocess
import sys

import numpy as np
import pytest

from kernwright.backends.webgpu.driver import adapters, environment, probes
from kernwright.backends.webgpu.driver.adapters import Adapter


def adapter(kind, backend, name="A"):
    return Adapter(name=name, driver="1.0", backend=backend, kind=kind, vendor_id=1, device_id=2)


def test_real_gpus_come_first_and_opengl_last():
    best_first = [
        adapter("discrete", "Vulkan"),
        adapter("discrete", "D3D12"),
        adapter("integrated", "Metal"),
        adapter("other", "OpenGL"),
        adapter("software", "Vulkan"),
        adapter("software", "OpenGL"),
    ]
    assert sorted(best_first[1::2] + best_first[::2], key=adapters.preference) == best_first
    assert ["software" in x.description for x in best_first] == [False] * 4 + [True] * 2


@pytest.mark.parametrize(
    ("system", "own_works", "expected"),
    [
        ("discrete", True, "system"),
        ("software", True, "own"),
        ("software", False, "system"),
        (None, True, "own"),
        (None, False, "opengl"),
    ],
)
def test_the_environments_driver_serves_where_there_is_no_gpu(
    system, own_works, expected, tmp_path, monkeypatch
):
    manifest = tmp_path / "vulkan/share/vulkan/icd.d/lvp_icd.x86_64.json"
    manifest.parent.mkdir(parents=True)
    manifest.touch()

    def enumerate_(backends):
        if backends == adapters._OPENGL:
            return [adapter("software", "OpenGL", "opengl")]
        if os.environ.get("VK_ICD_FILENAMES") == str(manifest):
            return [adapter("software", "Vulkan", "own")] * own_works
        return [adapter(system, "Vulkan", "system")] * bool(system)

    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(adapters, "_enumerate", enumerate_)
    monkeypatch.setattr(environment, "may_have_gpu", lambda: system is not None)
    assert [x.name for x in adapters.list_adapters.__wrapped__()] == [expected]
    assert bool(os.environ) == (expected == "own")
    os.environ["VK_DRIVER_FILES"] = "the user's"
    assert environment.own_software_driver() is None


@pytest.mark.parametrize(
    ("size", "vendor", "run"),
    [(32, 0x10DE, 32), (64, 0x1002, 32), (32, 0x8086, 8), (8, 0x10005, 8), (128, 0x5143, 4)],
)
def test_the_subgroup_run_is_the_shortest_that_the_vendor_uses(size, vendor, run):
    found = np.array([(size, t % size, t // size * size, t ^ 1) for t in range(128)])
    assert probes.subgroup_run(found, vendor) == run
    # As when threads are dealt out to the subgroups in turn.
    found[:, 2] = np.arange(128) % 2
    assert probes.subgroup_run(found, vendor) == 1


def test_the_loop_cap_is_where_a_sum_stops(webgpu):
    text = """
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(1) fn main() {
            for (var i = 0u; i < 100000u; i++) { x[x[1]] += 1u; }
        }"""
    assert probes.read_words(webgpu.memory, text, 2)[0] == (webgpu.target.loop_cap or 100000)


LEAVES_WORK_BEHIND = """
import numpy as np, kernwright as kw
x = kw.asarray(np.ones(1 << 18, np.float32), "webgpu")
for _ in range(40):
    y = kw.ops.gelu(x)
"""


def test_a_process_starts_and_ends_in_silence_with_work_under_way(webgpu):
    variables = {name: x for name, x in os.environ.items() if name != "XDG_RUNTIME_DIR"}
    command = [sys.executable, "-c", LEAVES_WORK_BEHIND]
    ran = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")

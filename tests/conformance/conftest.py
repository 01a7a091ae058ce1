"""Every test here runs once on each device that this machine has."""

import os
import zlib

import pytest

from kernwright.runtime.devices import list_devices

STATUSES = {status.name: status for status in list_devices()}
# A CI run that quietly lost its compiler would pass on the interpreter alone.
REQUIRED = ["cpu"] if os.environ.get("CI") else []
SAMPLE_ONE_IN = 8


def narrower_cpus():
    """The CPU with each vector set that it has, apart from the widest, which is plain "cpu"."""
    if not STATUSES["cpu"].available:
        return []
    from kernwright.backends.cpu.target import host_targets

    return [f"cpu:{name}" for name in host_targets()][1:]


NARROWER = narrower_cpus()
AVAILABLE = [name for name, status in STATUSES.items() if status.available] + NARROWER


@pytest.fixture(params=list(dict.fromkeys(AVAILABLE + REQUIRED)))
def device(request):
    """What to pass as `device=`. Tests treat it as opaque, apart from `is_interpreter`."""
    if request.param not in AVAILABLE:
        pytest.fail(f"CI needs the {request.param} device: {STATUSES[request.param].reason}")
    return request.param


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Without --all, each narrower CPU runs a fixed sample of the tests."""
    here = os.path.dirname(__file__)
    for item in items:
        if item.path.is_relative_to(here) and "device" in item.fixturenames:
            sampled = zlib.crc32(item.name.encode()) % SAMPLE_ONE_IN == 0
            if item.callspec.params["device"] in NARROWER and not sampled:
                item.add_marker(pytest.mark.slow)

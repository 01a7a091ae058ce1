"""Every test here runs once on each device that this machine has."""

import os

import pytest
from kernwright.runtime.devices import list_devices

STATUSES = {status.name: status for status in list_devices()}
# A CI run that quietly lost its compiler would pass on the interpreter alone.
REQUIRED = ["cpu"] if os.environ.get("CI") == "true" else []
AVAILABLE = [name for name, status in STATUSES.items() if status.available]


@pytest.fixture(params=list(dict.fromkeys(AVAILABLE + REQUIRED)))
def device(request):
    """What to pass as `device=`. Tests treat it as opaque, apart from `is_interpreter`."""
    if request.param not in AVAILABLE:
        reason = getattr(STATUSES.get(request.param), "reason", "it is not listed")
        pytest.fail(f"CI needs the {request.param} device: {reason}")
    return request.param

"""The list of devices."""

from collections.abc import Sequence

from rich.console import Console

from kernwright.report.text import show
from kernwright.runtime.devices import DeviceStatus


def print_devices(console: Console, devices: Sequence[DeviceStatus]) -> None:
    width = max(len(device.name) for device in devices)
    for device in devices:
        state = "available" if device.available else "missing"
        lead = f"{device.name:{width}}  {state:9}  "
        about = device.description if device.available else device.reason
        show(console, f"{lead}{about}", "" if device.available else "dim", hang=len(lead))

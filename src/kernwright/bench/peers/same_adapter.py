"""Making ONNX Runtime take the adapter that we run on.

It cannot be given an adapter and does not say which it took. It can only state a preference, so
it is a peer only where that preference leaves it no choice.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kernwright.bench.peers.process import PeerError

if TYPE_CHECKING:
    from kernwright.backends.webgpu.driver.adapters import Adapter

# The order in which WebGPU's implementations give out the kinds of adapter.
_PREFERENCES = {
    "high-performance": ("discrete", "integrated", "other", "software"),
    "low-power": ("integrated", "discrete", "other", "software"),
}


def provider_options(ours: "Adapter", adapters: Sequence["Adapter"]) -> dict[str, str]:
    if ours.backend == "OpenGL":
        raise PeerError("its WebGPU provider does not run on OpenGL")
    rivals = [adapter.kind for adapter in adapters if adapter.backend == ours.backend]
    for preference, kinds in _PREFERENCES.items():
        if min(rivals, key=kinds.index) == ours.kind and rivals.count(ours.kind) == 1:
            backend = {} if ours.backend == "Metal" else {"dawnBackendType": ours.backend}
            return {"powerPreference": preference, **backend}
    raise PeerError(
        f"its WebGPU provider chooses its own adapter, and might not take {ours.name}; "
        "leave only that one visible, as with VK_DRIVER_FILES"
    )

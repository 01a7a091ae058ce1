from types import SimpleNamespace

import pytest

from kernwright.bench.peers.process import PeerError
from kernwright.bench.peers.same_adapter import provider_options


def options_for_the_first(*adapters):
    listed = [SimpleNamespace(name=x, kind=x.split()[0], backend=x.split()[1]) for x in adapters]
    return provider_options(listed[0], listed)


@pytest.mark.parametrize(
    ("adapters", "preference", "backend"),
    [
        (["software Vulkan"], "high-performance", "Vulkan"),
        (["discrete D3D12", "discrete Vulkan", "integrated D3D12"], "high-performance", "D3D12"),
        (["integrated Vulkan", "discrete Vulkan", "software Vulkan"], "low-power", "Vulkan"),
        (["integrated Metal"], "high-performance", None),
    ],
)
def test_a_preference_that_leaves_no_choice_is_stated(adapters, preference, backend):
    options = options_for_the_first(*adapters)
    assert (options["powerPreference"], options.get("dawnBackendType")) == (preference, backend)


@pytest.mark.parametrize(
    "adapters",
    [
        ["discrete Vulkan", "discrete Vulkan"],
        ["software Vulkan", "integrated Vulkan"],
        ["other OpenGL"],
    ],
)
def test_there_is_no_peer_where_it_might_run_elsewhere(adapters):
    with pytest.raises(PeerError):
        options_for_the_first(*adapters)

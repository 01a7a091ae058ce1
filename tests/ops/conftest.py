"""Runs the op library's tests again with a GPU as the default device, which `device=None` means.

Each test goes to one of `GPUS`: a seeded sample of them by default, and every one with `--all`.
`KERNWRIGHT_TEST_DEVICE=webgpu:1` sends every one to that device. `-m webgpu` leaves the CPU out.
"""

import os
import random
from pathlib import Path

import hypothesis
import pytest

from kernwright.runtime.devices import default_device

pytest.register_assert_rewrite(f"{__package__}.library.harness")

from .library import harness  # noqa: E402

HERE = Path(__file__).parent
CHOSEN = os.environ.get("KERNWRIGHT_TEST_DEVICE")
# The second has the limits and the default configs of a real GPU, whatever the adapter is.
GPUS = [CHOSEN] if CHOSEN else ["webgpu", "webgpu:portable"]
SAMPLED = 0.3


def pytest_configure(config):
    config.addinivalue_line("markers", "cpu_only: is about the CPU, or launches nothing")


def pytest_generate_tests(metafunc):
    test = metafunc.definition
    of_library = HERE / "library" in test.path.parents or test.path.name == "test_onnx_nodes.py"
    if of_library and not test.get_closest_marker("cpu_only"):
        on_gpus = [pytest.param(name, id=name, marks=pytest.mark.webgpu) for name in GPUS]
        on_cpu = pytest.param(None, id=pytest.HIDDEN_PARAM)
        metafunc.parametrize("gpu", [on_cpu, *on_gpus], indirect=True)


def pytest_collection_modifyitems(config, items):
    def is_kept(item):
        given = getattr(item, "callspec", None) and item.callspec.params
        if not given or not given.get("gpu") or HERE not in item.path.parents:
            return True
        if given.get("device") is not None or item.get_closest_marker("cpu_only"):
            return False
        others = [x for x in item.callspec.id.split("-") if x != given["gpu"]]
        draw = random.Random(f"{item.originalname}{others}")
        everything = CHOSEN or config.getoption("--all")
        return draw.choice(GPUS) == given["gpu"] and (everything or draw.random() < SAMPLED)

    config.hook.pytest_deselected(items=[item for item in items if not is_kept(item)])
    items[:] = filter(is_kept, items)


@pytest.fixture(autouse=True)
def gpu(request, monkeypatch):
    """The default device's name, if it is a GPU. Shaders compile slowly, so it gets fewer draws."""
    name = getattr(request, "param", None)
    if name is None:
        yield None
        return
    monkeypatch.setattr(harness, "most_draws", 20 if request.config.getoption("--all") else 6)
    # A property's own settings outrank any profile.
    if own := getattr(request.function, "_hypothesis_internal_use_settings", None):
        fewer = hypothesis.settings(own, max_examples=harness.draws(own.max_examples))
        monkeypatch.setattr(request.function, "_hypothesis_internal_use_settings", fewer)
    with default_device(name):
        yield name

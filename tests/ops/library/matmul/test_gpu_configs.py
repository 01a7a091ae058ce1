"""What each key of a GPU's config steers, and that both kinds of config work on any adapter."""

import json
import re

import numpy as np
import pytest

import kernwright as kw
from kernwright.ops.library.matmul.matmul import MATMUL
from kernwright.runtime.devices import default_device, get_device

from ..harness import check, random_array

# Each test names its device.
pytestmark = [pytest.mark.cpu_only, pytest.mark.webgpu]
DEVICES = ["webgpu", "webgpu:portable"]


@pytest.fixture
def launched(webgpu, monkeypatch):
    """Checks a product, and gives the shader and the workgroups of each of its dispatches."""
    kind, texts, dispatches = type(webgpu), {}, []
    pipeline, dispatch = kind.pipeline, kind.dispatch

    def compiling(self, text, interface):
        texts[made := pipeline(self, text, interface)] = text
        return made

    def dispatching(self, made, uniforms, buffers, groups):
        dispatches.append((texts.get(made), groups[0] * groups[1]))
        dispatch(self, made, uniforms, buffers, groups)

    monkeypatch.setattr(kind, "pipeline", compiling)
    monkeypatch.setattr(kind, "dispatch", dispatching)

    def launch(device, left, right, dtype=kw.float32, **config):
        dispatches.clear()
        inputs = random_array(left, dtype), random_array(right, dtype, 1)
        check("ai.onnx.MatMul", inputs, device=device, **config)
        return list(dispatches)

    return launch


def compiled(device, left, right, **config):
    """The product's shader. No other test has these shapes' classes with these options."""
    raise NotImplementedError

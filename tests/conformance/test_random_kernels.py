"""Seeded random kernels on each device, against the interpreter."""

import random
import runpy

import numpy as np
import pytest

import kernwright as kw

from .harness import assert_close, assert_equal, is_interpreter
from .random_kernel import RandomKernel

SAMPLE = range(28)
SEEDS = [*SAMPLE, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(len(SAMPLE), 400))]
OPTIONS = {
    "workgroup_size": [1, 2, 8, 32, 256],
    "row_threads": [1, 4, 32],
    "unroll": [1, 2, 3],
    "register_rows": [1, 3],
    "register_columns": [1, 3, 4],
    "depth": [1, 5, 16],
    "stage_left": [False, True],
    "stage_right": [False, True],
    "grid_order": ["columns"],
}


def run(kernel, generated, device, options=None):
    """The outputs by name."""
    outputs = {name: np.copy(generated.arguments[name]) for name in generated.tolerances}
    kernel(*(generated.arguments | outputs).values(), device=device, options=options)
    return outputs


def load(source, path):
    path.write_text(source)
    return runpy.run_path(str(path))["generated"]


def compare(generated, actual, expected):
    for name, tolerance in generated.tolerances.items():
        note = f"{name} of\n{generated.source}"
        if tolerance:
            assert_close(actual[name], expected[name], 0, tolerance, note)
        else:
            assert_equal(actual[name], expected[name], note)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_kernel_agrees_with_the_interpreter(device, seed, tmp_path):
    generated = RandomKernel(seed)
    kernel = load(generated.source, tmp_path / "generated.py")
    # The kernel asserts each value's dtype, which checks the interpreter against the generator.
    expected = run(kernel, generated, "interpreter")
    assert any((out != generated.arguments[name]).any() for name, out in expected.items())
    if not is_interpreter(device):
        compare(generated, run(kernel, generated, device), expected)


@pytest.mark.parametrize("seed", SEEDS[:6] + SEEDS[-40:])
def test_no_option_changes_a_result(device, seed, tmp_path):
    if is_interpreter(device):
        pytest.skip("it has no options")
    generated, choose = RandomKernel(1000 + seed), random.Random(seed).choice
    options = kw.Options(**{name: choose([None, *values]) for name, values in OPTIONS.items()})
    kernel = load(generated.source, tmp_path / "generated.py")
    expected = run(kernel, generated, "interpreter")
    compare(generated, run(kernel, generated, device, options), expected)


def test_the_comparison_notices_a_slightly_different_function(tmp_path):
    kernels = (RandomKernel(seed) for seed in range(100))
    generated = next(kernel for kernel in kernels if "kw.tanh(" in kernel.source)
    right = load(generated.source, tmp_path / "right.py")
    wrong = load(generated.source.replace("kw.tanh(", "1.01 * kw.tanh("), tmp_path / "wrong.py")
    with pytest.raises(AssertionError):
        compare(generated, *(run(kernel, generated, "interpreter") for kernel in (wrong, right)))


def test_the_default_sample_reaches_every_construct():
    sources = "".join(RandomKernel(seed).source for seed in SAMPLE)
    calls = ["dot", "tiles", "load", "store", "atomic_add", "where", "cumsum", "argmax", "exp"]
    for construct in [
        *(f"kw.{call}(" for call in calls),
        ".T",
        "range(",
        "else:",
        "state[",
        "kw.bfloat16",
    ]:
        assert construct in sources

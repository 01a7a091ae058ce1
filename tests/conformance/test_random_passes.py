"""Seeded kernels that load, store, turn and reduce square tiles in any order.

Their statements all have one shape and share two tensors, so a device that reorders or fuses
them meets every hazard.
"""

import random

import numpy as np
import pytest

from .harness import assert_close, is_interpreter, normal
from .test_random_kernels import load

SEEDS = [*range(20), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(20, 200))]
HEADER = """import kernwright as kw
@kw.kernel
def generated(a: kw.Tensor, b: kw.Tensor, c: kw.Tensor, out: kw.Tensor):
    n = kw.static(a.shape[1])
    for g in kw.grid(2):
"""
# The kind of value that each statement makes, if any.
STATEMENTS = [
    ("tile", "{name} = {tensor}[g, :n, :n]"),
    ("tile", "{name} = kw.tanh({tile} + {scalar})"),
    ("tile", "{name} = ({tile} + {other}) * 0.5"),
    ("tile", "{name} = {tile}.T"),
    ("tile", "{name} = {tile} - {row}[:, None]"),
    ("tile", "{name} = kw.cumsum({tile}, axis={axis}) * 0.1"),
    ("tile", "{name} = kw.dot({tile}, {other}) * 0.05"),
    *[("row", "{name} = kw.{op}({tile}, axis={axis}) * 0.1")] * 4,
    ("row", "{name} = kw.tanh({row})"),
    ("scalar", "{name} = kw.{op}({tile}) * 0.01"),
    ("scalar", "{name} = {tensor}[g, 1, 2]"),
    *[(None, "{tensor}[g, :n, :n] = {tile}")] * 3,
    (None, "if g > 0: {tile} = kw.tanh({tile} + kw.sum({other}, axis=1)[:, None] * 0.1)"),
]


def write_kernel(choose):
    names = {"tile": ["t"], "row": ["r"], "scalar": ["1.0"]}
    lines = ["t, r = a[g, :n, :n], a[g, 0, :n]"]
    for number in range(18):
        kind, text = choose(STATEMENTS)
        recent = {key: choose(values[-3:]) for key, values in names.items()}
        words = {"tensor": choose("bc"), "op": choose(["sum", "max"]), "axis": choose([0, 1, 1])}
        lines.append(text.format(name=f"v{number}", other=choose(names["tile"]), **recent, **words))
        if kind:
            names[kind].append(f"v{number}")
    lines.append(
        f"out[g, :n, :n] = {' + '.join(names['tile'][-1:] + names['row'] + names['scalar'])}"
    )
    return HEADER + "".join(f"        {line}\n" for line in lines)


@pytest.mark.parametrize("seed", SEEDS)
def test_statements_keep_their_order(device, seed, tmp_path):
    if is_interpreter(device):
        pytest.skip("it is the oracle")
    choose = random.Random(seed).choice
    source, size = write_kernel(choose), choose([3, 11, 37, 70])
    kernel = load(source, tmp_path / "generated.py")
    expected = [normal((2, size, size), seed=n).swapaxes(1, choose([1, 1, 2])) for n in range(4)]
    actual = [np.copy(array) for array in expected]
    kernel(*expected, device="interpreter")
    kernel(*actual, device=device)
    for got, wanted in zip(actual, expected, strict=True):
        assert_close(got, wanted, 1e-3, 1e-3, source)

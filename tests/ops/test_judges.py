from dataclasses import replace

import numpy as np
import pytest

from kernwright import dtypes
from kernwright.bench.exact import check_exactly, exact_problem
from kernwright.ops import judges, slabs
from kernwright.ops.call import Call
from kernwright.ops.library.elementwise.gelu import GELU
from kernwright.ops.library.matmul.matmul import MATMUL
from kernwright.runtime.devices import get_device


@pytest.fixture(autouse=True)
def small_slabs(monkeypatch):
    monkeypatch.setattr(slabs, "SLAB_ELEMENTS", 4)
    monkeypatch.setattr(judges, "MOST_KEPT", 4)


def product(left, right, dtype=dtypes.float32):
    random = np.random.default_rng(0)
    a, b = (random.integers(-3, 4, shape).astype(dtype) for shape in (left, right))
    out = np.matmul(a.astype(float), b.astype(float)).astype(dtype)
    return Call(MATMUL, (a, b), (out,), {}, get_device("cpu"))


@pytest.mark.parametrize("dtype", [dtypes.float32, dtypes.float16, dtypes.bfloat16])
@pytest.mark.parametrize(
    ("left", "right"),
    [((5, 3), (3, 7)), ((3,), (2, 3, 7)), ((2, 9, 3), (3,)), ((2, 1, 2, 3), (3, 3, 2))],
)
def test_slabs_accept_numpys_product_and_name_a_wrong_element(left, right, dtype):
    call = product(left, right, dtype)
    judge, (out,) = judges.judge_for(call), call.outputs
    assert isinstance(judge, judges.SlabJudge)
    assert (judge.mismatch(), judge.max_error()) == (None, 0.0)
    out.reshape(-1)[-1] += 2
    assert judge.mismatch().startswith(f"out{[size - 1 for size in out.shape]} is ")
    assert judge.max_error() == 2.0


def test_an_unwritten_element_is_wrong_even_where_nan_is_right():
    x, out = np.full(9, np.nan, np.float32), np.empty(9, np.float32)
    judge = judges.judge_for(Call(GELU, (x,), (out,), {}, get_device("cpu")))
    judge.poison()
    out[:8] = np.nan
    assert judge.mismatch() == "out[8] was never written"
    out[8] = np.nan
    assert judge.mismatch() is None


def test_overwritten_inputs_do_not_become_the_reference():
    call = product((5, 3), (3, 7))
    judge = judges.judge_for(call)
    call.inputs[0].fill(0)
    call.outputs[0].fill(0)
    assert "overwritten" in judge.mismatch()


def test_the_exact_check_finds_an_element_in_a_later_slab():
    def launch(a, b, *, out, error):
        np.matmul(a, b, out=out)
        out[3, 5] += error

    problem = exact_problem(replace(product((5, 30), (30, 7)), op=replace(MATMUL, launch=launch)))
    assert check_exactly(problem, {"error": 0}) is None
    assert "1 of 35 elements differ; at [3, 5]" in check_exactly(problem, {"error": 1})

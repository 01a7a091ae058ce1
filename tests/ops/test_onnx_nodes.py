"""The `onnx` package's own node tests, run through `kw.ops.run` for each of our ONNX ops.

Run as a script, it prints how many pass, and each case left out with its reason.
"""

import importlib
import pkgutil
import sys
import warnings

import numpy as np
import pytest

import kernwright as kw
from kernwright import dtypes
from kernwright.ops.registry import find_op, op_names

OPS = [name.removeprefix("ai.onnx.") for name in op_names() if name.startswith("ai.onnx.")]


def node_cases(op_type, everywhere=False):
    """Importing a module of cases computes them, so only the op's own is imported by default."""
    from onnx.backend.test.case import node as cases

    with warnings.catch_warnings(action="ignore"):
        for module in pkgutil.iter_modules(cases.__path__):
            if everywhere or module.name.replace("_", "") == op_type.lower():
                importlib.import_module(f"{cases.__name__}.{module.name}")
    # The "expanded" cases spell an op in other ops, and so do not run it.
    return [
        case
        for case in cases._NodeTestCases
        if [node.op_type for node in case.model.graph.node] == [op_type]
        and "_expanded" not in case.name
    ]


def tensors_of(case):
    """The inputs and the expected outputs, with None for those that the node omits."""
    import onnx

    def spread(names, values):
        arrays = (
            onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)
            for x in values
        )
        return [next(arrays) if name else None for name in names]

    (node,), ((inputs, outputs),) = case.model.graph.node, case.data_sets
    return spread(node.input, inputs), spread(node.output, outputs)


def reason_to_leave_out(case):
    inputs, outputs = tensors_of(case)
    lacking = {x.dtype for x in inputs + outputs if x is not None} - set(dtypes.ALL)
    return f"no dtype {' or '.join(sorted(map(str, lacking)))}" if lacking else None


def check(case):
    from kernwright.manifests.models.nodes import node_attributes, op_name

    (node,), (inputs, expected) = case.model.graph.node, tensors_of(case)
    name = op_name(node)
    results = kw.ops.run(name, inputs, node_attributes(node, find_op(name)))
    assert len(results) == len(expected), f"{len(results)} outputs, not {len(expected)}"
    for result, truth in zip(results, expected, strict=True):
        if truth is None:
            continue
        assert (result.dtype, result.shape) == (truth.dtype, truth.shape), (
            f"{result.dtype}{result.shape}, not {truth.dtype}{truth.shape}"
        )
        if not dtypes.is_float(truth.dtype):
            np.testing.assert_array_equal(result, truth)
            continue
        # ONNX's own runner also allows bfloat16 two units in the last place.
        rtol = max(case.rtol, 2**-6) if truth.dtype == dtypes.bfloat16 else case.rtol
        np.testing.assert_allclose(
            result.astype(np.float64), truth.astype(np.float64), rtol, case.atol
        )


def failures_of(cases):
    failures = []
    for case in cases:
        try:
            check(case)
        except (AssertionError, kw.Error) as error:
            failures.append(f"{case.name}: {error}")
    return failures


@pytest.mark.parametrize("op_type", OPS)
def test_node_cases(require, op_type):
    require("onnx")
    cases = [case for case in node_cases(op_type) if not reason_to_leave_out(case)]
    if not cases:
        pytest.skip(f"this onnx has no node case of {op_type} in our dtypes")
    failures = failures_of(cases)
    assert not failures, f"{len(failures)} of {len(cases)} failed:\n" + "\n".join(failures)


def test_a_wrong_result_is_noticed(require, monkeypatch):
    require("onnx")
    run, cases = kw.ops.run, node_cases("MatMul")[:1]
    monkeypatch.setattr(kw.ops, "run", lambda *call: [x * np.float32(1.01) for x in run(*call)])
    assert "Not equal to tolerance" in failures_of(cases)[0]


@pytest.mark.slow
@pytest.mark.cpu_only
def test_no_case_hides_in_another_module(require):
    require("onnx")
    found = [len(node_cases(op_type)) for op_type in OPS]
    assert [len(node_cases(op_type, everywhere=True)) for op_type in OPS] == found


def main():
    cases = [case for op_type in OPS for case in node_cases(op_type, everywhere=True)]
    left_out = {case.name: why for case in cases if (why := reason_to_leave_out(case))}
    failures = failures_of(case for case in cases if case.name not in left_out)
    for name, why in left_out.items():
        print(f"left out: {name} ({why})")
    for failure in failures:
        print(f"FAILED: {failure}")
    passed = len(cases) - len(left_out) - len(failures)
    print(f"{len(OPS)} ops: {passed} passed, {len(failures)} failed, {len(left_out)} left out")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())

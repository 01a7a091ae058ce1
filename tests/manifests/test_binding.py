import pytest

import kernwright as kw
from kernwright.errors import InputError
from kernwright.manifests.binding import bind_case
from kernwright.manifests.reading import read_manifests


@kw.op("test.Affine", reference=lambda x, scale=None, bias=None, power=1: x)
def affine(x, scale=None, bias=None, *, out, power=1):
    raise AssertionError("binding launches nothing")


def tensor(*shape, dtype="float32"):
    return {"shape": shape, "dtype": dtype}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["BIAS", "Scale", "X"], ["X", "Scale", "BIAS"]),
        (["xT", "w"], ["xT", "w"]),
        (["scale", "input"], ["input", "scale"]),
        (["x", "bias"], ["x", None, "bias"]),
    ],
)
def test_inputs_match_by_name_else_by_order(read_cases, given, expected):
    (case,) = read_cases({"inputs": {name: tensor(2) for name in given}}, op="test.Affine")
    bound = bind_case(case)
    assert [found and found.name for found in bound.inputs] == expected
    assert [output.shape for output in bound.outputs] == [(2,)]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"op": "MatMul"}, r"unknown op 'MatMul' \(did you mean 'ai.onnx.MatMul'"),
        ({"inputs": {name: tensor(2) for name in "abcd"}}, "takes the inputs x, scale, bias"),
        ({"inputs": {"bias": tensor(2)}}, "the input x cannot be omitted"),
        ({"inputs": {}}, "missing the input"),
        ({"attrs": {"pwoer": 2}}, "no attribute 'pwoer'"),
        ({"outputs": {"y": tensor(3)}}, r"listed as float32\[3\], .* gives float32\[2\]"),
        ({"outputs": {"y": tensor(2, dtype="int8")}}, "listed as int8"),
        ({"outputs": {"y": tensor(2), "z": tensor(2)}}, "lists 2 outputs"),
        ({"inputs": {"x": tensor(2**40, 2**40)}}, "GiB of memory.* the largest is x"),
        ({"inputs": {"x": tensor(2**40, 2**40, 0)}}, "too large"),
        ({"op": "ai.onnx.MatMul", "inputs": {"a": tensor(2, 3), "b": tensor(4, 5)}}, "3.*4"),
        ({"op": "ai.onnx.MatMul", "inputs": {"a": tensor(2**22, 1), "b": tensor(1, 2**22)}}, "GiB"),
    ],
)
def test_a_case_that_does_not_fit(read_cases, fields, cause):
    (case,) = read_cases({"name": "odd", "inputs": {"x": tensor(2)}, **fields}, op="test.Affine")
    with pytest.raises(InputError, match=rf"bench\.json: case 'odd': .*{cause}"):
        bind_case(case)


@pytest.mark.parametrize(("declared", "warned"), [(800, 0), (839, 0), (841, 1), (700, 1)])
def test_a_declared_metric_is_compared_with_the_ops_count(read_cases, declared, warned):
    bench = {"metrics": [{"type": "bandwidth", "value": declared}]}
    (case,) = read_cases({"inputs": {"x": tensor(100)}, "bench": bench}, op="test.Affine")
    assert len(bind_case(case).warnings) == warned


def test_the_one_stale_real_case_is_found(shared, monkeypatch):
    monkeypatch.setattr("kernwright.manifests.binding.available_memory", lambda: None)
    manifests = read_manifests((shared / "data" / "manifests").glob("*.bench.json"))
    bound = [bind_case(case) for manifest in manifests for case in manifest.cases]
    ((name, warning),) = [(one.case.name, text) for one in bound for text in one.warnings]
    assert "m1-k8192-n2048" in name and "12.5% more" in warning


def test_the_values_of_axes_shape_the_output(read_cases):
    axes = {**tensor(2, dtype="int64"), "data": [0, -1]}
    (case,) = read_cases({"inputs": {"axes": axes, "x": tensor(2, 3, 4)}}, op="ai.onnx.ReduceSum")
    bound = bind_case(case)
    assert (len(bound.inputs), bound.outputs[0].shape) == (1, (1, 3, 1))


def test_an_endless_list_of_axes_is_refused_before_it_is_made(read_cases):
    inputs = {"data": tensor(2), "axes": tensor(10**12, dtype="int64")}
    (case,) = read_cases({"inputs": inputs}, op="ai.onnx.ReduceSum")
    with pytest.raises(InputError, match="the limit is 1024"):
        bind_case(case)


@pytest.mark.parametrize("listed", [0, 1, 3])
def test_a_case_gets_the_optional_outputs_that_it_lists(read_cases, listed):
    outputs = {"y": tensor(2, 3), "mean": tensor(2, 1), "deviation": tensor(2, 1)}
    given = {"inputs": {"x": tensor(2, 3), "scale": tensor(3)}}
    given["outputs"] = dict(list(outputs.items())[:listed])
    (case,) = read_cases(given, op="ai.onnx.LayerNormalization")
    assert len(bind_case(case).outputs) == (listed or 3)


@pytest.mark.parametrize("spell", [float, str])
def test_an_integer_attribute_may_be_saved_as_a_float_or_as_text(read_cases, spell):
    def bound(keepdims):
        attrs = {"axes": [spell(-1)], "keepdims": spell(keepdims)}
        (case,) = read_cases(
            {"inputs": {"x": tensor(2, 3)}, "attrs": attrs}, op="ai.onnx.ReduceSum"
        )
        return bind_case(case)

    assert bound(0).outputs[0].shape == (2,)
    with pytest.raises(InputError, match=r"keepdims must be one of 0, 1, not 0\.5"):
        bound(0.5)

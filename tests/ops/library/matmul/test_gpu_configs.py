"""What each key of a GPU's config steers, and that both kinds of config work on any adapter."""

import json

import numpy as np
import pytest

import kernwright as kw
from kernwright.ops.library.matmul.matmul import MATMUL
from kernwright.runtime.devices import default_device

from ..harness import check, make_call, random_array
from .test_sparse import operands as sparse_operands

pytestmark = [pytest.mark.cpu_only, pytest.mark.webgpu]  # Each test names its own device.
DEVICES = ["webgpu", "webgpu:portable"]
ONE_BY_DEFAULT = ["webgpu:portable", pytest.param("webgpu", marks=pytest.mark.slow)]


@pytest.fixture
def launched(webgpu, monkeypatch):
    """Checks an op's results, and gives the pipeline and the workgroups of each dispatch."""
    dispatch, dispatches = type(webgpu).dispatch, []

    def recording(self, pipeline, uniforms, buffers, groups):
        dispatches.append((pipeline, groups[0] * groups[1]))
        dispatch(self, pipeline, uniforms, buffers, groups)

    def launch(inputs, device, op=MATMUL.name, attributes=None, **config):
        dispatches.clear()
        check(op, inputs, attributes, device, **config)
        return list(dispatches)

    monkeypatch.setattr(type(webgpu), "dispatch", recording)
    return launch


def arrays(*shapes, dtype=kw.float32):
    return [random_array(shape, dtype, seed) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize("device", DEVICES)
def test_the_manifests_tunables_are_all_in_the_space(device, shared):
    manifest = json.loads((shared / "data/manifests/matmul.bench.json").read_text())
    assert len(manifest["tunableSpace"]) == 4
    for key, values in manifest["tunableSpace"].items():
        rows = 1 if "GEMV" in key else 64
        call = make_call(MATMUL.name, arrays((rows, 64), (64, 64)), device=device)
        assert call.default_config()[key] in values
        assert set(values) <= set(call.space().values[key])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("key", "values"), [("TILE", (4, 8, 16)), ("WORKGROUP_SIZE", (8, 32))], ids=["tile", "threads"]
)
def test_tiles_and_threads_change_the_shader_and_the_grid(device, key, values, launched):
    inputs = arrays((2, 24), (24, 2048))
    pipelines, groups = zip(*(launched(inputs, device, **{key: x})[0] for x in values), strict=True)
    assert len(set(pipelines)) == len(values)
    assert [count * value for count, value in zip(groups, values, strict=True)] == [
        groups[0] * values[0]
    ] * len(values)


@pytest.mark.parametrize("device", ONE_BY_DEFAULT)
def test_a_vectors_sums_are_split_to_reach_the_target(device, launched):
    inputs = arrays((1, 4096), (4096, 1024), dtype=kw.float16)
    for target in (16, 32, 64):
        (_, groups), _ = launched(inputs, device, GEMV_TARGET_BLOCKS=target)
        assert groups == target
    assert len(launched(inputs, device, GEMV_TARGET_BLOCKS=1)) == 1


@pytest.mark.parametrize("device", ONE_BY_DEFAULT)
def test_a_batchs_sums_are_split_up_to_the_target_and_the_most_parts(device, launched):
    terms = 8192 if device == "webgpu" else 1024  # A software adapter's parts are longer.
    inputs = arrays((2, 2, terms), (2, terms, 128))

    def parts(most, target):
        config = {"SUBGROUP_MATRIX_SPLIT_K": most, "SUBGROUP_MATRIX_SPLITK_TARGET_WGS": target}
        return launched(inputs, device, **config)[0][1] // 2

    assert [parts(most, 256) for most in (1, 2, 4, 16)] == [1, 2, 4, 16]
    assert [parts(16, target) for target in (2, 8, 16)] == [1, 4, 8]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("variant", ["direct", "staged", "matrix-vector"])
def test_each_variant_runs_on_each_kind_of_device(device, variant, launched):
    inputs = arrays((19, 45), (45, 70))
    assert launched(inputs, device, VARIANT=variant, TILE=4, WORKGROUP_SIZE=32)


def test_a_real_gpu_stages_all_but_a_few_rows(webgpu):
    with default_device("webgpu:portable"):
        variants = [MATMUL.default(*arrays((m, 64), (64, 64)))["VARIANT"] for m in (1, 16, 17)]
    assert variants == ["direct", "direct", "staged"]


SPLIT_CALLS = {
    "com.microsoft.FusedGemm": lambda: arrays((3, 4100), (4100, 100), (100,)),
    "ai.onnx.MatMulInteger": lambda: arrays((3, 4100), (4100, 100), (3,), (100,), dtype=kw.int8),
    "kernwright.SparseMatMul24": lambda: sparse_operands((), 1030, 100, kw.float32),
}


@pytest.mark.parametrize("op", SPLIT_CALLS)
@pytest.mark.parametrize("device", ONE_BY_DEFAULT)
def test_split_sums_get_their_epilogue_once(device, op, launched):
    attributes = {"alpha": 0.02, "activation": "Tanh"} if "Gemm" in op else None
    assert len(launched(SPLIT_CALLS[op](), device, op, attributes)) == 2


def test_split_sums_are_the_same_each_time():
    a, b = (kw.asarray(x, "webgpu") for x in arrays((1, 8192), (8192, 128)))
    assert len({kw.ops.matmul(a, b).numpy().tobytes() for _ in range(5)}) == 1


def test_all_eight_tensors_fit_the_smallest_limit_on_bindings(launched):
    a, b, a_zero, b_zero = arrays((3, 20), (20, 8), (), (8,), dtype=kw.uint8)
    inputs = [a, b, *arrays((), (8,)), a_zero, b_zero, *arrays((8,))]
    assert launched(inputs, "webgpu:portable", "com.microsoft.MatMulIntegerToFloat")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"TILE": 3}, "TILE must be one of 1, 2, 4"),
        ({"VARIANT": "large"}, "VARIANT must be one of 'direct'"),
        ({"GEMV_TARGET_BLOCKS": 0}, "GEMV_TARGET_BLOCKS must be from 1"),
        ({"WORKGROUP_SIZE": 48}, "power of two"),
        ({"WORKGROUP_SIZE": 512}, "512 threads, but the device's limit is 256"),
        ({"SPLIT_K": 2}, "for the CPU"),
    ],
)
def test_a_bad_config_is_refused(change, message):
    a, b = arrays((4, 4), (4, 4))
    with default_device("webgpu:portable"), pytest.raises(kw.Error, match=message):
        MATMUL.launch(a, b, out=np.empty_like(a), **{**MATMUL.default(a, b), **change})

import json

import pytest

MODEL = """<ir_version: 8, opset_import: ["": 18]>
g (float[rows, 16] x, float[16, 16] w) => (float[] y) {
    a = MatMul(x, w)
    b = MatMul(a, w)
    c = MatMul(w, w)
    y = Sinh(b)
}"""


@pytest.fixture
def save(cli, require):
    onnx = require("onnx")
    return lambda text: onnx.save(onnx.parser.parse_model(text), "m.onnx")


def test_bench_sums_the_times_of_all_nodes(cli, save):
    save(MODEL)
    done = cli("bench", "m.onnx", "--dim", "rows=3", "--tune", 0, "--json", "out.json")
    assert done.code == 0
    assert "m.onnx: 4 nodes, rows=3" in done.out and "Ops that we lack: Sinh (1)" in done.out
    with open("out.json") as file:
        run = json.load(file)
    (twice, once), (model,) = run["cases"], run["models"]
    assert (twice["name"], twice["count"], once["count"]) == ("matmul-f32-3x16-16x16", 2, 1)
    total, numpy = model["total"], model["total"]["peers"]["numpy"]
    assert total == model["ops"]["ai.onnx.MatMul"] and total["nodes"] == numpy["nodes"] == 3
    assert total["seconds"] == pytest.approx(2 * twice["seconds"] + once["seconds"])
    theirs = 2 * twice["peers"]["numpy"]["seconds"] + once["peers"]["numpy"]["seconds"]
    assert (numpy["seconds"], numpy["speedup"]) == pytest.approx(
        (theirs, theirs / total["seconds"])
    )
    assert model["left_out"] == [
        {"op": "ai.onnx.Sinh", "kind": "lacking", "count": 1, "reason": None}
    ]


def test_the_time_that_tuning_takes_is_told_first(cli, save):
    save(MODEL)
    assert "--tune 0 gives a quick look" in cli("bench", "m.onnx", "--no-peers", "--tune", 0.05).out


def test_test_verifies_without_times(cli, save):
    save(MODEL)
    done = cli("test", "m.onnx", "--json", "-")
    assert done.code == 0 and "assumed --dim rows=1" in done.err
    assert json.loads(done.out)["models"][0]["total"] == {"nodes": 3, "seconds": None, "peers": {}}


def test_a_model_without_a_case_still_lists_what_we_lack(cli, save):
    save(MODEL.replace("MatMul", "PRelu"))
    done = cli("bench", "m.onnx")
    assert done.code == 0 and "Ops that we lack: PRelu (3), Sinh (1)" in done.out


@pytest.mark.parametrize(
    ("dim", "message"),
    [("rows", "NAME=SIZE"), ("rows=-1", "NAME=SIZE"), ("row=2", "the axes are rows")],
)
def test_a_bad_axis(cli, save, dim, message):
    save(MODEL)
    done = cli("test", "m.onnx", "--dim", dim)
    assert done.code == 2 and message in " ".join(done.err.split())


@pytest.mark.slow
def test_a_real_model(cli, require):
    require("onnx")
    try:
        path = require("huggingface_hub").hf_hub_download(
            "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"
        )
    except OSError as error:
        pytest.skip(f"the hub is out of reach: {error}")
    done = cli("test", path, "--dim", "batch_size=2", "--dim", "sequence_length=9", "--json", "-")
    (model,) = json.loads(done.out)["models"]
    assert done.code == 0 and {x["kind"] for x in model["left_out"]} == {"constant", "view"}
    assert (model["ops"]["ai.onnx.MatMul"]["nodes"], model["ops"]["ai.onnx.Softmax"]["nodes"]) == (
        48,
        6,
    )

import json


def test_it_lists_inputs_and_attributes_by_family(cli):
    lines = cli("ops").out.splitlines()
    assert lines.index("reduction") < lines.index("  ai.onnx.Softmax(input, axis=, dtype=)")
    assert max(map(len, lines)) <= 80


def test_a_users_ops_are_listed_too(cli, users_ops):
    listed = json.loads(cli("ops", "--load", users_ops, "--json", "-").out)["ops"]
    by_name = {op["name"]: op for op in listed}
    assert by_name["my.Double"] == {
        "name": "my.Double",
        "family": "other",
        "inputs": ["x"],
        "attributes": [],
    }
    assert by_name["ai.onnx.Slice"]["inputs"] == ["data", "starts", "ends", "axes", "steps"]
    assert "is_causal" in by_name["ai.onnx.Attention"]["attributes"]

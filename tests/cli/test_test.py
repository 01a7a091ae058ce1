import json

import pytest


@pytest.mark.parametrize("device", ["cpu", "interpreter"])
def test_it_verifies_without_timing_or_tuning(cli, manifest, users_ops, device):
    file = manifest({"right": {}, "off": {"op": "my.Wrong"}})
    ran = cli("test", file, "--load", users_ops, "--device", device, "--json", "-")
    right, off = json.loads(ran.out)["cases"]
    assert ran.code == 1
    assert (right["status"], right["max_error"], right["seconds"]) == ("ok", 0, None)
    assert right["config_source"] == "default"
    assert off["status"] == "wrong" and off["max_error"] > 0


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["--case", "a*"], ["a1", "a2"]),
        (["--case", "a1", "--case", "b"], ["a1", "b"]),
        (["--preset", "model"], ["a2"]),
        (["--primary"], ["a1"]),
        (["--op", "com.microsoft.Gelu"], ["b"]),
    ],
)
def test_flags_select_cases(cli, manifest, users_ops, flags, names):
    file = manifest(
        {
            "a1": {"bench": {"primary": True}},
            "a2": {"preset": "model"},
            "b": {"op": "com.microsoft.Gelu"},
        }
    )
    ran = cli("test", file, "--load", users_ops, *flags, "--json", "-")
    assert [case["name"] for case in json.loads(ran.out)["cases"]] == names


def test_the_published_gelu_tests_pass(cli, shared):
    ran = cli("test", shared / "data/manifests/com.microsoft.Gelu/test.json")
    assert ran.code == 0, ran.out


def test_a_manifest_saved_from_a_browser_runs_with_a_note(cli, shared):
    ran = cli("test", shared / "data/as-saved/gelu_bench.txt", "--case", "gelu-f32-1m")
    assert ran.code == 0
    assert ran.out.startswith("note: ") and "1 case: 1 ok" in ran.out

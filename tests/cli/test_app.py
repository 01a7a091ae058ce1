import contextlib
import json
import os
import subprocess
import sys

import pytest

import kernwright


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "kernwright", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "llvmlite", "polars", "rich", "torch"}
    assert all(name in ran.stdout for name in ("bench", "test", "devices"))


def test_version(cli):
    ran = cli("--version")
    assert (ran.code, ran.out) == (0, f"kernwright {kernwright.__version__}\n")


@pytest.mark.parametrize("arguments", [[], ["frobnicate"], ["test"], ["bench", "--frobnicate"]])
def test_bad_usage_exits_with_2(cli, arguments):
    assert cli(*arguments).code == 2


def test_devices_are_listed_for_people_and_as_json(cli):
    assert "available" in cli("devices").out
    document = json.loads(cli("devices", "--json", "-").out)
    devices = {device["name"]: device for device in document["devices"]}
    assert document["version"] == 1
    assert devices["cpu"]["available"] and devices["interpreter"]["available"]
    assert all(device["available"] or device["reason"] for device in devices.values())


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_progress_and_colour_unless_told_not_to(manifest, users_ops, no_color):
    reader, terminal = os.openpty()
    command = [sys.executable, "-m", "kernwright", "test", manifest({"a": {}}), "--load", users_ops]
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    shown = b""
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        with contextlib.suppress(OSError), open(reader, "rb", buffering=0) as screen:
            while chunk := screen.read(4096):
                shown += chunk
    assert b"[1/1] verifying: a" in shown
    assert (b"\x1b[32m" in shown) != bool(no_color)

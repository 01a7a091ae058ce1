import os

import pytest

from kernwright.hardware import host


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    """Lays out a container's control groups on a machine with 16 cores."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(host, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(host, "_CGROUP_MEMBERSHIP", tmp_path / "membership")

    def lay_out(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return lay_out


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/pod/box", {"pod/cpu.max": "200000 100000", "pod/box/cpu.max": "max 100000"}, 2),
        (
            "3:cpu,cpuacct:/",
            {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
        ("", {}, 16),
    ],
)
def test_the_quota_limits_the_cores(cgroup, membership, files, cores):
    cgroup(membership, files)
    assert host.usable_cores() == cores


def test_the_memory_limit_counts_only_what_cannot_be_given_up(cgroup):
    cgroup("0::/", {"memory.max": "1000000", "memory.stat": "anon 300000\nfile 600000\n"})
    assert host.available_memory() == 700000

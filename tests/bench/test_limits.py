from types import SimpleNamespace

import pytest

from kernwright.bench import limits
from kernwright.bench.limits import Bandwidth, Limit, MachineLimits
from kernwright.runtime.devices import get_device


@pytest.fixture
def probed_rows(monkeypatch):
    """Stands in for a machine that reads 10 GB/s and copies 5."""
    probed = []

    def measure(rows, device):
        probed.append(rows)
        return Bandwidth(read=10e9, copy=5e9)

    monkeypatch.setattr(limits, "_measure_bandwidth", measure)
    return probed


def machine(*peaks):
    rates = iter(peaks)
    resources = get_device("cpu").resources
    return MachineLimits(
        SimpleNamespace(resources=resources, software=False, peak_flops=lambda: next(rates, None))
    )


def test_the_slower_of_compute_and_bandwidth_is_the_limit(probed_rows):
    measured = machine(50e9, 100e9, 70e9)
    assert measured.limit(200e9, 1e9, 0) == Limit(2.0, "compute")
    assert measured.limit(1e9, 10e9, 0) == Limit(1.0, "bandwidth")
    assert measured.limit(None, None, 0) is None
    assert machine().limit(1e9, None, 0) is None


def test_writes_go_at_the_rate_of_a_copy(probed_rows):
    assert machine().limit(None, 10e9, written=5e9).seconds == pytest.approx(2.0)
    assert machine().limit(None, 10e9, written=1e9).seconds == pytest.approx(2 / 5 + 8 / 10)


def test_sizes_are_probed_once_and_never_beyond_the_working_set(probed_rows):
    measured = machine()
    sizes = [1 << 20, 5 << 20, 1 << 40]
    for size in [*sizes, (1 << 20) + 100, 1 << 41]:
        measured.bandwidth(size)
    probed = [rows * 4096 for rows in probed_rows]
    assert len(probed) == len(sizes)
    assert probed[0] == sizes[0]
    assert 0.8 * sizes[1] < probed[1] <= sizes[1]
    assert probed[2] < sizes[2] / 50


def test_a_beaten_limit_is_measured_again_and_the_best_is_kept(monkeypatch):
    rates = iter([10e9, 8e9, 20e9, 5e9])
    monkeypatch.setattr(limits, "_measure_bandwidth", lambda *_: Bandwidth(next(rates), 1e9))
    measured = machine()
    assert measured.limit(None, 1e9, 0, achieved=0.06).seconds == 0.05
    assert measured.limit(None, 1e9, 0).seconds == 0.05
    assert measured.bandwidth(1 << 20).read == 20e9  # Its own probe gave 5e9.


def test_a_limit_that_stays_beaten_is_not_clamped(probed_rows):
    assert machine().limit(None, 10e9, 0, achieved=0.5).seconds == 1.0
    assert len(probed_rows) == 5


def test_a_beaten_peak_is_measured_again():
    assert machine(*[1e9] * 6, 4e9, 8e9).limit(4e9, None, 0, achieved=2.0).seconds == 1.0


@pytest.mark.parametrize("working_set", [1, 1 << 20])
def test_the_probes_run_on_this_machine(working_set):
    bandwidth = MachineLimits(get_device("cpu")).bandwidth(working_set)
    assert bandwidth.read > 0 and bandwidth.copy > 0


def test_a_gpus_limits_come_from_launches_on_it(webgpu, monkeypatch):
    monkeypatch.setattr(type(get_device("cpu")), "program", None)
    monkeypatch.setattr(type(get_device("cpu")), "peak_flops", None)
    measured = MachineLimits(webgpu)
    assert measured.limit(1e12, 3e4, 0).set_by == "compute"
    assert measured.limit(1, 3e4, 0).set_by == "bandwidth"

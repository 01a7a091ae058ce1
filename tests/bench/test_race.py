import itertools

import pytest

from kernwright.bench import race as racing
from kernwright.bench.peers.trial import Entrant
from kernwright.tuner.timing import Queued, Timing


def test_contenders_take_turns_and_the_cores_are_cleared_before_each(monkeypatch):
    events = []
    monkeypatch.setattr(racing, "SECONDS_EACH", 0.1)
    monkeypatch.setattr(racing, "wait_until_quiet", lambda: events.append("quiet") or True)
    quick, hopeless = Timing(0.01, 0.01, 0.01, 1), Timing(9.0, 9.0, 9.0, 1)
    result = racing.race(
        lambda: events.append("ours"),
        [
            Entrant("torch", False, hopeless, None),
            Entrant("torch", True, quick, lambda: events.append("torch")),
            Entrant("numpy", False, hopeless, None),
        ],
    )
    turns = [event for event, _ in itertools.groupby(events[events.index("quiet") :])]
    assert set(turns[::2]) == {"quiet"}
    assert turns.count("ours") > 1 and turns.count("torch") > 1
    assert result.peers["torch"].widened and result.peers["torch"].samples > 1
    assert result.peers["numpy"].seconds == 9.0


def test_a_thread_that_never_sleeps_is_reported(monkeypatch):
    monkeypatch.setattr(racing, "SECONDS_EACH", 0.01)
    monkeypatch.setattr(racing, "wait_until_quiet", lambda: False)
    assert any("kept running" in warning for warning in racing.race(lambda: None, []).warnings)


@pytest.mark.parametrize(
    ("overall_then_at_the_end", "warned"),
    [([0.0, 0.0], False), ([0.5, 0.0, 0.0, 0.0], False), ([0.5, 0.5], True)],
    ids=["idle", "briefly busy", "always busy"],
)
def test_a_crowded_race_is_run_again_or_reported(monkeypatch, overall_then_at_the_end, warned):
    readings = list(overall_then_at_the_end)
    monkeypatch.setattr(racing, "SECONDS_EACH", 0.01)
    monkeypatch.setattr(racing, "crowding_meter", lambda: lambda: readings.pop(0))
    warnings = racing.race(lambda: None, []).warnings
    assert not readings
    assert any("wait for cores" in warning for warning in warnings) == warned


@pytest.mark.parametrize(("slowest", "warned"), [(0.04, False), (0.1, True)])
def test_scattered_samples_on_a_gpu_are_reported(monkeypatch, slowest, warned):
    monkeypatch.setattr(
        racing, "measure_interleaved", lambda calls, **_: {-1: Timing(0.035, 0.03, slowest, 6)}
    )
    warnings = racing.race(Queued(lambda count: 0.03 * count), []).warnings
    assert any("vary widely" in warning for warning in warnings) == warned

import dataclasses

import numpy as np
import pytest

from kernwright import dtypes
from kernwright.bench.peers import forecast
from kernwright.bench.peers.trial import try_peers
from kernwright.ops.judges import judge_for


@dataclasses.dataclass
class FakeLibrary:
    function: object
    prepared: list = dataclasses.field(default_factory=list)

    def deliver(self, returned, call):
        pass

    def prepare(self, call, widen):
        self.prepared.append((call.inputs[0].shape[-1], widen))
        a, b = (x.astype(np.float32) for x in call.inputs)
        return lambda: self.function(a, b, call.outputs[0])


def multiply(a, b, out):
    out[...] = a @ b


def trial_of(call, **functions):
    call.launch({})
    libraries = {name: FakeLibrary(function) for name, function in functions.items()}
    return try_peers(libraries, call, judge_for(call))


def test_wrong_idle_and_failing_peers_are_reported_and_left_out(product_call):
    def fail(a, b, out):
        raise RuntimeError("no kernel for this\nand a long trace")

    trial = trial_of(
        product_call((8, 64), (64, 8)),
        right=multiply,
        idle=lambda a, b, out: None,
        wrong=lambda a, b, out: multiply(a[:, 1:], b[1:], out),
        failing=fail,
    )
    assert [entrant.library for entrant in trial.entrants] == ["right"]
    assert set(trial.left_out) == {"idle", "wrong", "failing"}
    assert trial.left_out["failing"] == "no kernel for this"
    assert trial.left_out["wrong"].startswith("wrong result")
    assert len(trial.warnings) == 3


def test_a_peer_may_round_intermediates_in_16_bits(product_call):
    def round_the_halves(a, b, out):
        out[...] = (a[:, :32] @ b[:32]).astype(np.float16) + (a[:, 32:] @ b[32:]).astype(np.float16)

    trial = trial_of(product_call((32, 64), (64, 32), dtypes.float16), rounding=round_the_halves)
    assert trial.entrants and not trial.warnings


@pytest.mark.parametrize(("seconds_per_term", "hopeless"), [(0.05, True), (1e-6, False)])
def test_a_hopeless_call_is_foreseen_and_never_made(
    product_call, monkeypatch, seconds_per_term, hopeless
):
    library = FakeLibrary(multiply)
    # The fixed cost alone, scaled up from the first probe, would pass for hopeless.
    monkeypatch.setattr(
        forecast, "time_batch", lambda run, count: 0.1 + seconds_per_term * library.prepared[-1][0]
    )
    call = product_call((512, 2048), (2048, 512), dtypes.float16, filled=False)
    for array in call.inputs:
        array.fill(0)
    assert forecast.would_exceed(library, call, seconds=1.0) == hopeless
    assert max(length for length, _ in library.prepared) <= (16 if hopeless else 1024)


def test_on_a_gpu_a_peer_may_sum_in_float16_but_not_drop_half(product_call, webgpu):
    def a_little_off(a, b, out):
        out[...] = 1.04 * (a @ b)

    call = product_call((8, 64), (64, 8), dtypes.float16)
    assert not trial_of(call, off=a_little_off).entrants
    libraries = {
        "off": FakeLibrary(a_little_off),
        "half": FakeLibrary(lambda a, b, out: multiply(a[:, 32:], b[32:], out)),
    }
    trial = try_peers(libraries, dataclasses.replace(call, device=webgpu), judge_for(call))
    assert {entrant.library for entrant in trial.entrants} == {"off"}

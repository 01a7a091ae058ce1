"""Finding the fastest correct config within a budget of seconds."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from kernwright.errors import DeviceLostError
from kernwright.tuner.space import Config, Space
from kernwright.tuner.strategy import propose
from kernwright.tuner.timing import (
    LONG_CALL,
    Clock,
    Queued,
    batch_size,
    is_faster,
    measure_interleaved,
    rounds_for,
    time_batch,
)
from kernwright.tuner.trials import ConfigKey, Trial, config_key

Check: TypeAlias = Callable[[Config], str | None]
"""Runs a config, and says why its result is wrong, or gives None."""

_CHALLENGERS = 3
_HOPELESS = 1.5  # Times the best so far.
_MARGIN = 0.98  # A smaller gain than this over the default is noise.
_SCREENING_SECONDS = 0.012
_LONG_LAUNCH = 0.05  # On a GPU, a second call this long is better spent on another config.
_SHORTEST_TURN = 0.002


@dataclass(frozen=True, slots=True)
class Subject:
    """What is being tuned."""

    space: Space
    default: Config
    bind: Callable[[Config], Callable[[], object]]
    """Gives the call to time."""
    check: Check
    """Every candidate must pass it before it is timed."""
    confirm: Check | None = None
    """A costlier check, for the winner alone."""
    describe: Callable[[BaseException], str] = repr


class Search:
    """One run of the search. `trials` is up to date at every moment, so it outlives Ctrl-C."""

    def __init__(
        self,
        subject: Subject,
        earlier: Sequence[Trial] = (),
        *,
        seed: int = 0,
        clock: Clock = time.perf_counter,
    ) -> None:
        self._subject = subject
        self._clock = clock
        self._generator = random.Random(seed + len(earlier))
        self._trials = {config_key(trial.config): trial for trial in earlier}
        self._checked: set[ConfigKey] = set()
        self.exhausted = False
        """Whether it ran out of configs before it ran out of time."""

    @property
    def trials(self) -> tuple[Trial, ...]:
        return tuple(self._trials.values())

    @property
    def evaluated(self) -> int:
        """How many configs this run has tried."""
        return len(self._checked)

    def run(self, seconds: float) -> Trial | None:
        """The winner, or None if every config that was tried failed."""
        subject, deadline = self._subject, self._clock() + seconds
        # An earlier run's best is timed again, as the machine may be in another state by now.
        queue = [trial.config for trial in self._ranked()[:1] if trial.config != subject.default]
        config: Config | None = subject.default
        cheapest = seconds
        while config is not None:
            start = self._clock()
            self._evaluate(config)
            cheapest = min(cheapest, self._clock() - start)
            if queue:
                config = queue.pop()
            elif self._clock() + cheapest / 2 + self._finals_seconds(seconds) < deadline:
                config = propose(subject.space, subject.default, self.trials, self._generator)
            else:
                break
        self.exhausted = config is None
        return self._decide(self._finals_seconds(seconds))

    def _evaluate(self, config: Config) -> None:
        if self._passes(self._subject.check, config):
            self._passes(self._screen, config)
        self._checked.add(config_key(config))

    def _passes(self, check: Check, config: Config) -> bool:
        try:
            reason = check(config)
        except (Exception, SystemExit) as error:  # A candidate may fail in any way at all.
            self._reject(config, error)
            return False
        if reason is not None:
            self._trials[config_key(config)] = Trial(config, reason=reason)
        return reason is None

    def _reject(self, config: Config, error: BaseException) -> None:
        self._trials[config_key(config)] = Trial(config, reason=self._subject.describe(error))
        if isinstance(error, DeviceLostError):  # Every later candidate would be blamed for it.
            raise error

    def _screen(self, config: Config) -> None:
        """A rough time. Noise only ever adds, so the least of a few calls is the best guess."""
        call, ranked = self._subject.bind(config), self._ranked()
        start = self._clock()
        least = time_batch(call, 1, self._clock)
        # The check left the caches cold and the threads asleep, which can cost a millisecond.
        promising = not ranked or least < _HOPELESS * (ranked[0].seconds or 0.0) + 1e-3
        if promising and not (isinstance(call, Queued) and least > _LONG_LAUNCH):
            calls = 1
            while (
                calls < (3 if least < LONG_CALL else 2)
                or self._clock() - start < _SCREENING_SECONDS
            ):
                count = max(1, batch_size(call, least) // 2)
                least = min(least, time_batch(call, count, self._clock))
                calls += 1
        self._trials[config_key(config)] = Trial(config, least)

    def _ranked(self) -> list[Trial]:
        timed = [trial for trial in self._trials.values() if trial.seconds is not None]
        return sorted(timed, key=lambda trial: trial.seconds or 0.0)

    def _finals_seconds(self, budget: float) -> float:
        best = next((trial.seconds for trial in self._ranked()), None) or 0.0
        return min(0.3 * budget, max(min(0.12 * budget, 1.0), 10 * (_CHALLENGERS + 1) * best))

    def _decide(self, seconds: float) -> Trial | None:
        """Hold finals until their winner is confirmed."""
        while self._ranked():
            winner = self._hold_finals(seconds)
            confirm = self._subject.confirm
            if winner is not None and (confirm is None or self._passes(confirm, winner.config)):
                return winner
            seconds /= 2
        return None

    def _hold_finals(self, seconds: float) -> Trial | None:
        """Time the best few beside the default. None if one of them was rejected on the way."""
        ranked, default = self._ranked(), config_key(self._subject.default)
        best = ranked[0].seconds or 0.0
        affordable = max(1, min(_CHALLENGERS, int(seconds / (4 * best)) - 1))
        close = [trial for trial in ranked if (trial.seconds or 0.0) < 1.2 * best]
        keys = [config_key(trial.config) for trial in close]
        finalists = [key for key in keys if key != default][:affordable]
        if self._trials[default].reason is None:
            finalists.append(default)
        for key in finalists:
            if key not in self._checked:  # It passed in an earlier run, on other data.
                self._evaluate(self._trials[key].config)
                return None
        if len(finalists) == 1:
            return self._trials[finalists[0]]

        share = seconds / len(finalists)
        calls_per_turn = 2 if best < LONG_CALL else 1
        most_rounds = rounds_for(share, best, _SHORTEST_TURN)
        turns: list[ConfigKey] = []
        try:
            timings = measure_interleaved(
                {key: self._subject.bind(self._trials[key].config) for key in finalists},
                seconds=share,
                rounds=max(2, min(most_rounds, int((share / best - 1) / calls_per_turn))),
                before_turn=turns.append,
                clock=self._clock,
            )
        except (Exception, SystemExit) as error:
            if not turns:
                raise
            self._reject(self._trials[turns[-1]].config, error)
            return None
        winner = min(finalists, key=lambda key: timings[key].median)
        if default in timings and not is_faster(timings[winner], timings[default], _MARGIN):
            winner = default
        return Trial(self._trials[winner].config, timings[winner].median)

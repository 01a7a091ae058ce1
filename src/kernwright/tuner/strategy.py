"""Which config to try next. It sees only the trials so far, so it can be tested by replay.

A budget buys a few dozen trials. They go mostly to changing one parameter of the best config,
since that finds each parameter's slope; a few go to random configs, which find other valleys.
"""

import random
from collections.abc import Iterator, Sequence

from kernwright.tuner.space import Config, Space, Value
from kernwright.tuner.trials import Trial, config_key

_RANDOM_EVERY = 5
_DRAWS = 300
_LISTABLE = 20_000


def propose(
    space: Space, default: Config, trials: Sequence[Trial], generator: random.Random
) -> Config | None:
    """An untried config of the space, with the default's other keys. None if none is found."""
    tried = {config_key(trial.config) for trial in trials}
    timed = [trial for trial in trials if trial.seconds is not None]
    best = min(timed, key=lambda trial: trial.seconds or 0.0).config if timed else default
    centre = {name: nearest(values, best.get(name)) for name, values in space.values.items()}

    sources = [
        _single_moves(space, centre, trials, generator),
        _double_moves(space, centre, generator),
        (space.draw(generator) for _ in range(_DRAWS)),
    ]
    # A default that fails says nothing of where to look.
    if len(trials) % _RANDOM_EVERY == 0 or (not timed and len(trials) % 2 == 0):
        sources.reverse()
    if space.combinations <= _LISTABLE:
        sources.append(iter(space))
    for source in sources:
        for point in source:
            config = {**default, **point}
            if config_key(config) not in tried and space.accepts(config):
                return config
    return None


def nearest(values: Sequence[Value], wanted: Value) -> Value:
    """The listed value that is closest to one that may not be listed."""
    numbers = [value for value in values if isinstance(value, int | float)]
    if wanted not in values and numbers and isinstance(wanted, int | float):
        return min(numbers, key=lambda number: abs(number - wanted))
    return values[values.index(wanted)] if wanted in values else values[0]


def _single_moves(
    space: Space, centre: Config, trials: Sequence[Trial], generator: random.Random
) -> Iterator[Config]:
    """Changes of one parameter, the most promising first."""
    yield centre
    fastest = min((trial.seconds for trial in trials if trial.seconds), default=1.0)
    moves = []
    for name, values in space.values.items():
        # How much slower than the best each value has been, at its own best.
        regret: dict[Value, float] = {}
        counts: dict[Value, int] = {}
        for trial in trials:
            value = trial.config.get(name)
            slower = min((trial.seconds or 2 * fastest) / fastest - 1, 1.0)
            regret[value] = min(slower, regret.get(value, slower))
            counts[value] = counts.get(value, 0) + 1
        here = values.index(centre[name])
        for direction in (-1, 1):
            # Coming from a slower value on the other side, this side is downhill.
            behind = here - direction
            downhill = 0 <= behind < len(values) and regret.get(values[behind], 0.0) > 0.03
            passed = 0.0
            for distance in (1, 2, 3, 4, 6, 8, 16, 32, 64):
                index = here + direction * distance
                if not 0 <= index < len(values):
                    break
                value = values[index]
                # A value that lost before, or that lies beyond one, is likely to lose again.
                passed = max(passed, regret.get(value, 0.0))
                cost = 0.6 * distance**0.5 + 3 * passed + 0.7 * counts.get(value, 0)
                cost += 0.3 * generator.random() - (0.5 if downhill else 0.0)
                moves.append((cost, name, index))
    for _, name, index in sorted(moves):
        yield {**centre, name: space.values[name][index]}


def _double_moves(space: Space, centre: Config, generator: random.Random) -> Iterator[Config]:
    """Changes of two parameters at once, which `where` may allow though it refuses either."""
    free = [name for name, values in space.values.items() if len(values) > 1]
    for _ in range(_DRAWS if len(free) > 1 else 0):
        changes = {name: generator.choice(space.values[name]) for name in generator.sample(free, 2)}
        yield {**centre, **changes}

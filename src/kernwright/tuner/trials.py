"""What a search has learnt about one config."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from kernwright.tuner.space import Config

ConfigKey: TypeAlias = frozenset[tuple[str, Any]]


@dataclass(frozen=True, slots=True)
class Trial:
    """A config with either its time or the reason why it was rejected."""

    config: Config
    seconds: float | None = None
    reason: str | None = None


def config_key(config: Config) -> ConfigKey:
    return frozenset(config.items())

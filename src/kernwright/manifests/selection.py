"""Choosing cases by op, name, preset and the primary mark."""

import fnmatch
from collections.abc import Iterable, Sequence

from kernwright.manifests.records import BrokenCase, Case, Manifest


def select_cases(
    manifests: Iterable[Manifest],
    *,
    op: str | None = None,
    patterns: Sequence[str] = (),
    presets: Sequence[str] = (),
    primary: bool = False,
) -> list[Case | BrokenCase]:
    """The cases that pass every filter. The preset "all" passes any case.

    An op may be given by its last part, in any case. A manifest's opt-in presets are left out
    unless an op, presets or patterns are given.
    """
    wanted = {preset.lower() for preset in presets}
    return [
        case
        for manifest in manifests
        for case in manifest.cases
        if (not op or f".{case.op}".lower().endswith(f".{op}".lower()))
        and (not patterns or any(_matches(case.name, pattern) for pattern in patterns))
        and (not wanted or "all" in wanted or case.preset in wanted)
        and (not primary or case.primary)
        and (op or wanted or patterns or case.preset not in manifest.opt_in_presets)
    ]


def _matches(name: str, pattern: str) -> bool:
    # A name with brackets in it is no pattern for itself.
    return name == pattern or fnmatch.fnmatchcase(name, pattern)

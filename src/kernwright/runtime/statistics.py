"""Counts of what this process has done."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Statistics:
    compilations: int
    """Kernels compiled to machine code. Those found in a cache do not count."""


_compilations = 0


def stats() -> Statistics:
    return Statistics(_compilations)


def count_compilation() -> None:
    global _compilations
    _compilations += 1

"""The suite's cases for the movement family."""

from kernwright.manifests.records import Case

CASES: tuple[Case, ...] = ()

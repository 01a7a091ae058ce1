"""The suite's cases for the norms family."""

from kernwright.manifests.records import Case

CASES: tuple[Case, ...] = ()

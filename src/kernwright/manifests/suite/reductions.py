"""The suite's cases for the reductions family."""

from kernwright.manifests.records import Case

CASES: tuple[Case, ...] = ()

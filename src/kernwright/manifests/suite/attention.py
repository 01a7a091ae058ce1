"""The suite's cases for the attention family."""

from kernwright.manifests.records import Case

CASES: tuple[Case, ...] = ()

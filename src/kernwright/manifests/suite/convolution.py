"""The suite's cases for the convolution family."""

from kernwright.manifests.records import Case

CASES: tuple[Case, ...] = ()

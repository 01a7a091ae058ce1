"""A kernel's compiled variants, and finding or building the one that fits a launch."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernwright.backends.cpu.abi import MOST_ARGUMENTS
from kernwright.errors import ArgumentError
from kernwright.ir.effects import Effects, find_effects
from kernwright.ir.options import Options
from kernwright.ir.scalars import evaluate
from kernwright.language.context import Capture
from kernwright.language.parameters import Parameter
from kernwright.language.source import Source
from kernwright.language.translate import translate
from kernwright.runtime import arguments
from kernwright.runtime.devices import CompilingDevice, Program
from kernwright.runtime.statistics import count_compilation

MOST_KEPT = 1024
"""Signatures that one kernel keeps loaded. Others come back from the disk cache."""


@dataclass(frozen=True, slots=True, eq=False)
class Specialisation:
    program: Program
    effects: Effects
    captures: tuple[Capture, ...]

    def fits(self, flat: Sequence[Any]) -> bool:
        function = self.program.function
        given = dict(zip(function.parameters, flat, strict=True))
        assumed = all(evaluate(assumption, given) for assumption in function.assumptions)
        return assumed and not self.is_stale()

    def is_stale(self) -> bool:
        return not all(capture.is_current() for capture in self.captures)


class Specialisations:
    def __init__(self, source: Source, parameters: Sequence[Parameter]) -> None:
        self._source, self._parameters = source, parameters
        self._by_signature: dict[Hashable, tuple[Specialisation, ...]] = {}

    def find(
        self,
        device: CompilingDevice,
        options: Options,
        checked: Mapping[str, Any],
        aliases: tuple[tuple[str, str], ...] = (),
    ) -> Specialisation:
        key = (device.name, options, arguments.signature(self._parameters, checked), aliases)
        known, flat = self._by_signature.get(key, ()), arguments.flatten(self._parameters, checked)
        for specialisation in known:
            if specialisation.fits(flat):
                return specialisation
        if len(flat) > MOST_ARGUMENTS:
            raise ArgumentError(
                f"{self._source.function.__name__} was given {len(flat)} arrays and scalars, "
                f"but the limit is {MOST_ARGUMENTS}"
            )
        translation = translate(
            self._source, self._parameters, checked, device.size_classes, aliases
        )
        function = translation.function
        program = device.program(function, options, count_compilation)
        built = Specialisation(program, find_effects(function), translation.captures)
        if len(self._by_signature) >= MOST_KEPT:
            self._by_signature = {}
        self._by_signature[key] = (built, *known[:MOST_KEPT])
        return built

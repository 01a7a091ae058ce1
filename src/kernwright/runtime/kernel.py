"""`@kw.kernel`: a Python function that launches on any device."""

import functools
import inspect
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernwright.errors import ArgumentError, DeviceError, KernelError
from kernwright.ir.effects import find_effects
from kernwright.ir.options import Options
from kernwright.ir.printer import format_function
from kernwright.language.parameters import read_parameters
from kernwright.language.source import NotCompilableError, Source
from kernwright.language.translate import translate
from kernwright.runtime import aliasing, arguments
from kernwright.runtime.array import Array
from kernwright.runtime.devices import Interpreter, current_default, get_device
from kernwright.runtime.specialisations import MOST_KEPT, Specialisation, Specialisations

_DEFAULT_OPTIONS = Options()
_SHORTCUTS_PER_KEY = 4
_FLOATS = (float, np.floating)
_PLAIN = (np.ndarray, int, float, bool, type(None), np.float32, np.float64, np.int32, np.int64)


@dataclass(frozen=True, slots=True)
class _Shortcut:
    """A way past all checks in Python: the program checks the arrays itself."""

    specialisation: Specialisation
    integers: tuple[int, ...]
    """The positions of Python integers, which ctypes would wrap if they were too large."""
    has_none: bool


class Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        if not inspect.isfunction(function):
            raise KernelError(f"@kw.kernel needs a Python function, not {type(function).__name__}")
        functools.update_wrapper(self, function)
        self.function, self._name = function, function.__name__
        self._source = Source(function)
        self._parameters = parameters = read_parameters(self._source)
        self._constants = frozenset(p.name for p in parameters if p.kind == "constant")
        self._variables = [p.name for p in parameters if p.kind != "constant"]
        leading = parameters[: len(self._variables)]
        in_order = all(p.kind != "constant" and not p.keyword_only for p in leading)
        self._positional = len(leading) if in_order else -1
        self._specialisations = Specialisations(self._source, parameters)
        self._shortcuts: dict[Hashable, tuple[_Shortcut, ...]] = {}

    def __repr__(self) -> str:
        return f"<kw.kernel {self._name}>"

    def __reduce__(self) -> str:
        return self.function.__qualname__

    def __call__(
        self,
        /,
        *args: Any,
        device: str | None = None,
        options: Options | None = None,
        **constants: Any,
    ) -> None:
        if len(args) != self._positional or not self._constants.issuperset(constants):
            constants = arguments.bind(self._name, self._parameters, args, constants)
            args = tuple(map(constants.pop, self._variables))
        kinds = tuple(map(type, args))
        if Array in kinds:
            device = device or arguments.device_of(self._name, args)
            args = tuple([x.numpy() if type(x) is Array else x for x in args])
            kinds = tuple(map(type, args))
        values = constants.values()
        where = current_default.get() if device is None else device
        key = (where, options, kinds, *constants, *values, *map(type, values))
        try:
            shortcuts = self._shortcuts.get(key, ())
        except TypeError:
            shortcuts = ()
        for shortcut in shortcuts:
            for capture in shortcut.specialisation.captures:
                if not capture.is_current():
                    break
            else:
                if shortcut.integers and any(args[i].bit_length() > 63 for i in shortcut.integers):
                    break
                program = shortcut.specialisation.program
                flat = [x for x in args if x is not None] if shortcut.has_none else args
                if not (status := program.attempt(*flat)):
                    return
                if not program.declined(status):
                    raise program.error(status, flat)

        specialisation = self._launch(
            dict(zip(self._variables, args, strict=True)) | constants, device, options
        )
        # Tuples and zeros can be equal in a key although they differ to a kernel.
        exact = not any(
            isinstance(x, tuple | list) or (isinstance(x, _FLOATS) and not x) for x in values
        )
        if specialisation and exact and all(kind in _PLAIN for kind in kinds):
            integers = tuple(i for i, kind in enumerate(kinds) if kind is int)
            others = [x for x in shortcuts if x.specialisation is not specialisation]
            if len(self._shortcuts) >= MOST_KEPT:
                self._shortcuts = {}
            shortcut = _Shortcut(specialisation, integers, type(None) in kinds)
            self._shortcuts[key] = (shortcut, *others[: _SHORTCUTS_PER_KEY - 1])

    def _check(
        self, args: tuple[Any, ...], keywords: dict[str, Any], options: object
    ) -> dict[str, Any]:
        if not isinstance(options, Options | None):
            raise ArgumentError(f"options must be a kw.Options, not {type(options).__name__}")
        bound = arguments.bind(self._name, self._parameters, args, keywords)
        return arguments.check(self._name, self._parameters, bound)

    def _launch(
        self, given: dict[str, Any], name: str | None, options: Options | None
    ) -> Specialisation | None:
        parameters = self._parameters
        checked = self._check((), given, options)
        device = get_device(
            arguments.device_of(self._name, given.values()) if name is None else name
        )
        if isinstance(device, Interpreter):
            self._interpret(device, checked)
            return None
        options = options or _DEFAULT_OPTIONS
        chosen = self._specialisations.find(device, options, checked)
        function, flat = chosen.program.function, arguments.flatten(parameters, checked)
        safe = aliasing.make_safe(function, chosen.effects, flat)
        program = chosen.program
        if any(a is not b for a, b in zip(flat, safe, strict=True)):
            replaced = arguments.unflatten(parameters, checked, safe)
            program = self._specialisations.find(device, options, replaced).program
        program.run(safe)
        aliasing.copy_back(function, chosen.effects, flat, safe)
        return chosen

    def _interpret(self, device: Interpreter, checked: dict[str, Any]) -> None:
        """The front end runs first, so that a kernel's mistakes read the same on every device."""
        from kernwright.backends.interpreter import interpret

        parameters = self._parameters
        try:
            function = translate(self._source, parameters, checked, device.size_classes).function
        except NotCompilableError:
            function = None
        if function is None:
            interpret(self.function, checked, self._constants)
            return
        effects, flat = find_effects(function), arguments.flatten(parameters, checked)
        safe = aliasing.make_safe(function, effects, flat)
        interpret(self.function, arguments.unflatten(parameters, checked, safe), self._constants)
        aliasing.copy_back(function, effects, flat, safe)

    def source(
        self,
        /,
        *args: Any,
        target: str = "ir",
        device: str | None = None,
        options: Options | None = None,
        **constants: Any,
    ) -> str:
        """The code that these arguments would run, as "ir", "llvm" or "asm". Nothing is launched.

        `device` may name a vector set that this machine lacks, such as "cpu:neon".
        """
        from kernwright.backends.cpu import device as cpu

        if target not in ("ir", "llvm", "asm"):
            raise DeviceError(f"unknown target {target!r}; the targets are ir, llvm and asm")
        checked = self._check(args, constants, options)
        function = translate(
            self._source, self._parameters, checked, cpu.CpuDevice.size_classes
        ).function
        if target == "ir":
            return format_function(function)
        return cpu.source(
            function, options or _DEFAULT_OPTIONS, device or "cpu", assembly=target == "asm"
        )


def kernel(function: Callable[..., Any]) -> Kernel:
    """Make a kernel of a function in the tile language."""
    return Kernel(function)

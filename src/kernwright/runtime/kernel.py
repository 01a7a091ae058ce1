"""`@kw.kernel`: a Python function that launches on any device."""

import functools
import inspect
from collections.abc import Callable, Hashable
from operator import call, is_, is_not
from typing import Any, NamedTuple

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
_SHORTCUTS_PER_KEY = 8
_FLOATS = (float, np.floating)
_NUMBERS = (np.floating, np.integer)


class _Shortcut(NamedTuple):
    """A way past all checks in Python."""

    attempt: Callable[..., int]
    reads: tuple[Callable[[], Any], ...]
    values: tuple[Any, ...]
    """What `reads` gave when the kernel was compiled."""
    specialisation: Specialisation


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
        key: Hashable = (current_default.get() if device is None else device, options)
        if constants:
            key = (key, *constants.items(), *map(type, constants.values()))
        try:
            shortcuts = self._shortcuts[key]
        except (KeyError, TypeError):
            shortcuts = ()
        for attempt, reads, values, specialisation in shortcuts:
            if reads and not all(map(is_, map(call, reads), values)) and specialisation.is_stale():
                continue
            if not (status := attempt(*args)):
                return
            if not specialisation.program.declined(status):
                raise specialisation.program.error(status, [x for x in args if x is not None])
        self._launch_unusual(args, constants, device, options, key)

    def _launch_unusual(
        self,
        args: tuple[Any, ...],
        constants: dict[str, Any],
        device: str | None,
        options: Options | None,
        key: Hashable,
    ) -> None:
        """Launch what no shortcut took, and leave one for the next time."""
        if device is None:
            device = arguments.device_of(self._name, args)
        given = dict(zip(self._variables, args, strict=True))
        plain = {name: _plain(value) for name, value in given.items()}
        if any(map(is_not, plain.values(), args)):
            in_order = self._positional >= 0
            keywords = constants if in_order else plain | constants
            self(*plain.values() if in_order else (), device=device, options=options, **keywords)
            return
        specialisation = self._launch(given | constants, device, options)
        # Tuples and zeros can be equal in a key although they differ to a kernel.
        zero = any(isinstance(x, _FLOATS) and not x for x in constants.values())
        nested = any(isinstance(x, tuple | list) for x in (*args, *constants.values()))
        if specialisation is None or zero or nested:
            return
        others = [x for x in self._shortcuts.get(key, ()) if x.specialisation is not specialisation]
        if len(self._shortcuts) >= MOST_KEPT:
            self._shortcuts = {}
        attempt = specialisation.program.shortcut([x is None for x in args])
        reads, values = (
            tuple(getattr(x, name) for x in specialisation.captures) for name in ("read", "value")
        )
        self._shortcuts[key] = (
            _Shortcut(attempt, reads, values, specialisation),
            *others[: _SHORTCUTS_PER_KEY - 1],
        )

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
        device = get_device(name)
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


def _plain(value: Any) -> Any:
    if isinstance(value, Array):
        return value.numpy()
    return value.item() if isinstance(value, _NUMBERS) and value.itemsize <= 8 else value


def kernel(function: Callable[..., Any]) -> Kernel:
    """Make a kernel of a function in the tile language."""
    return Kernel(function)

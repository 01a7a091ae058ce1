"""A shader's text for one launch. Every line keeps its number, for the compiler's errors."""

import re
from collections.abc import Mapping
from typing import TypeAlias

from kernwright.backends.simt.target import Target
from kernwright.backends.webgpu.raw.declarations import Declaration, Module, split_list
from kernwright.errors import KernelError, LimitError

Constant: TypeAlias = bool | int | float


def specialise(
    module: Module,
    used: Mapping[str, Declaration],
    constants: Mapping[str, Constant],
    target: Target,
) -> str:
    """An `override` becomes a `const`, since wgpu checks no size that depends on one."""
    edits = [(x, _enable(x, target)) for x in module.enables]
    for name, x in module.named.items():
        if name in constants:
            edits.append((x, _constant(x, _value(x, constants[name]))))
        elif x.keyword == "override" and name in used:
            if not x.value:
                raise KernelError(f"{name} has no value", f"Launch with {name}=.", x.location)
            edits.append((x, _constant(x, x.value)))
    return _edited(module.text, [(x.start, x.end, new) for x, new in edits])


def shorten_lengths(module: Module, spare: Mapping[str, int]) -> str:
    """Takes out of `arrayLength` the elements with which WebGPU made us pad a binding."""
    edits = [
        (call.start(), call.end(), f"({call[0]} - {count}u)")
        for name, count in spare.items()
        for call in re.finditer(
            rf"\barrayLength\s*\(\s*&\s*{re.escape(name)}\b[\w\s.]*\)", module.code
        )
    ]
    return _edited(module.text, edits)


def _edited(text: str, edits: list[tuple[int, int, str]]) -> str:
    for start, end, new in sorted(edits, reverse=True):
        text = (
            text[:start] + " ".join(new.split()) + "\n" * text.count("\n", start, end) + text[end:]
        )
    return text


def _enable(directive: Declaration, target: Target) -> str:
    names = split_list(directive.name + directive.rest)
    for name, present in (("f16", target.f16), ("subgroups", target.subgroup > 1)):
        if name in names and not present:
            raise LimitError(f"this device has no {name}", "", directive.location)
    # Browsers need `enable subgroups`, and wgpu refuses it.
    kept = [name for name in names if name != "subgroups"]
    return f"enable {', '.join(kept)};" if kept else ""


def _constant(declaration: Declaration, value: str) -> str:
    annotation = f": {declaration.type}" if declaration.type else ""
    return f"const {declaration.name}{annotation} = {value};"


def _value(declaration: Declaration, value: Constant) -> str:
    if declaration.type == "bool" or declaration.value in ("true", "false"):
        return str(bool(value)).lower()
    # A whole number converts to any type.
    literal = (
        str(int(value)) if value == int(value) and abs(value) < 1 << 53 else repr(float(value))
    )
    if declaration.type:
        return literal
    # With no type of its own it takes that of the value which it replaces.
    return f"select({declaration.value}, {literal}, true)"

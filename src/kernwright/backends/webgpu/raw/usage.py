"""What an entry point uses, and which buffers it may write. Where in doubt, it does."""

import re

from kernwright.backends.webgpu.raw.declarations import Declaration, Module, closing
from kernwright.errors import InputError

_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
_MEMBER_OR_CLOSING = re.compile(r"\s*(?:\.\s*\w+|\))|\s*(?=\[)")
_ASSIGNMENT = re.compile(r"\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)")
_DECLARED = re.compile(r"\b(?:let|var|const)\s+$")
_ADDRESS = re.compile(r"(?:[(,=*;{}]|\breturn)\s*&[\s(]*$")
_READ_BY_ADDRESS = re.compile(r"\b(?:arrayLength|atomicLoad)\s*\(\s*&[\s(]*$")


def find_entry(module: Module, name: str) -> Declaration:
    entries = {x.name: x for x in module.named.values() if "compute" in x.attributes}
    if name not in entries:
        hint = f"pass entry= one of {', '.join(entries)}" if entries else "it has none at all"
        raise InputError(f"{module.file}: no @compute function is named {name!r}; {hint}")
    return entries[name]


def reachable(module: Module, roots: list[Declaration]) -> dict[str, Declaration]:
    found, waiting = {root.name: root for root in roots}, list(roots)
    while waiting:
        user = waiting.pop()
        for name in _NAME.findall(" ".join([user.rest, *user.attributes.values()])):
            if name in module.named and name not in found:
                found[name] = module.named[name]
                waiting.append(found[name])
    return found


def may_write(functions: str, variable: str) -> bool:
    """Shaders often declare their inputs `read_write` too, so the code itself must tell."""
    for use in re.finditer(rf"(?<![\w.]){re.escape(variable)}\b", functions):
        before, at = " ".join(functions[max(0, use.start() - 999) : use.start()].split()), use.end()
        if _DECLARED.search(before + " "):
            continue
        while step := _MEMBER_OR_CLOSING.match(functions, at):
            at = step.end()
            if functions.startswith("[", at) and (at := closing(functions, at)) < 0:
                return True
        addressed = _ADDRESS.search(before) and not _READ_BY_ADDRESS.search(before)
        if addressed or _ASSIGNMENT.match(functions, at):
            return True
    return False

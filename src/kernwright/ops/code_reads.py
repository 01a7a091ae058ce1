"""Which names outside itself a function reads, and which of those it changes."""

import dis
import functools
from dataclasses import dataclass
from types import CodeType
from typing import TypeAlias

Path: TypeAlias = tuple[str, ...]
"""A global or closure variable and the attributes taken from it, as in `helpers.scale`."""

_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_CLASSDEREF")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_ITEM_STORES = ("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE", "STORE_ATTR")
_MUTATORS = frozenset(
    {"add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}
)


@dataclass(frozen=True, slots=True)
class Reads:
    paths: tuple[Path, ...]
    mutated: tuple[Path, ...]
    """Objects that it changes in place, such as a cache or a log."""
    rebound: frozenset[str]
    """Variables that it assigns, with `global` or `nonlocal`."""
    imports: tuple[str, ...]
    names: tuple[str, ...]
    """Every name and attribute in it."""


@functools.lru_cache(maxsize=1024)
def reads_of(code: CodeType) -> Reads:
    """Lambdas, comprehensions and functions inside it count as its own."""
    instructions = [i for i in dis.get_instructions(code) if i.opname != "EXTENDED_ARG"]
    # In `cache[key] = value`, the store begins at the same place in the source as the name.
    stores = {_start(i) for i in instructions if i.opname in _ITEM_STORES}
    paths, mutated = [], []
    for position, instruction in enumerate(instructions):
        if instruction.opname in _LOADS:
            path = [instruction.argval]
            while instructions[position + len(path)].opname in _ATTRIBUTES:
                path.append(instructions[position + len(path)].argval)
            paths.append(tuple(path))
            if _start(instruction) in stores or (len(path) > 1 and path[-1] in _MUTATORS):
                mutated.append(tuple(path))
    rebound = {i.argval for i in instructions if i.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    imports = [i.argval for i in instructions if i.opname == "IMPORT_NAME"]
    names = list(code.co_names)
    for inner in (reads_of(c) for c in code.co_consts if isinstance(c, CodeType)):
        paths += inner.paths
        mutated += inner.mutated
        rebound |= inner.rebound
        imports += inner.imports
        names += inner.names
    own = set(code.co_cellvars)
    return Reads(
        tuple(path for path in dict.fromkeys(paths) if path[0] not in own),
        tuple(path for path in mutated if path[0] not in own),
        frozenset(rebound - own),
        tuple(imports),
        tuple(dict.fromkeys(names)),
    )


def _start(instruction: dis.Instruction) -> tuple[int | None, int | None]:
    positions = instruction.positions or dis.Positions()
    return positions.lineno, positions.col_offset

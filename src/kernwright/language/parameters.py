"""A kernel's parameters, read from its annotations."""

import inspect
import types
import typing
from dataclasses import dataclass
from typing import Any, Literal

from kernwright.errors import KernelError
from kernwright.language.markers import CONST_MARK, Const, Tensor
from kernwright.language.source import NotCompilableError, Source

REQUIRED: Any = inspect.Parameter.empty
_RESERVED = ("device", "options")


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    kind: Literal["tensor", "scalar", "constant"]
    number: type | None
    """int, float or bool, for a scalar and for a constant that is declared as one."""
    default: Any
    keyword_only: bool


def read_parameters(source: Source) -> tuple[Parameter, ...]:
    parameters = []
    for name, declared in inspect.signature(source.function).parameters.items():
        if declared.kind in (declared.VAR_POSITIONAL, declared.VAR_KEYWORD):
            remedy = "Name each parameter; a kw.Tensor may be a tuple of tensors."
            raise _error(source, name, "a kernel cannot take *args or **kwargs", remedy)
        if name in _RESERVED:
            raise _error(source, name, f"{name!r} is a keyword of every launch", "Rename it.")
        meaning = _classify(_resolve(declared.annotation, source))
        if meaning is None:
            problem = "no" if declared.annotation is REQUIRED else "an unknown"
            remedy = "Annotate it as kw.Tensor, int, float, bool or kw.Const[...]."
            raise _error(source, name, f"parameter {name} has {problem} annotation", remedy)
        keyword_only = declared.kind is declared.KEYWORD_ONLY
        parameters.append(Parameter(name, *meaning, declared.default, keyword_only))
    return tuple(parameters)


def _resolve(annotation: object, source: Source) -> object:
    """The object that a postponed annotation names."""
    if not isinstance(annotation, str):
        return annotation
    try:
        return eval(annotation, source.function.__globals__)  # As typing.get_type_hints does.
    except Exception:
        # Names local to an enclosing function are gone by now, so go by the spelling.
        head, _, rest = annotation.partition("[")
        if head.rpartition(".")[2] == "Const":
            inner = {"int]": int, "float]": float, "bool]": bool}.get(rest, object)
            return typing.cast(Any, Const)[inner]
        return Tensor if "Tensor" in annotation else None


def _classify(annotation: Any) -> tuple[Literal["tensor", "scalar", "constant"], Any] | None:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is Tensor:
        return "tensor", None
    if annotation in (int, float, bool):
        return "scalar", annotation
    if origin is typing.Annotated and CONST_MARK in arguments[1:]:
        return "constant", arguments[0] if arguments[0] in (int, float, bool) else None
    if origin in (typing.Union, types.UnionType, tuple, list):
        inner = {_classify(x) for x in arguments if x not in (type(None), ...)}
        kinds = {meaning and meaning[0] for meaning in inner}
        if kinds == {"tensor"}:
            return "tensor", None
        if kinds == {"constant"}:
            return "constant", None
    return None


def _error(source: Source, name: str, problem: str, remedy: str) -> KernelError:
    try:
        declared = source.tree().args
    except NotCompilableError:
        return KernelError(problem, remedy, source.location)
    every = [*declared.posonlyargs, *declared.args, *declared.kwonlyargs]
    node = next(x for x in (*every, declared.vararg, declared.kwarg) if x and x.arg == name)
    return KernelError(problem, remedy, source.locate(node))

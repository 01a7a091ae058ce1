"""Parsing one JSON value out of a text, with errors that point into the user's file."""

import json
import re
from typing import Any

from kernwright.errors import InputError
from kernwright.files.text import Text

MAX_DEPTH = 64

# The closing quote is optional so that a scan never starts again inside an open string.
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_STRUCTURE = re.compile(rf"({_STRING})(\s*+:)?|[{{}}\[\]]")
_COMMENT = re.compile(rf"{_STRING}|((?<!:)//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z))")
_LAST_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[}}\]])")
_ODD_SPACE = re.compile(rf"{_STRING}|([\u00a0\u2000-\u200b\u202f\u3000\ufeff]++)")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class _RepeatedKeyError(Exception):
    pass


def parse_value(text: Text, start: int) -> tuple[Any, int]:
    """The value at `start` and where it ends. Bad syntax raises `json.JSONDecodeError`."""
    try:
        value, end = json.JSONDecoder(object_pairs_hook=_to_dict).raw_decode(text.content, start)
    except json.JSONDecodeError:
        raise
    except (RecursionError, _RepeatedKeyError):
        raise _structure_error(text, start) from None
    except ValueError:
        digits = re.compile(r"\d{600}").search(text.content, start)
        raise error_at(text, digits.start() if digits else start, "a number is too long") from None
    if _is_too_deep(value):
        raise _structure_error(text, start)
    if escape := _SURROGATE.search(text.content, start, end):
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            problem = "a \\u escape here or further on is half of a surrogate pair"
            raise error_at(text, escape.start(), problem) from None
    return value, end


def relax(text: Text, start: int) -> Text:
    """Blank out, from `start`, what editors allow or browsers add, and has only one meaning."""
    content, notes = text.content[start:], list(text.notes)
    for pattern, what in (
        (_ODD_SPACE, "non-breaking spaces"),
        (_COMMENT, "comments"),
        (_LAST_COMMA, "trailing commas"),
    ):
        cleaned = pattern.sub(lambda m: re.sub(".", " ", m[0]) if m[1] else m[0], content)
        if cleaned != content:
            content = cleaned
            notes.append(f"ignored {what}")
    return Text(text.file, text.content[:start] + content, tuple(notes))


def syntax_error(text: Text, error: json.JSONDecodeError) -> InputError:
    rest = text.content[error.pos :].strip()
    if not rest:
        end = len(text.content.rstrip())
        return error_at(text, end, "the JSON ends too early; is the file cut short?")
    problem = error.msg.removesuffix(" at").removesuffix(" starting")
    problem = f"not valid JSON: {problem[0].lower()}{problem[1:]}, at {rest.splitlines()[0][:30]!r}"
    if rest[0] in "'\u2018\u2019\u201c\u201d":
        problem += '; JSON needs straight double quotes (")'
    return error_at(text, error.pos, problem)


def error_at(text: Text, position: int, problem: str) -> InputError:
    line = text.content.count("\n", 0, position) + 1
    column = position - text.content.rfind("\n", 0, position)
    return InputError(f"{text.file}:{line}:{column}: {problem}")


def _to_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise _RepeatedKeyError
    return result


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)


def _structure_error(text: Text, start: int) -> InputError:
    """The parser tells no position for these two faults, so look for the first of them."""
    open_keys: list[set[str]] = []
    too_deep = f"nested deeper than the limit of {MAX_DEPTH} levels"
    for token in _STRUCTURE.finditer(text.content, start):
        if token[0] in ("{", "["):
            open_keys.append(set())
            if len(open_keys) > MAX_DEPTH:
                return error_at(text, token.start(), too_deep)
        elif token[0] in ("}", "]"):
            open_keys.pop()
        elif token[2]:
            key = json.loads(token[1])
            if key in open_keys[-1]:
                problem = f"the key {key[:60]!r} is given twice in one object; remove one"
                return error_at(text, token.start(), problem)
            open_keys[-1].add(key)
    return error_at(text, start, too_deep)

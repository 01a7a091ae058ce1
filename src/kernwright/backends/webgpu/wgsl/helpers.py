"""The WGSL functions in `library/`, of which a shader gets those that it calls."""

import functools
import re
from collections.abc import Mapping
from importlib import resources

# A function, with the comment right above it.
_DEFINITION = re.compile(r"^(?://.*\n)*fn (\w+)\((?:.*\n)+?\}$", re.MULTILINE)
_COMMENT = re.compile(r"//.*")
_CALL = re.compile(r"\b(\w+)\(")


@functools.cache
def library() -> Mapping[str, str]:
    files = sorted((resources.files(__package__) / "library").iterdir(), key=lambda x: x.name)
    texts = [file.read_text("utf-8") for file in files if file.name.endswith(".wgsl")]
    return {match[1]: match[0] for text in texts for match in _DEFINITION.finditer(text)}


def definitions_for(source: str) -> list[str]:
    """The functions that `source` needs, each after those that it calls."""
    needed: dict[str, str] = {}

    def visit(text: str, own_name: str) -> None:
        for name in dict.fromkeys(_CALL.findall(_COMMENT.sub("", text))):
            if name in library() and name != own_name and name not in needed:
                visit(library()[name], name)
                needed[name] = library()[name]

    visit(source, "")
    return list(needed.values())

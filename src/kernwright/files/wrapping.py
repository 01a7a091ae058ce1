"""Removing what a browser or an editor puts around each line of a copied file.

What is removed turns into spaces, so that positions in errors are those of the user's file.
"""

import re

from kernwright.files.text import Text

_BARS = re.compile(r"^([ \t]*+\|++)(.*)\|[ \t]*+$", re.MULTILINE)
_TABLE_RULE = re.compile(r"[ |:]*+-{3}[-|: ]*+")
_LINE_NUMBER = re.compile(r"^[ \t|]*+(\d{1,7}+)(?:[ \t]*+[|:│→]|\.(?!\d)|(?=\s)|$)", re.MULTILINE)
_QUOTED = re.compile(r"^>++", re.MULTILINE)


def unwrap_lines(text: Text) -> Text:
    """Strip `| … |`, quotation marks and line numbers, where most of the lines have them."""
    content, notes = text.content, list(text.notes)
    # Page text above and below the file has no wrapping, so half of the lines is enough.
    enough = max(1, sum(1 for line in content.split("\n") if line.strip()) // 2)

    stripped, count = _QUOTED.subn(lambda match: " " * len(match[0]), content)
    if count >= enough:
        content = stripped
        notes.append(f"stripped '>' from {count} lines")

    stripped, count = _BARS.subn(_between_bars, content)
    if count >= enough:
        content = stripped
        notes.append(f"stripped '| … |' from around {count} lines")

    gutter = _line_numbers(content)
    if len(gutter) >= max(2, enough):
        content = _LINE_NUMBER.sub(
            lambda match: " " * len(match[0]) if match.start() in gutter else match[0], content
        )
        notes.append(f"stripped the line numbers from {len(gutter)} lines")
    return Text(text.file, content, tuple(notes))


def _between_bars(match: re.Match[str]) -> str:
    return "" if _TABLE_RULE.fullmatch(match[2]) else " " * len(match[1]) + match[2]


def _line_numbers(content: str) -> set[int]:
    """Where the lines start of the longest run that is numbered 1, 2, 3 and so on."""
    longest: list[int] = []
    run: list[int] = []
    for match in _LINE_NUMBER.finditer(content):
        if int(match[1]) == len(run) + 1:
            run.append(match.start())
        elif int(match[1]) == 1:
            run = [match.start()]
        if len(run) > len(longest):
            longest = run
    return set(longest)

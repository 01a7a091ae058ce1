"""Help for a name that a user has mistyped."""

import difflib
from collections.abc import Iterable


def suggestion(name: str, known: Iterable[str]) -> str:
    """Text to append to a message: the nearest known name as a question, or nothing."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    wanted = name[:200].lower()
    # A dotted name is often given by its last part alone, or with the wrong domain.
    by_last = {lower.rpartition(".")[2]: candidate for lower, candidate in by_lower.items()}
    for table, word, cutoff in ((by_last, wanted.rpartition(".")[2], 0.7), (by_lower, wanted, 0.9)):
        if close := difflib.get_close_matches(word, table, n=1, cutoff=cutoff):
            return f" (did you mean {table[close[0]]!r}?)"
    return ""

"""Finding the syntax tree of a kernel or helper."""

import ast
import inspect
import linecache
import sys
from collections.abc import Callable
from typing import Any

from kernwright.errors import KernelError, Location


class NotCompilableError(KernelError):
    """Python that only the interpreter can run."""


class Source:
    """A function's text, taken when it is decorated: its file may be edited afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.file = function.__code__.co_filename
        self.location = Location(self.file, function.__code__.co_firstlineno)
        linecache.checkcache(self.file)
        self._lines = linecache.getlines(self.file, function.__globals__) or _command(self.file)
        self._tree: ast.FunctionDef | ast.Lambda | None = None
        self._line_offset = 0

    def tree(self) -> ast.FunctionDef | ast.Lambda:
        if self._tree is None:
            try:
                self._tree = self._parse()
            except (SyntaxError, IndexError):
                self._tree = None
        if self._tree is None:
            raise NotCompilableError(
                f"cannot find the source of {self.function.__name__}",
                "Define it with `def` in a file or a notebook; code from exec() or standard input "
                'keeps no source, and runs only with device="interpreter".',
                self.location,
            )
        return self._tree

    def locate(self, node: ast.expr | ast.stmt | ast.arg) -> Location:
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        return Location(self.file, node.lineno + self._line_offset, node.col_offset, end)

    def _parse(self) -> ast.FunctionDef | ast.Lambda | None:
        code = self.function.__code__
        if code.co_name == "<lambda>":
            return self._find_lambda()
        block = inspect.getblock(self._lines[code.co_firstlineno - 1 :])
        # Nesting an indented function under `if` keeps its columns, which dedenting would not.
        indented = block[0][0].isspace()
        self._line_offset = code.co_firstlineno - 1 - indented
        node = ast.parse("if 1:\n" * indented + "".join(block)).body[0]
        node = node.body[0] if indented and isinstance(node, ast.If) else node
        return node if isinstance(node, ast.FunctionDef) and node.name == code.co_name else None

    def _find_lambda(self) -> ast.Lambda | None:
        code = self.function.__code__
        starts = {(line, column) for line, _, column, end in code.co_positions() if end}
        for node in ast.walk(ast.parse("".join(self._lines))):
            if isinstance(node, ast.Lambda) and (node.body.lineno, node.body.col_offset) in starts:
                return node
        return None


def _command(file: str) -> list[str]:
    """The program given to `python -c`, if that is what `file` stands for."""
    if file != "<string>" or sys.argv[:1] != ["-c"] or len(sys.orig_argv) <= len(sys.argv):
        return []
    lines = sys.orig_argv[-len(sys.argv)].splitlines(keepends=True)
    linecache.cache[file] = (0, None, lines, file)
    return lines

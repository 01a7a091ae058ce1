"""The compiler's complaints about an edited shader, in terms of the user's own file."""

import re

from kernwright.backends.webgpu.raw.declarations import Declaration, Module
from kernwright.errors import KernelError, Location

_PREAMBLE = re.compile(r"^Shader (?:'' )?(?:parsing|validation) error:?|^=(?: note:)?")
_NO_CAUSE = re.compile(r"In wgpu|\d* *[│·┌]|= (Entry point|Function|Expression) .* is invalid")
_SCALAR = re.compile(r"Scalar \{ kind: (Float|Uint|Sint), width: (\d) \}")
_LETTERS = {"Float": "f", "Uint": "u", "Sint": "i"}


def compile_error(
    report: str, entry: Declaration, original: Module, compiled: Module
) -> KernelError:
    said = (line.strip() for line in report.partition("Caused by:")[2].splitlines())
    causes = (_PREAMBLE.sub("", line).strip() for line in said if not _NO_CAUSE.match(line))
    problem = "; ".join(dict.fromkeys(filter(None, causes)))
    problem = _SCALAR.sub(lambda x: f"{_LETTERS[x[1]]}{8 * int(x[2])}", problem)
    problem = re.sub(r"Scalar\((\w+)\)", r"\1", problem)
    return KernelError(problem, "", _locate(report, original, compiled) or entry.location)


def _locate(report: str, original: Module, compiled: Module) -> Location | None:
    lines = original.text.split("\n")
    # A fault in a function is marked twice: the function first, then the expression.
    marks = re.findall(r"^ *(\d+) │.*\n +│ [ │]*(\^+)", report, re.MULTILINE)
    first = re.search(r"┌─ .*:(\d+):(\d+)", report)
    if first is None or (line := int(marks[-1][0] if marks else first[1])) > len(lines):
        return None
    text = lines[line - 1]
    if not marks or line != int(first[1]) or text != compiled.text.split("\n")[line - 1]:
        return Location(original.file, line)
    column = len(text[: int(first[2]) - 1].encode())
    return Location(original.file, line, column, column + len(marks[-1][1]))

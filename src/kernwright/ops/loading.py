"""Running users' Python files, and telling of their errors by their own lines."""

import hashlib
import importlib.machinery
import importlib.util
import os
import sys
import sysconfig
import traceback
from pathlib import Path

from kernwright.errors import Error, InputError, KernelError, Location

_PACKAGE = str(Path(__file__).parents[1]) + os.sep
_LIBRARIES = tuple(
    os.path.join(sysconfig.get_path(name), "") for name in ("stdlib", "purelib", "platlib")
)


def load_file(path: str | os.PathLike[str]) -> None:
    """Import a file, once, for the ops that it registers. It may import the files beside it."""
    file = os.path.abspath(path)
    # Its own name could hide an installed module, or another file's.
    name = f"_kernwright_loaded_{hashlib.sha256(os.fsencode(file)).hexdigest()[:12]}"
    if name in sys.modules:
        return
    try:
        source = Path(file).read_bytes()
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: cannot read it: {error.strerror}") from None
    if b"\0" in source:
        raise InputError(f"{os.fspath(path)}: not Python source; if it is UTF-16, save it as UTF-8")

    spec = importlib.machinery.ModuleSpec(name, importlib.machinery.SourceFileLoader(name, file))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    module.__file__ = file
    if os.path.dirname(file) not in sys.path:
        sys.path.append(os.path.dirname(file))
    try:
        # Compiled afresh: cached bytecode misses an edit made within the same second.
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise InputError(f"cannot load {os.fspath(path)}: {describe_exception(error)}") from error


def describe_exception(error: BaseException) -> str:
    """The error as a message, with the last line of the user's own code that led to it."""
    if isinstance(error, KernelError) and error.location is not None:
        return str(error)
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        location = Location(error.filename, error.lineno, max(0, (error.offset or 1) - 1))
        return str(KernelError(f"{type(error).__name__}: {error.msg}", location=location))

    problem = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    problem = problem.removesuffix(": ")
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        # The methods that `dataclass` generates are compiled from "<string>".
        if frame.lineno and frame.filename != "<string>" and is_users_file(frame.filename):
            end = frame.end_colno if frame.end_lineno == frame.lineno else None
            location = Location(frame.filename, frame.lineno, frame.colno, end)
            return str(KernelError(problem, location=location))
    return problem


def is_users_file(file: str) -> bool:
    """Whether it is no part of Kernwright, of Python or of an installed package."""
    installed = file.startswith(_LIBRARIES) or "site-packages" in file or "dist-packages" in file
    return not installed and not file.startswith((_PACKAGE, "<frozen"))

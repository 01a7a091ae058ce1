"""The files that a command writes: checked before the work, and written whole after it."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from kernwright.errors import ArgumentError
from kernwright.files.atomic import write_atomically

STDOUT = "-"


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str] = ()) -> None:
    """Refuse now what could not be written after a long run, or would overwrite another file."""
    taken = {os.path.realpath(path) for path in inputs}
    for path in outputs:
        if path is None or path == STDOUT:
            continue
        if problem := _why_unwritable(path):
            raise ArgumentError(f"cannot write {path or repr(path)}: {problem}")
        if os.path.realpath(path) in taken:
            raise ArgumentError(f"will not write {path}: this command already uses that file")
        taken.add(os.path.realpath(path))


def write_output(path: str, content: bytes) -> None:
    try:
        if path == STDOUT:
            sys.stdout.flush()
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
        else:
            write_atomically(path, content)
    except BrokenPipeError:
        raise  # The reader has what it wanted; typer ends quietly.
    except OSError as error:
        raise ArgumentError(f"cannot write {path}: {error.strerror or error}") from error


def encode_json(document: object) -> bytes:
    """Indented JSON, in which NaN and infinities are null."""
    encoder = msgspec.json.Encoder(enc_hook=_as_builtin)
    return msgspec.json.format(encoder.encode(document), indent=2) + b"\n"


@contextlib.contextmanager
def stdout_kept_for(json_path: str | None) -> Iterator[None]:
    """With `--json -`, send to stderr whatever users' code prints meanwhile."""
    with contextlib.redirect_stdout(sys.stderr if json_path == STDOUT else sys.stdout):
        yield


def _as_builtin(value: object) -> object:
    if hasattr(value, "items"):
        return dict(value.items())
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _why_unwritable(path: str) -> str | None:
    if not os.path.basename(path) or os.path.isdir(path):
        return "give a file's name, not a folder's"
    if os.path.exists(path):
        if not os.access(path, os.W_OK):
            return "it is read-only"
        if not os.path.isfile(path):
            return None  # A pipe or a device is written in place.
    target = Path(os.path.realpath(path))
    try:
        with contextlib.suppress(FileNotFoundError):
            target.stat()  # Finds a name that is too long, or a file where a folder should be.
        with tempfile.TemporaryFile(dir=next(filter(Path.exists, target.parents))):
            return None
    except OSError as error:
        return error.strerror or str(error)

"""A child process that answers requests, and whose death is only an exception."""

import contextlib
import functools
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from typing import Any

_LONGEST_ANSWER = 120.0


class PeerError(Exception):
    """The peer could not do what was asked."""


class Process:
    """Runs `python -m module`. See `webgpu_worker` for what the two sides send."""

    def __init__(self, module: str) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  # `close` closes it.
        self._child = subprocess.Popen(
            # With -P and our own path, it imports the very packages that we would.
            [sys.executable, "-P", "-m", module],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def ask(self, method: str, *arguments: object) -> Any:
        child = self._child
        assert child.stdin is not None and child.stdout is not None
        if not self.alive:
            raise PeerError(self._cause_of_death)
        watchdog = threading.Timer(_LONGEST_ANSWER, child.kill)
        watchdog.start()
        try:
            pickle.dump((method, arguments), child.stdin, pickle.HIGHEST_PROTOCOL)
            child.stdin.flush()
            failure, result = pickle.load(child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            watchdog.join(0.1)
            if watchdog.finished.is_set():
                child.wait()
                raise PeerError(f"it gave no answer in {_LONGEST_ANSWER:g} s") from None
            raise PeerError(self._cause_of_death) from None
        except BaseException:
            # After Ctrl-C its next answer would be to the wrong request.
            child.kill()
            child.wait()
            raise
        finally:
            watchdog.cancel()
        if failure is not None:
            raise PeerError(failure)
        return result

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        for file in filter(None, (self._child.stdin, self._child.stdout, self._log)):
            with contextlib.suppress(OSError):  # A request may be left in the broken pipe.
                file.close()

    @functools.cached_property
    def _cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        self._child.kill()
        code = self._child.wait()
        if code < 0:
            return f"its process ended: {signal.strsignal(-code)}"
        if self._log.closed:
            return f"its process ended with status {code}"
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"its process ended with status {code}: {last_words:.200}"

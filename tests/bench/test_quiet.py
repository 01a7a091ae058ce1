import hashlib
import threading

import pytest

from kernwright.bench import quiet


@pytest.mark.parametrize("threads_folder", [quiet._THREADS, "/no/such/folder"])
def test_it_sees_a_spinning_thread_and_its_end(monkeypatch, threads_folder):
    monkeypatch.setattr(quiet, "_THREADS", threads_folder)
    stop = threading.Event()

    def spin():
        block = bytes(32 << 20)
        while not stop.is_set():
            hashlib.sha256(block)  # Releases the GIL, as a library's worker would.

    spinner = threading.Thread(target=spin)
    spinner.start()
    try:
        assert any(not quiet.wait_until_quiet(timeout=0) for _ in range(2000))
    finally:
        stop.set()
        spinner.join()
    assert quiet.wait_until_quiet(timeout=30)

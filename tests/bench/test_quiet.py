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


def test_waiting_is_summed_over_the_threads(tmp_path, monkeypatch):
    for thread, counters in {"1": "9 250000000 3\n", "2": "9 500000000 3\n", "ended": None}.items():
        (tmp_path / thread).mkdir()
        if counters:
            (tmp_path / thread / "schedstat").write_text(counters)
    monkeypatch.setattr(quiet, "_THREADS", str(tmp_path))
    assert quiet.seconds_waited_for_cores() == 0.75

import contextlib

import pytest

from kernwright.bench.peers import process
from kernwright.bench.peers.process import PeerError, Process

CHILD = """
import os, signal, sys, time
from kernwright.bench.peers import webgpu_worker

class Provider:
    def double(self, x):
        os.write(1, b"chatter from native code\\n")
        return 2 * x
    def refuse(self):
        raise ValueError("no such kernel")
    def crash(self):
        os.kill(os.getpid(), signal.SIGKILL)
    def leave(self):
        sys.exit("out of luck")
    def hang(self):
        time.sleep(60)

webgpu_worker.Provider = Provider
webgpu_worker.serve()
"""


@pytest.fixture
def child(tmp_path, monkeypatch):
    (tmp_path / "toy_peer.py").write_text(CHILD)
    monkeypatch.syspath_prepend(tmp_path)
    with contextlib.closing(Process("toy_peer")) as started:
        assert started.ask("double", 2) == 4
        yield started


def test_it_goes_on_after_an_exception(child):
    with pytest.raises(PeerError, match="no such kernel"):
        child.ask("refuse")
    assert child.ask("double", "ab") == "abab"


@pytest.mark.parametrize(
    ("method", "cause"),
    [("crash", "Killed"), ("leave", "status 1: out of luck"), ("hang", "no answer in 2 s")],
)
def test_its_end_is_an_exception_with_the_cause(child, monkeypatch, method, cause):
    monkeypatch.setattr(process, "_LONGEST_ANSWER", 2.0)
    with pytest.raises(PeerError, match=cause):
        child.ask(method)
    assert not child.alive
    with pytest.raises(PeerError):
        child.ask("double", 2)

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kernwright as kw

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PRELUDE = """
import os, time
import numpy as np
import kernwright as kw

@kw.kernel
def count(out: kw.Tensor):
    for i in kw.grid(out.shape[0], 7):
        out[i] += 1

def tasks():
    return set(os.listdir("/proc/self/task"))

def launch():
    before, out = tasks(), np.zeros(100_000, np.int32)
    for _ in range(50):
        count(out)
    assert (out == 50).all()
    return tasks() - before
"""


@pytest.fixture
def script(tmp_path):
    def run(body, threads=""):
        (tmp_path / "script.py").write_text(PRELUDE + textwrap.dedent(body))
        environment = os.environ | {"KERNWRIGHT_THREADS": threads}
        command = [sys.executable, tmp_path / "script.py"]
        done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@linux
def test_workers_start_once_and_run_each_step_once(script):
    assert script("print(len(launch()), len(launch()))", threads="5") == "4 0"


@linux
def test_affinity_limits_the_workers(script):
    body = "os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}); print(len(launch()))"
    assert script(body) == "0"


@linux
def test_idle_workers_sleep_and_wake_again(script):
    body = """
        (worker,) = launch()
        def field(name):
            lines = open(f"/proc/self/task/{worker}/status").read().splitlines()
            return next(line.split()[1] for line in lines if line.startswith(name))
        def sleeps_after(earlier):
            for _ in range(5000):
                time.sleep(0.01)
                if field("State") == "S" and int(field("voluntary")) > earlier:
                    return int(field("voluntary"))
        first = sleeps_after(0)
        launch()
        print(sleeps_after(first) > first)
    """
    assert script(body, threads="2") == "True"


@linux
def test_a_forked_child_gets_workers_of_its_own(script):
    body = """
        import threading
        launch()
        threading.Thread(target=lambda: [launch() for _ in iter(int, 1)], daemon=True).start()
        for _ in range(5):
            if os.fork() == 0:
                os._exit(len(launch()))
            print(os.waitstatus_to_exitcode(os.wait()[1]), end=" ", flush=True)
    """
    assert script(body, threads="3") == "2 2 2 2 2"


@linux
@pytest.mark.parametrize("threads", ["0", "many", "1000000"])
def test_a_bad_thread_count_is_an_error(script, threads):
    body = """
        try:
            launch()
        except kw.Error as error:
            print(error)
    """
    assert "KERNWRIGHT_THREADS" in script(body, threads)


@kw.kernel
def running_sum(x: kw.Tensor, out: kw.Tensor):
    for rows in kw.grid(x.shape[0], 2):
        out[rows, :] = kw.cumsum(x[rows, :], axis=1)


def test_python_threads_launch_at_once():
    def right(seed):
        x = np.random.default_rng(seed).integers(-9, 9, (64, 500 + seed), np.int32)
        expected, results = x.cumsum(1), []
        for _ in range(200):
            out = np.zeros_like(x)
            running_sum(x, out)
            results.append(np.array_equal(out, expected))
        return all(results)

    with ThreadPoolExecutor(6) as threads:
        assert all(threads.map(right, range(6)))


@pytest.mark.parametrize("size", [1 << 22, 1 << 32, 1 << 62])
def test_a_tile_that_cannot_fit_gives_the_need_and_the_limit(size):
    @kw.kernel
    def huge(out: kw.Tensor, size: int):
        for i in kw.grid(out.shape[0], None):
            total = kw.zeros((size, size))
            for k in range(out.shape[0]):
                total += k
            out[i] = kw.sum(total)

    out = np.zeros(3, np.float32)
    with pytest.raises(kw.Error, match=r"need [\d,]+ bytes for each thread, but the limit is \d"):
        huge(out, size)
    huge(out, 2)
    assert out.tolist() == [12, 12, 12]

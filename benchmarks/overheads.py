"""The figures that are no case of a manifest: a user's own kernel, compiling, launching."""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np

import kernwright as kw
from kernwright.bench.peers.roster import Roster
from kernwright.bench.peers.trial import try_peers
from kernwright.bench.race import race
from kernwright.ops.call import Call
from kernwright.ops.judges import judge_for
from kernwright.ops.library.elementwise import activations
from kernwright.ops.library.matmul import matmul as matmul_op
from kernwright.runtime.devices import get_device
from kernwright.tuner.timing import measure_interleaved, time_batch


def matmul(
    a: kw.Tensor,
    b: kw.Tensor,
    out: kw.Tensor,
    BM: kw.Const[int] = 64,
    BN: kw.Const[int] = 64,
    BK: kw.Const[int] = 32,
):
    for m, n in kw.grid(out.shape, (BM, BN)):
        acc = kw.zeros((m, n), kw.float32)
        for k in kw.tiles(a.shape[1], BK):
            acc += kw.dot(a[m, k], b[k, n])
        out[m, n] = acc


def softmax(x: kw.Tensor, out: kw.Tensor):
    for rows in kw.grid(x.shape[0], 4):
        v = x[rows, :].astype(kw.float32)
        e = kw.exp(v - kw.max(v, axis=1, keepdims=True))
        out[rows, :] = e / kw.sum(e, axis=1, keepdims=True)


def add(x: kw.Tensor, y: kw.Tensor, out: kw.Tensor):
    for i in kw.grid(out.shape[0], 1024):
        out[i] = x[i] + y[i]


def gelu(x: kw.Tensor, out: kw.Tensor) -> None:
    for i in kw.grid(x.shape[0], 4096):
        out[i] = activations.gelu(x[i])


def six_lines() -> None:
    a, b, out = np.random.default_rng(0).standard_normal((3, 1024, 1024), np.float32)
    call = Call(matmul_op.MATMUL, (a, b), (out,), {}, get_device())
    ours = functools.partial(kw.kernel(matmul), a, b, out, BM=512, BN=128, BK=512)
    ours()
    np.testing.assert_allclose(out, a @ b, atol=1e-3)
    roster = Roster(call.device.threads)
    numpy = {"numpy": roster.libraries_for(call.op)["numpy"]}
    times = race(ours, try_peers(numpy, call, judge_for(call)).entrants)
    roster.close()
    print(f"six-line matmul at 1024: {times.peers['numpy'].seconds / times.ours.median:.2f}x NumPy")


def compiling() -> None:
    def first_launches() -> list[float]:
        seconds = []
        for dtype in (kw.float32, kw.float16, kw.bfloat16):
            x, out = np.ones((2, 40, 40), dtype)
            for function, args in [
                (matmul, (x, x, out)),
                (softmax, (x, out)),
                (add, (x[0], x[0], out[0])),
                (gelu, (x[0], out[0])),
            ]:
                seconds.append(time_batch(functools.partial(kw.kernel(function), *args), 1))
        return seconds

    for source in ("compiling", "from the disk cache"):
        seconds = first_launches()
        median, most = statistics.median(seconds) * 1e3, max(seconds) * 1e3
        print(f"{source}: median {median:.1f} ms, most {most:.1f} ms")


def launching() -> None:
    x, out, ours = np.ones(16, np.float32), np.empty(16, np.float32), kw.kernel(add)
    times = measure_interleaved(
        {
            "warm launch": lambda: ours(x, x, out),
            "kw.ops.add": lambda: kw.ops.add(x, x, out=out),
            "numpy": lambda: np.add(x, x, out=out),
        }
    )
    numpy = times.pop("numpy").median
    for name, timing in times.items():
        ratio = timing.median / numpy
        print(f"{name} on 16 elements: {timing.median * 1e6:.1f} us, {ratio:.1f}x np.add")


def lengths() -> None:
    kernel, before = kw.kernel(softmax), kw.stats().compilations
    for length in range(1, 40_000, 40):
        kernel(*np.ones((2, 3, length), np.float32))
    print(f"1,000 lengths through softmax: {kw.stats().compilations - before} compilations")


def help_text() -> None:
    def seconds() -> float:
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "kernwright", "--help"], capture_output=True, check=True
        )
        return time.perf_counter() - start

    print(f"kernwright --help: {statistics.median(seconds() for _ in range(5)):.2f} s")


if __name__ == "__main__":
    for measure in (six_lines, compiling, launching, lengths, help_text):
        with tempfile.TemporaryDirectory() as home:
            os.environ["KERNWRIGHT_HOME"] = home
            measure()

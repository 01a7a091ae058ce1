"""The machine's peak rate of float32 multiply-adds, measured on the pool's threads."""

import ctypes
import functools
import operator
import time

from kernwright.backends.cpu import flow, jit
from kernwright.backends.cpu.lowering import new_emitter
from kernwright.backends.cpu.pool import Pool
from kernwright.backends.cpu.target import Target

_TURNS = 4096
_SECONDS = 0.015


def _chains(target: Target) -> int:
    """Enough independent sums to keep every unit busy."""
    return target.registers * 3 // 4


def peak_loop(target: Target) -> bytes:
    emitter = new_emitter(target)
    with flow.function(emitter, "peak", "i64", ["ptr", "ptr", "i64", "i64"]) as function:
        _, scratch, first, last = function.parameters
        # Neither the values nor their being equal may be visible to LLVM.
        seed = emitter.splat(emitter.convert("sitofp", first, "float"), target.lanes)
        starts = [seed + float(chain) for chain in range(_chains(target))]
        with flow.loop(emitter, first * _TURNS, last * _TURNS, 1, starts) as turn:
            turn.values = [emitter.intrinsic("fmuladd", x, 0.75, 1.0) for x in turn.values]
        emitter.store(functools.reduce(operator.add, turn.values), scratch)
        flow.leave(emitter, emitter.constant(0))
    return jit.object_code(emitter.module(), target)


def measure_peak(code: bytes, target: Target, pool: Pool) -> float:
    """In FLOP/s."""
    library, word = jit.load(code, {}, ["peak"]), ctypes.c_int64
    prototype = ctypes.CFUNCTYPE(word, word, word, word, word, ctypes.c_double, word)
    run, threads = prototype(pool.symbols["kw_run"]), pool.shared.threads

    def seconds(steps: int) -> float:
        start = time.perf_counter()
        run(pool.address, library["peak"], 0, steps, 4.0 * target.lanes, threads)
        return time.perf_counter() - start

    steps = 128 * threads
    steps = max(steps, int(steps * _SECONDS / seconds(steps)))
    return 2.0 * steps * _TURNS * _chains(target) * target.lanes / seconds(steps)

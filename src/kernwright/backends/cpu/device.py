"""The CPU as a device: it makes programs of IR, and turns their failures into errors."""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite

from kernwright import dtypes
from kernwright.backends import failures
from kernwright.backends.caching import Cache
from kernwright.backends.cpu import abi, jit, peak
from kernwright.backends.cpu.abi import Kind, Status
from kernwright.backends.cpu.lowering import ENTRY, lower
from kernwright.backends.cpu.pool import Pool, support_library, thread_count
from kernwright.backends.cpu.target import (
    EXTENDED_SETS,
    VECTOR_SETS,
    Target,
    generic_target,
    host_targets,
)
from kernwright.errors import ArgumentError, DeviceError, Error, LimitError
from kernwright.hardware.host import host_cpu
from kernwright.hardware.resources import SHORT_AXIS, Resources
from kernwright.ir import nodes as ir
from kernwright.ir.options import Options
from kernwright.ir.printer import format_function
from kernwright.ir.traversal import requirements

_KINDS = {dtypes.int64: Kind.INT, dtypes.float32: Kind.FLOAT, dtypes.bool_: Kind.BOOL}

# Held while LLVM runs or the pool starts, and across a fork, so that a child finds neither halfway.
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def _describe(target: Target) -> str:
    return f"{target!r} llvmlite {llvmlite.__version__} header {object.__basicsize__}"


@functools.cache
def _pool(cache: Cache) -> Pool:
    target = next(iter(host_targets().values()))
    return Pool(cache(f"support {_describe(target)}", lambda: support_library(target)))


def source(function: ir.Function, options: Options, device: str, assembly: bool) -> str:
    """LLVM IR or assembly for "cpu", or for "cpu:" and any vector set."""
    targets = {f"cpu:{name}": generic_target(name) for name in VECTOR_SETS + EXTENDED_SETS}
    targets |= {f"cpu:{name}": target for name, target in host_targets().items()}
    targets["cpu"] = next(iter(host_targets().values()))
    if (target := targets.get(device)) is None:
        raise DeviceError(f"cannot make CPU code for {device!r}; use one of {', '.join(targets)}")
    text = lower(function, options, target)
    with _lock:
        return jit.assembly(text, target) if assembly else jit.llvm_text(text, target)


class Program:
    def __init__(self, function: ir.Function, code: bytes, pool: Pool) -> None:
        self.function, self._pool = function, pool
        self._library = jit.load(code, pool.symbols, [ENTRY])
        self._kinds = [
            Kind.TENSOR if isinstance(x, ir.Tensor) else _KINDS[x.dtype]
            for x in function.parameters
        ]
        self._run = pool.caller(self._library[ENTRY], self._kinds, trusted=True)

    def shortcut(self, missing: Sequence[bool]) -> Callable[..., int]:
        given = iter(self._kinds)
        kinds = [Kind.NONE if is_none else next(given) for is_none in missing]
        return self._pool.caller(self._library[ENTRY], kinds, trusted=False)

    def declined(self, status: int) -> bool:
        return status & 0xFF in (Status.REFUSED, Status.OVERLAP, Status.SELF_OVERLAP)

    def run(self, arguments: Sequence[Any]) -> None:
        with _lock:
            self._pool.start()
        if status := self._run(*arguments):
            raise self.error(status, arguments)

    def error(self, status: int, arguments: Sequence[Any]) -> Error:
        kind, number = status & 0xFF, status >> abi.STATUS_BITS
        name, location = self.function.name, self.function.location
        if kind == Status.UNMET:
            given = dict(zip(self.function.parameters, arguments, strict=True))
            return failures.unmet(requirements(self.function)[number], given)
        if kind == Status.TOO_LARGE:
            return LimitError(
                f"the tiles of {name} need {number:,} bytes for each thread, but the limit is "
                f"{self._pool.shared.scratch_limit:,}",
                "Use smaller blocks, or loop over long axes with kw.tiles.",
                location,
            )
        if kind == Status.NO_MEMORY:
            return DeviceError(f"{name}: out of memory for {number:,} bytes of tiles")
        if kind == Status.TOO_MANY_STEPS:
            return failures.too_many_steps(self.function)
        return ArgumentError(f"{name}: an argument changed while it was being launched")


class CpuDevice:
    timed = True
    software = False
    size_classes = (SHORT_AXIS,)

    def __init__(self, name: str, target: Target, cache: Cache) -> None:
        self.name, self.target, self._cache = name, target, cache
        self.description = f"{host_cpu().name} ({target.name})"
        self.identity = f"cpu {host_cpu().name} {target.cpu} {target.name} L2={target.l2}"
        self.code_key = _describe(target)
        """All that code for this device depends on, beyond the IR, options and our own source."""
        self.resources = Resources(target.lanes, target.registers, target.l2, target.byte_group)
        self._threads = thread_count()

    @property
    def threads(self) -> int:
        started = _pool.cache_info().currsize and _pool(self._cache).shared.threads
        return int(started or self._threads)

    def generate(self, function: ir.Function, options: Options) -> bytes:
        text = lower(function, options, self.target)
        with _lock:
            return jit.object_code(text, self.target)

    def program(
        self, function: ir.Function, options: Options, on_compile: Callable[[], None]
    ) -> Program:
        def build() -> bytes:
            code = self.generate(function, options)
            on_compile()
            return code

        code = self._cache(f"{self.code_key}\n{options!r}\n{format_function(function)}", build)
        with _lock:
            return Program(function, code, _pool(self._cache))

    def synchronize(self) -> None:
        pass

    def peak_flops(self) -> float | None:
        with _lock:
            code = self._cache(f"peak {self.code_key}", lambda: peak.peak_loop(self.target))
            _pool(self._cache).start()
            return peak.measure_peak(code, self.target, _pool(self._cache))

"""What a processor can do, as data, so that code for any of them can be made on any machine."""

import functools
from dataclasses import dataclass, replace
from typing import Literal

import llvmlite.binding as llvm

from kernwright.hardware.host import cpu_flags, host_cpu


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    triple: str
    cpu: str
    features: str
    lanes: int
    """The float32 values in a vector register."""
    registers: int
    masks: int
    """The smallest element, in bytes, that loads and stores can mask; 0 where they cannot."""
    converts_half: bool
    byte_product: Literal["pmaddwd", "vpdpbusd", "sdot"] | None
    """The best instruction that multiplies small integers and adds neighbouring products."""
    l2: int = 512 << 10

    @property
    def byte_group(self) -> int:
        """The products of bytes that one lane adds up at once."""
        return {None: 1, "pmaddwd": 2}.get(self.byte_product, 4)

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")


_AVX512 = ("avx512f", "avx512vl", "avx512bw", "avx512dq")
_AVX2 = ("avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe")
# By vector set, widest first: the features that it needs, a processor level that has nothing
# wider, then lanes, registers, masks and converts_half.
_X86 = {
    "avx512": ((*_AVX2, *_AVX512), "x86-64-v4", (16, 32, 1, True)),
    "avx2": (_AVX2, "x86-64-v3", (8, 16, 4, True)),
    "sse2": ((), "x86-64", (4, 16, 0, False)),
}
# By vector set, the extension that multiplies four bytes in each lane.
_BYTE_EXTENSIONS = {"avx512": "avx512vnni", "avx2": "avxvnni", "neon": "dotprod"}
VECTOR_SETS = (*_X86, "neon")
EXTENDED_SETS = tuple(f"{name}+{extension}" for name, extension in _BYTE_EXTENSIONS.items())


def _extended(target: Target) -> Target:
    features = ",".join(filter(None, (target.features, f"+{_BYTE_EXTENSIONS[target.name]}")))
    return replace(target, features=features, byte_product="vpdpbusd" if target.is_x86 else "sdot")


def generic_target(name: str) -> Target:
    """The baseline processor of a vector set, whatever this machine is."""
    if name in EXTENDED_SETS:
        return _extended(generic_target(name.partition("+")[0]))
    system = llvm.get_process_triple().partition("-")[2]
    if name == "neon":
        return Target(name, f"aarch64-{system}", "generic", "+neon", 4, 32, 0, True, None)
    _, level, vectors = _X86[name]
    return Target(name, f"x86_64-{system}", level, "", *vectors, "pmaddwd")


@functools.cache
def host_targets() -> dict[str, Target]:
    """The vector sets that this machine runs, widest first."""
    triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
    l2 = host_cpu().l2
    try:
        features = llvm.get_host_cpu_features()
        flags = features.flatten()
    except RuntimeError:
        features, flags = {}, ""
    if not triple.startswith("x86_64"):
        arm = triple.startswith(("aarch64", "arm64"))
        target = Target("neon" if arm else "generic", triple, cpu, flags, 4, 32, 0, arm, None, l2)
        # LLVM lists few of an Arm processor's features, and every Mac has this one.
        has_sdot = features.get("dotprod") or "asimddp" in cpu_flags() or "apple" in triple
        return {target.name: _extended(target) if arm and has_sdot else target}
    targets: dict[str, Target] = {}
    for name, (needs, level, vectors) in _X86.items():
        if all(features.get(feature) for feature in needs):
            model, extras = (level, "") if targets else (cpu, flags)
            target = Target(name, triple, model, extras, *vectors, "pmaddwd", l2)
            targets[name] = (
                _extended(target) if features.get(_BYTE_EXTENSIONS.get(name)) else target
            )
    return targets

"""What a processor can do, as data, so that code for any of them can be made on any machine."""

import functools
from dataclasses import dataclass

import llvmlite.binding as llvm

from kernwright.hardware.host import host_cpu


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
    l2: int = 512 << 10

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
VECTOR_SETS = (*_X86, "neon")


def generic_target(name: str) -> Target:
    """The baseline processor of a vector set, whatever this machine is."""
    triple = llvm.get_process_triple()
    system = triple.partition("-")[2]
    if name == "neon":
        return Target(name, f"aarch64-{system}", "generic", "+neon", 4, 32, 0, True)
    _, level, vectors = _X86[name]
    return Target(name, f"x86_64-{system}", level, "", *vectors)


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
        name = "neon" if arm else "generic"
        return {name: Target(name, triple, cpu, flags, 4, 32, 0, arm, l2)}
    targets: dict[str, Target] = {}
    for name, (needs, level, vectors) in _X86.items():
        if all(features.get(feature) for feature in needs):
            model, extras = (level, "") if targets else (cpu, flags)
            targets[name] = Target(name, triple, model, extras, *vectors, l2)
    return targets

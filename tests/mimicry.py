"""Running the code that we make for another processor on this one.

The kernels get that processor's lanes, registers, masks and integer products, and so take its paths
through the compiler and the ops' defaults. LLVM splits the vectors to fit this machine. Each is
also compiled for the real thing, and thrown away.
"""

import re
from dataclasses import replace

from kernwright.backends.cpu import dot_arithmetic
from kernwright.backends.cpu.device import CpuDevice
from kernwright.backends.cpu.target import generic_target, host_targets
from kernwright.runtime import devices

_EXTENSIONS = {
    "vpdpbusd": ("zext", "sext"),
    "sdot": ("sext", "sext"),
    "udot": ("zext", "zext"),
    "pmadd": ("sext", "sext"),
}


def emulated_product(name, like, *operands):
    """The instructions that multiply and add neighbours, as their manuals define them."""
    emitter, (*total, a, b) = like.emitter, operands
    extensions = _EXTENSIONS[re.search("|".join(_EXTENSIONS), name)[0]]
    a, b = (emitter.convert(op, x, "i32") for op, x in zip(extensions, (a, b), strict=True))
    group = a.lanes // like.lanes
    for term in range(group):
        total.append(emitter.shuffle(a * b, a * b, range(term, a.lanes, group)))
    return sum(total[1:], total[0])


def mimic(name, patch):
    """Make the device "cpu" behave as the vector set `name`. Call it before any launch."""
    targets, real = host_targets(), generic_target(name)
    widest, host = next(iter(targets.items()))
    machine = {"name": host.name, "triple": host.triple, "cpu": host.cpu, "features": host.features}
    mimicked = replace(real, l2=1 << 20, **machine)
    generate, call_intrinsic = CpuDevice.generate, dot_arithmetic.call_intrinsic

    def generate_both(device, function, options):
        if device.target is mimicked:
            generate(CpuDevice(name, real, None), function, options)
        return generate(device, function, options)

    def call_or_emulate(name, like, *operands):
        call = emulated_product if like.emitter.target is mimicked else call_intrinsic
        return call(name, like, *operands)

    patch.setitem(targets, widest, mimicked)
    devices._open.cache_clear()  # A conftest may have listed the devices already.
    assert devices.get_device("cpu").target is mimicked
    patch.setattr(dot_arithmetic, "call_intrinsic", call_or_emulate)
    patch.setattr(CpuDevice, "generate", generate_both)

"""LLVM itself: from a module's text to machine code, and loading that into this process."""

import functools
import itertools
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import llvmlite.binding as llvm

from kernwright.backends.cpu.target import Target

_numbers = itertools.count()


@functools.cache
def _machine(triple: str, cpu: str, features: str) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(triple)
    # The small model needs code and constants within 2 GiB of each other, which only JITLink
    # promises. Windows gets LLVM's older linker.
    model = "large" if "windows" in triple else "small"
    return target.create_target_machine(cpu, features, opt=2, reloc="pic", codemodel=model)


def _prepare(text: str, target: Target) -> tuple[Any, Any]:
    machine = _machine(target.triple, target.cpu, target.features)
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_aggressive_dce_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return machine, module


def object_code(text: str, target: Target) -> bytes:
    machine, module = _prepare(text, target)
    return bytes(machine.emit_object(module))


def assembly(text: str, target: Target) -> str:
    machine, module = _prepare(text, target)
    return str(machine.emit_assembly(module))


def llvm_text(text: str, target: Target) -> str:
    return str(_prepare(text, target)[1])


@functools.cache
def _engine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=sys.platform != "win32")


def load(code: bytes, imports: Mapping[str, int], exports: Iterable[str]) -> Any:
    """Link object code. The library maps its exports to addresses, valid while it lives."""
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name, address in imports.items():
        builder.import_symbol(name, address)
    for name in exports:
        builder.export_symbol(name)
    return builder.link(_engine(), f"kernwright{next(_numbers)}")

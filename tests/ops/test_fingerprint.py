import importlib
import os
import subprocess
import sys
import types

import pytest

from kernwright.ops.fingerprint import fingerprint

HELPERS = """
def gain():
    return 101

def unused():
    return 901
"""
MAIN = """
import functools, dataclasses
import numpy as np
import kernwright as kw
import fingerprint_helpers

SCALE = 102
TABLE = {"sizes": [103], "kinds": {"p", "q", "r"}}
UNUSED = 902
LOG, CACHE, count = [], {}, 0

@kw.func
def helper(v):
    return v * SCALE + 104

@kw.kernel
def kernel(x: kw.Tensor, out: kw.Tensor, BLOCK: kw.Const[int] = 105):
    for i in kw.grid(x.shape[0], BLOCK):
        out[i] = helper(x[i]) + 106  # 903

def make(amount):
    return lambda: amount

@functools.cache
def recursive(n):
    return recursive(n - 1) if n else 107

@dataclasses.dataclass(frozen=True)
class Tiling:
    rows: int

    def area(self):
        return self.rows * 108

closed, partial, tiling = make(109), functools.partial(max, 110), Tiling(111)

def launch(x, *, out, extra=112):
    global count
    count += 1
    LOG.append(count)
    CACHE[count] = np.add(1, 2)
    sizes = [size + fingerprint_helpers.gain() for size in TABLE["sizes"]]
    if x is not None:
        kernel(x, out, BLOCK=closed() + recursive(2) + partial(0) + tiling.area() + sizes[0])
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load_edited(old="", new=""):
        for name, source in (("fingerprint_helpers", HELPERS), ("fingerprint_main", MAIN)):
            path, module = tmp_path / f"{name}.py", types.ModuleType(name)
            path.write_text(source.replace(old, new))
            module.__file__ = str(path)
            monkeypatch.setitem(sys.modules, name, module)
            exec(compile(path.read_text(), path, "exec"), vars(module))
        return module

    return load_edited


@pytest.mark.parametrize("number", range(101, 113))
def test_an_edit_to_anything_reached_changes_it(load, number):
    assert fingerprint(load().launch) != fingerprint(load(str(number), "555").launch)


@pytest.mark.parametrize("edit", [("+ 106", "- 106"), ("kw.Const[int]", "int")])
def test_so_does_an_operator_or_an_annotation(load, edit):
    assert fingerprint(load().launch) != fingerprint(load(*edit).launch)


@pytest.mark.parametrize("edit", [("901", "5"), ("902", "5"), ("903", "5"), ("\n@", "\n\n\n@")])
def test_other_edits_do_not(load, edit):
    assert fingerprint(load().launch) == fingerprint(load(*edit).launch)


def test_counters_logs_and_caches_do_not(load):
    module = load()
    before = fingerprint(module.launch)
    for _ in range(20):
        module.launch(None, out=None)
    assert (module.count, fingerprint(module.launch)) == (20, before)


def test_a_module_imported_inside_the_function_is_reached(tmp_path, monkeypatch):
    def launch():
        from fingerprint_late import gain

        return gain()

    (tmp_path / "fingerprint_late.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(tmp_path)
    before = fingerprint(launch)
    importlib.import_module("fingerprint_late").gain = lambda: 5
    assert fingerprint(launch) != before
    del sys.modules["fingerprint_late"]


def test_it_is_the_same_in_another_process(load, tmp_path):
    from kernwright.ops.registry import find_op

    script = (
        "import fingerprint_main as main\n"
        "from kernwright.ops.fingerprint import fingerprint\n"
        "from kernwright.ops.registry import find_op\n"
        "print(fingerprint(main.launch), fingerprint(find_op('ai.onnx.MatMul').launch))"
    )
    here = [fingerprint(load().launch), fingerprint(find_op("ai.onnx.MatMul").launch)]
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    there = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert there.decode().split() == here

import subprocess
import sys

import numpy as np
import pytest

import kernwright as kw

PROGRAM = """
import numpy as np
import kernwright as kw

@kw.kernel
def fill(out: kw.Tensor):
    out[...] = 7

x = np.zeros(40, np.int32)
fill(x)
print(x.sum(), kw.stats().compilations)
"""


def compilations(value=7, **keywords):
    """Of a new kernel object, which has nothing in memory."""

    @kw.kernel
    def fill(out: kw.Tensor):
        out[...] = value

    before, out = kw.stats().compilations, np.zeros(300, np.float32)
    fill(out, **keywords)
    assert (out == value).all()
    return kw.stats().compilations - before


def test_the_key_is_the_code_and_the_options(home):
    assert [compilations(), compilations()] == [1, 0]
    assert compilations(8) == 1
    assert compilations(options=kw.Options(unroll=3)) == 1


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:-99] + bytes([b[-99] ^ 1]) + b[-98:]],
    ids=["empty", "truncated", "one bit"],
)
def test_a_damaged_entry_is_rebuilt(home, damage):
    compilations()
    for entry in home.rglob("*.bin"):
        entry.write_bytes(damage(entry.read_bytes()))
    assert [compilations(), compilations()] == [1, 0]


def test_another_kernels_entry_is_not_taken(home):
    compilations(1)
    before = set(home.rglob("*.bin"))
    compilations(2)
    (second,) = set(home.rglob("*.bin")) - before
    second.write_bytes(min(before, key=lambda path: path.stat().st_size).read_bytes())
    assert compilations(2) == 1


def test_a_home_that_cannot_be_written_only_costs_time(home):
    home.write_text("a file where a folder should be")
    assert [compilations(), compilations()] == [1, 1]


def test_processes_share_the_cache(home, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, tmp_path / "program.py"]
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    assert [racer.communicate()[0].split()[0] for racer in racers] == ["280"] * 4
    assert subprocess.check_output(command, text=True) == "280 0\n"


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, kernwright; print({'numpy', 'llvmlite'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

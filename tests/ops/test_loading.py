import sys
from pathlib import Path

import numpy as np
import pytest

import kernwright as kw
from kernwright.errors import ArgumentError, InputError
from kernwright.ir.options import Options
from kernwright.ops.loading import describe_exception, load_file


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_a_file_registers_its_op_and_imports_its_neighbour(tmp_path):
    (tmp_path / "loading_neighbour.py").write_text("FACTOR = 3\n")
    (tmp_path / "json.py").write_text(
        "import json, kernwright as kw\n"
        "from loading_neighbour import FACTOR\n"
        "@kw.op('test.Loaded', reference=lambda x: x * 3)\n"
        "def triple(x, *, out):\n"
        "    out[...] = x * json.loads(str(FACTOR))\n"
        "if __name__ == '__main__':\n"
        "    raise SystemExit\n",
        encoding="utf-8-sig",
        newline="\r\n",
    )
    load_file(tmp_path / "json.py")
    assert kw.ops.run("test.Loaded", [np.ones(2, np.float32)])[0].tolist() == [3, 3]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x = (1,", "mine.py:2: SyntaxError"),
        ("x = 1 + 1 / 0", "mine.py:2: ZeroDivisionError: division by zero\n    x = 1 + 1 / 0\n"),
        ("import json; json.loads('')", "mine.py:2: JSONDecodeError"),
        ("import not_installed_anywhere", "mine.py:2: ModuleNotFoundError"),
        ("raise SystemExit(3)", "mine.py:2: SystemExit: 3"),
        ("kw.op('my.Op')", "mine.py:2: my.Op needs reference="),
        ("\0", "not Python source"),
    ],
)
def test_an_error_cites_the_users_line(tmp_path, line, message):
    (tmp_path / "mine.py").write_text(f"import kernwright as kw\n{line}\n")
    with pytest.raises(InputError) as caught:
        load_file(tmp_path / "mine.py")
    assert message in str(caught.value)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.py: cannot read it"):
        load_file(tmp_path / "absent.py")


def test_a_dataclasss_generated_code_is_not_named_as_the_users():
    with pytest.raises(ArgumentError) as caught:
        Options(unroll=999)
    assert describe_exception(caught.value).startswith(f"{Path(__file__).name}:")

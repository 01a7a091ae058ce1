"""Each mistake is reported at its own line and columns, with a remedy."""

import numpy as np
import pytest

import kernwright as kw

HEADER = """import math
import numpy as np
import kernwright as kw

TABLE = np.ones(4, np.float32)

def plain(v):
    return v

@kw.func
def endless(v):
    return endless(v)

@kw.kernel
def kernel(x: kw.Tensor, out: kw.Tensor, count: int, bias: kw.Tensor = None):
    for m, n in kw.grid(x.shape, (4, 4)):
"""
# The body of the grid, what the carets must underline, and words of the problem and the remedy.
MISTAKES = [
    ("out[m, n] = x[m, n] + x[n, m]", "x[m, n] + x[n, m]", "different axes", ".T"),
    ("out[m, n] = x[m, n] + kw.zeros((4, 4))", "x[m, n] + kw.zeros((4, 4))", "axes", "short"),
    ("out[m, n] = x[m, n] - kw.max(x[m, n], axis=1)", None, "subtract", "keepdims"),
    ("out[m, n] = kw.dot(x[m, n], x[m, n])", "kw.dot(x[m, n], x[m, n])", "sums over", ".T"),
    ("out[m, n] = kw.dot(x[m, 0], x[0, n])", None, "2-D", "None"),
    ("out[m, n] = x * 2", "x * 2", "whole tensor x", "x[m]"),
    ("out[m, n] = m * 2", "m * 2", "tile index m", "m.index"),
    ("out[m, n] = valeu", "valeu", "not defined", "parameter"),
    ("out[m, n] = cuont", "cuont", "not defined", "count"),
    ("out[m, n] = kw.epx(x[m, n])", "kw.epx", "no attribute", "exp"),
    ("out[m, n] = np.exp(x[m, n])", "np.exp(x[m, n])", "cannot call exp", "kw.exp"),
    ("out[m, n] = math.exp(count)", "math.exp(count)", "cannot call exp", "kw.exp"),
    ("out[m, n] = plain(x[m, n])", "plain(x[m, n])", "cannot call plain", "@kw.func"),
    ("out[m, n] = endless(x[m, n])", "endless(v)", "nest", "recursion"),
    ("out[m, n] = x[m, n] + TABLE", None, "ndarray", "kw.Tensor"),
    ("out[m, n] = bias[n]", "bias[n]", "None", "is not None"),
    ("out[m, n] = x.shape[2]", "x.shape[2]", "out of range", "rank"),
    ("out[m, n] = x[m, n, 0]", "x[m, n, 0]", "3 indices", "rank"),
    ("out[m, n] = x[m, count / 2]", "x[m, count / 2]", "float32", "//"),
    ("out[m, n] = x[m, n].astype(np.float64)", None, "float64", "kw.float32"),
    ("out[m, n] = kw.sum(x[m, n], axis=2)", None, "axis 2", "0 to 1"),
    ("out[m, n] = kw.sum(x[m, n], dim=1)", None, "dim", "keepdims"),
    ("out[m, n] = max(x[m, n], 0)", "max(x[m, n], 0)", "scalars", "kw.maximum"),
    ("out[m, n] = x[m, n] & 1", "x[m, n] & 1", "integers", "parentheses"),
    ("out[m, n] = x[m, n].reshape(16)", None, "reshape", "kw.static"),
    ("out[m, n] = kw.static(m.start)", "kw.static(m.start)", "cannot fix", "shapes"),
    ("out[m, ::count] = 0", None, "compile time", "kw.Const"),
    ("print('é', m)", "print('é', m)", "print", "interpreter"),
    ("while count: pass", None, "`while`", "for"),
    ("for k in kw.tiles(count, 0): pass", "kw.tiles(count, 0)", "block", "positive"),
    ("for k in kw.tiles(count, m.start): pass", None, "known at launch", "constant"),
    ("return", "return", "cannot return", "else"),
    ("count += 1", "count", "share no variables", "atomic_add"),
    ("if count: v = 1\nout[m, n] = v", "v", "one arm", "both arms"),
    ("for k in range(count): v = k\nout[m, n] = v", "v", "in a loop", "before the loop"),
    (
        "t = kw.zeros(m, kw.int32)\nfor k in range(count): t += x[m, k]",
        "t += x[m, k]",
        "type",
        "dtype",
    ),
    ("t = 0.0\nfor k in range(count): t += x[m, k]", "t += x[m, k]", "float32 scalar", "kw.zeros"),
]


def launch(path, source):
    path.write_text(source, encoding="utf-8")
    namespace = {}
    exec(compile(source, str(path), "exec"), namespace)
    namespace["kernel"](np.ones((8, 8), np.float32), np.ones((8, 8), np.float32), 3)


@pytest.mark.parametrize(("body", "underlined", "problem", "remedy"), MISTAKES)
def test_a_mistake_is_shown_in_place(tmp_path, body, underlined, problem, remedy):
    source = HEADER + "".join(f"        {line}\n" for line in body.splitlines())
    with pytest.raises(kw.Error) as caught:
        launch(tmp_path / "mine.py", source)
    first, line, carets, advice = str(caught.value).splitlines()
    file, number, words = first.split(":", 2)
    assert file == "mine.py"
    assert source.splitlines()[int(number) - 1].strip() == line.strip()
    assert set(carets.strip()) == {"^"}
    if underlined:
        assert line[carets.index("^") : len(carets)] == underlined
    assert problem in words + advice
    assert remedy in advice


@pytest.mark.parametrize(
    ("parameters", "problem"),
    [
        ("x, out: kw.Tensor", "x has no annotation"),
        ("x: str", "x has an unknown annotation"),
        ("*xs: kw.Tensor", r"\*args"),
        ("device: int", "keyword of every launch"),
    ],
)
def test_a_bad_parameter_is_refused_at_the_definition(tmp_path, parameters, problem):
    source = f"import kernwright as kw\n@kw.kernel\ndef kernel({parameters}): pass\n"
    with pytest.raises(kw.Error, match=rf"(?s)mine.py:3: .*{problem}.*\^"):
        launch(tmp_path / "mine.py", source)


def test_a_run_time_mismatch_gives_the_line_and_both_lengths():
    @kw.kernel
    def add(x: kw.Tensor, y: kw.Tensor, out: kw.Tensor):
        out[:] = x[:] + y[:]

    x, y = np.ones(5, np.float32), np.ones(7, np.float32)
    with pytest.raises(kw.Error, match=r"x.shape\[0\] is 5, y.shape\[0\] is 7\n.*x\[:\] \+ y\[:\]"):
        add(x, y, x.copy())


def test_the_languages_functions_need_a_kernel():
    with pytest.raises(kw.Error, match="outside a kernel"):
        kw.exp(1.0)

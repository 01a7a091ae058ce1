import pytest

from kernwright.errors import InputError
from kernwright.manifests.metrics import evaluate

ARGS = {"M": 3, "K": 5, "in": 7, "dtype": "bfloat16"}
SHAPES = {"Y": (2, 4), "s": ()}


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("2 * args.M * args.K + 1", 31),
        ("(args.M +\n args.in) / 4 - -1", 3.5),
        ("2 * numel(shapes.y) * dtypeBytes(args.dtype)", 32),
        ("numel(shapes.s) + shapes.Y[-1] + dtypeBytes('int64')", 13),
        ("ceil(args.K / 2) * max(1, 2 ** 3) % 7", 3),
    ],
)
def test_arithmetic(expression, value):
    assert evaluate(expression, ARGS, SHAPES) == value


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("args.N", "not among the case's vars"),
        ("numel(shapes.z)", "not among"),
        ("args.dtype * 9", "not a number"),
        ("numel(args.M)", "not a shape"),
        ("dtypeBytes(args.M)", "dtype's name"),
        ("1 / 0", "divides by zero"),
        ("1 - 2", "comes to -1"),
        ("1e308 * 10", "comes to inf"),
        ("9 ** 9 ** 9 ** 9", "too large"),
        ("2 *", "not an arithmetic expression"),
        ("2 # * 3", "not an arithmetic expression"),
        ("args.M.real", "not allowed"),
        ("[x for x in shapes.Y]", "not allowed"),
        ("min()", "min"),
        ("-" * 900 + "1", "nested deeper"),
        ("1+" * 600 + "1", "longer than"),
    ],
    ids=lambda text: text[:24],
)
def test_refusals(expression, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(expression, ARGS, SHAPES)


def test_no_code_runs(tmp_path):
    with pytest.raises(InputError, match="not allowed"):
        evaluate(f"open({str(tmp_path / 'made')!r}, 'w')", ARGS, SHAPES)
    assert not (tmp_path / "made").exists()

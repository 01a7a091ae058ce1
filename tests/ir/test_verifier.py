import pytest

from kernwright import dtypes
from kernwright.ir import nodes as ir
from kernwright.ir.verifier import InvalidIRError, verify

X = ir.Tensor("x", ir.TensorType(dtypes.float32, ("unit",)))
FOUR, FIVE = (ir.static_axis(4),), (ir.static_axis(5),)
ALONG = (ir.Index(ir.ZERO, 0, 1, checked=True),)
LOAD = ir.Load(dtypes.float32, FOUR, X, ALONG, None)
ONE = ir.integer(1)


def function(*body, assumptions=()):
    return ir.Function("k", (X,), assumptions, body)


def store(value, shape=FOUR, indices=ALONG):
    return ir.Store(X, shape, indices, value, None, False)


def elementwise(op, *operands, dtype=dtypes.float32):
    return ir.Elementwise(dtype, FOUR, op, operands)


def changing_carry():
    current, result = (ir.Variable(dtypes.float32, FIVE, "acc") for _ in range(2))
    carry = ir.Carry(LOAD, current, current, result)
    return ir.Loop(ir.Variable(dtypes.int64, (), "i"), ir.ZERO, ONE, ONE, (), (carry,))


def test_sound_ir_passes_and_the_same_ir_out_of_order_does_not():
    verify(function(LOAD, store(LOAD)))
    with pytest.raises(InvalidIRError, match="out of its scope"):
        verify(function(store(LOAD), LOAD))


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ((ir.Grid((), (), (), (LOAD,)), store(LOAD)), "out of its scope"),
        ((LOAD, LOAD), "defined twice"),
        ((LOAD, store(LOAD, FIVE)), "wrong shape"),
        ((LOAD, store(LOAD, indices=ALONG * 2)), "not the rank"),
        ((store(ONE),), "changes the dtype"),
        ((LOAD, elementwise("add", LOAD, ONE)), "mixes dtypes"),
        ((LOAD, elementwise("add", LOAD)), "wrong operands"),
        ((LOAD, elementwise("lt", LOAD, LOAD)), "wrong dtype"),
        ((LOAD, elementwise("xor", LOAD, LOAD)), "needs integers"),
        ((LOAD, ir.Dot(dtypes.float32, FOUR * 2, LOAD, LOAD)), "axes do not fit"),
        ((LOAD, ir.Reduce(dtypes.float32, FOUR, "sum", LOAD, 0)), "wrong shape"),
        ((ir.Grid((), (), (), (ir.Grid((), (), (), ()),)),), "nested"),
        ((ir.If(ONE, (), (), ()),), "wrong type"),
        ((LOAD, changing_carry()), "acc changes its type"),
    ],
)
def test_broken_ir_is_refused(body, problem):
    with pytest.raises(InvalidIRError, match=problem):
        verify(function(*body))


def test_an_assumption_must_be_known_at_launch():
    with pytest.raises(InvalidIRError, match="not known at launch"):
        verify(function(assumptions=(ir.Variable(dtypes.bool_, (), "flag"),)))

"""Random scalar programs, whose every value is worked out for each turn of their loop."""

import random

import pytest

import kernwright as kw
from kernwright.backends.simt.host.ranges import Ranges
from kernwright.ir import nodes as ir
from kernwright.ir.scalars import fold

OPERATIONS = ("add", "add", "sub", "sub", "mul", "min", "max", "floordiv", "mod", "and", "where")
EXTREMES = (-(2**63), -(2**31) - 1, -5, -1, 0, 3, 8, 2**31, 2**62, 2**63 - 1)


def program(rng):
    bounds = [ir.integer(x) for x in (rng.randint(-9, 9), rng.randint(-30, 30))]
    step = ir.integer(rng.choice([1, 2, 4, 5, -1, -4]))
    counter = ir.Variable(kw.int64, (), "i")
    table = ir.Tensor("x", ir.TensorType(kw.int64, ("unit",)))
    loaded = ir.Load(kw.int64, (), table, (ir.Index(ir.ZERO),), None)
    body = [loaded]
    values = [counter, counter, loaded, bounds[1], *(ir.integer(x) for x in (0, 4, -3, 2**62))]
    for _ in range(25):
        op, operands = rng.choice(OPERATIONS), (rng.choice(values[-8:]), rng.choice(values))
        operands = operands[:: rng.choice([1, -1])]
        if op == "where":
            body.append(ir.Elementwise(kw.bool, (), rng.choice(sorted(ir.COMPARISONS)), operands))
            operands = (body[-1], rng.choice([*operands, *values[-3:]]), rng.choice(values[-3:]))
        body.append(ir.Elementwise(kw.int64, (), op, operands))
        values.append(body[-1])
    return ir.Loop(counter, *bounds, step, tuple(body), ())


@pytest.mark.parametrize("count", [40, pytest.param(600, marks=pytest.mark.slow)])
def test_every_value_lies_in_its_range(count):
    checked = 0
    for seed in range(count):
        loop = program(random.Random(seed))
        ranges = Ranges(ir.Function("f", (), (), (loop,)), {})
        for turn in range(loop.start.value, loop.stop.value, loop.step.value):
            for loaded in EXTREMES:
                known = {loop.variable: turn, loop.body[0]: loaded}
                for node in loop.body[1:]:
                    operands = [
                        x.value if isinstance(x, ir.Constant) else known[x] for x in node.operands
                    ]
                    known[node] = fold(node.op, node.dtype, operands)
                for node, value in known.items():
                    low, high, factor = ranges[node]
                    assert low <= value <= high and not (value % factor if factor else value), seed
                    checked += 1
    assert checked > 100 * count

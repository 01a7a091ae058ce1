import numpy as np
import pytest

import kernwright as kw
from kernwright.ops import registry
from kernwright.ops.definition import Cost
from kernwright.ops.registry import find_op

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


def register(function=lambda x, *, out, **config: None, **options):
    kw.op("test.Op", **{"reference": lambda x: x, **options})(function)
    return find_op("test.Op")


def test_what_is_assumed_of_a_minimal_op():
    op = register(reference=lambda x: np.add(x, 1, out=x))
    (true,) = op.reference(X)
    assert true.dtype == np.float64 and true.tolist() == (X + 1).tolist() and X[0, 0] == 0
    assert (op.inputs, op.default(X), op.cost(X)) == (("x",), {}, Cost(None, 48))
    assert op.outputs(X) == [((2, 3), np.float32)]


def test_the_default_config():
    def launch(x, *, out, a, b=8, **config): ...

    space = kw.Space({"a": [1, 2, 4], "b": [4, 8]}, where=lambda c: c["a"] * c["b"] >= 16)
    assert register(space=space).default(X) == {"a": 2, "b": 8}
    assert register(launch, space={"a": [1, 2], "b": [4, 8]}).default(X) == {"a": 1, "b": 8}
    assert register(space=space, default={"b": 4}).default(X) == {"a": 4, "b": 4}
    assert register(space=space, default=lambda x: {"a": x.size}).default(X) == {"a": 6, "b": 4}


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        (lambda x: (x.shape[:1], x.dtype), [((2,), np.float32)]),
        (lambda x: [((), kw.int32), ([2], "float16")], [((), np.int32), ((2,), np.float16)]),
        (lambda x: (x, x.T), [((2, 3), np.float32), ((3, 2), np.float32)]),
        ([((4,), np.int8)], [((4,), np.int8)]),
    ],
)
def test_forms_of_outputs(outputs, expected):
    assert register(outputs=outputs).outputs(X) == expected


def test_cost_bound_and_summed_axes():
    assert register(cost=lambda x: (x.size, 8)).cost(X) == Cost(6, 8)
    assert register(cost=lambda x: {"flops": 2.0 * x.size}).cost(X) == Cost(12, None)
    assert register(bound=0.5).bound(X) == [0.5]
    assert register(summed_axes=(-1, 0)).summed_axes(X, X.T) == (1, 0)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: kw.op(print), "needs a name"),
        (lambda: kw.op("my.Op"), "needs reference="),
        (lambda: register(lambda x: x), "must take `out`"),
        (lambda: register(space=[1, 2]), "dict of lists"),
        (lambda: register(outputs=lambda x: x.shape).outputs(X), "outputs= must give"),
        (lambda: register(cost=lambda x: "many").cost(X), "cost= must give"),
        (lambda: register(lambda x, *, out: 0, space={"A": [1]}).outputs(X), "'A'"),
        (lambda: find_op("ai.onnx.Matmul"), "did you mean 'ai.onnx.MatMul'"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(kw.Error, match=message):
        mistake()


def test_a_users_op_may_stand_in_for_ours():
    @kw.op("com.microsoft.Gelu", reference=lambda x: x)
    def mine(x, *, out):
        out[...] = 7

    assert (kw.ops.run("com.microsoft.Gelu", [X])[0] == 7).all()
    assert kw.ops.gelu(X)[0, 0] == 0

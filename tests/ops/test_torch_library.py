import numpy as np
import pytest

import kernwright as kw


@pytest.fixture
def torch(require):
    torch = require("torch")
    torch.compiler.reset()
    return torch


@kw.func
def double(v):
    return 2 * v


@kw.kernel
def affine(
    x: kw.Tensor,
    bias: kw.Tensor | None,
    out: kw.Tensor,
    scale: float,
    shift: int = 0,
    BLOCK: kw.Const[int] = 64,
    THEN: kw.Const[object] = None,
):
    for i in kw.grid(out.shape[0], BLOCK):
        v = x[i] * scale + shift
        if bias is not None:
            v += bias[i]
        out[i] = v if THEN is None else THEN(v)


@kw.func
def put(tensor, value):
    tensor[:] = value


@kw.kernel
def fill_both(first: tuple[kw.Tensor, ...], second: kw.Tensor):
    first[0][:] = 1
    put(second, 2)


@kw.op(
    "test.Shifted",
    reference=lambda x, bias=None, scale=1.0, then="": x * scale,
    space={"BLOCK": [64, 16]},
    outputs=lambda x, *_, **__: ((x.size,), x.dtype),
)
def affine_op(x, bias=None, *, out, scale=1.0, then="", BLOCK):
    affine(x, bias, out, scale, BLOCK=BLOCK, THEN=double if then == "double" else None)


@kw.op("test.Pair", reference=lambda *xs, picks: xs, outputs=lambda *xs, picks: [xs[0], xs[0].T])
def pair(*xs, out, picks: tuple[int, int]):
    for result, pick in zip(out, picks, strict=True):
        affine(xs[pick], None, result, 1.0)


BACKENDS = ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_kernel_and_an_op_compile_into_one_graph_for_every_length(torch, backend):
    kernel = kw.torch_op("test::affine", affine, THEN=double)
    op = kw.torch_op("test::affine_op", affine_op)
    assert kernel is torch.ops.test.affine.default

    def function(x):
        out = torch.empty_like(x)
        kernel(x.sin(), None, out, 3.0, x.shape[0])
        return op(out + 1, x, scale=0.5).cos()

    compiled = torch.compile(function, fullgraph=True, backend=backend, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for length in (7, 20, 33):
            x = torch.linspace(-1, 1, length)
            expected = ((2 * (x.sin() * 3 + length) + 1) * 0.5 + x).cos()
            torch.testing.assert_close(compiled(x), expected, atol=1e-4, rtol=0)


def test_torchs_own_check_passes(torch):
    x = torch.arange(10.0)[::2]
    check = torch.library.opcheck
    check(kw.torch_op("test::affine", affine), (x, x, torch.zeros(5), 2.0), {"BLOCK": 16})
    check(
        kw.torch_op("test::affine_op", affine_op), (x.bfloat16(),), {"then": "double", "BLOCK": 16}
    )
    check(kw.torch_op("test::pair", pair, num_outputs=2), ([x, -x], [1, 0]))


def test_several_inputs_and_outputs(torch):
    x = torch.arange(3.0)
    results = kw.torch_op("test::pair", pair, num_outputs=2)([x, x + 1], picks=(1, 0))
    assert [result.tolist() for result in results] == [[1, 2, 3], [0, 1, 2]]
    with pytest.raises(kw.Error, match="pass num_outputs=2"):
        kw.torch_op("test::pair", pair)([x, x], [0, 1])


def test_a_store_that_the_schema_lacks_is_refused(torch):
    first, second = torch.zeros(2), torch.zeros(2)
    with pytest.raises(kw.Error, match=r"second is read-only.*mutates_args of test::fill"):
        kw.torch_op("test::fill", fill_both)([first], second)
    assert not first.any() and not second.any()
    kw.torch_op("test::fill", fill_both, mutates_args=["first", "second"])([first], second)
    assert (first.tolist(), second.tolist(), second._version) == ([1, 1], [2, 2], 1)


def test_a_gradient_is_never_dropped_and_can_be_registered(torch):
    kernel, op = (
        kw.torch_op("test::affine", affine),
        kw.torch_op("test::tripled", affine_op, scale=3),
    )
    x = torch.ones(3, requires_grad=True)
    for call in (lambda: op(x), lambda: kernel(x, None, torch.empty(3), 1.0)):
        for way in (call, torch.compile(call, backend="aot_eager", fullgraph=True)):
            with pytest.raises(Exception, match="x requires a gradient"):
                way()
    torch.library.register_autograd(op, lambda context, gradient: (3 * gradient,))
    op(x).sum().backward()
    assert x.grad.tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    ("args", "keywords", "message"),
    [
        (("affine", affine), {}, "needs a name"),
        (("test::bad", np.add), {}, "not ufunc"),
        (("test::bad", affine), {"mutates_args": ["scale"]}, "among x, bias, out"),
        (("test::bad", affine_op), {"mutates_args": ["x"]}, "mutates nothing"),
        (("aten::add", affine), {}, "named aten::add already"),
    ],
)
def test_mistakes(torch, args, keywords, message):
    with pytest.raises(kw.Error, match=message):
        kw.torch_op(*args, **keywords)


@pytest.mark.filterwarnings("ignore:Dynamo")
def test_direct_calls_break_the_graph_and_are_not_traced(torch):
    graphs = []

    def function(x):
        out = torch.empty_like(x)
        affine(x.sin(), None, out, 2.0)
        return affine_op(kw.ops.gelu(out), scale=3.0).cos()

    compiled = torch.compile(function, backend=lambda graph, _: graphs.append(graph) or graph)
    for length in (5, 9):
        x = torch.linspace(-1, 1, length)
        torch.testing.assert_close(compiled(x), (3 * torch.nn.functional.gelu(2 * x.sin())).cos())
    called = (node.target for x in graphs for node in x.graph.nodes if node.op.startswith("call"))
    assert set(called) == {torch.empty_like, "sin", "cos"}

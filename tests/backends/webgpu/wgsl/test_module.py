"""Whole modules: names, uniforms, control flow, and what Tint makes of them."""

import re
import struct

import numpy as np
import pytest

import kernwright as kw
from kernwright import dtypes
from kernwright.backends.simt import nodes
from kernwright.backends.simt.interface import Field
from kernwright.backends.simt.target import Target
from kernwright.backends.webgpu.wgsl import print_shader
from kernwright.backends.webgpu.wgsl.helpers import library
from kernwright.backends.webgpu.wgsl.names import Names

from .shaders import (
    PORTABLE,
    POSITION,
    THREAD,
    THREADS,
    apply,
    evaluate,
    load,
    number,
    run,
    shader,
    tensor,
)

pytestmark = pytest.mark.webgpu


def test_a_shader_that_tint_refuses_fails_the_test_that_prints_it(require):
    require("pydawn")
    divergent = nodes.If(apply("lt", THREAD, number(3), dtype=kw.bool), (nodes.Barrier(),))
    with pytest.raises(pytest.fail.Exception, match="uniform control flow"):
        print_shader(shader([], [divergent]), PORTABLE)


def test_only_the_helpers_in_use_are_printed():
    value = nodes.Let(kw.float32, "y", apply("exp", apply("cast", THREAD, dtype=kw.float32)))
    source = print_shader(shader([], [nodes.Comment("log_f32(x)"), value]), PORTABLE)
    assert "fn exp_f32(" in source
    assert "fn log_f32(" not in source


def test_any_text_is_safe_as_a_name_or_a_comment():
    hints = ["let", "target", "max", "select", "i32", "main", "uniforms", "floordiv_i32", "thread"]
    hints += ["", "_", "__x", "9", "größe", "变量", "a b;}", "x", "x", "x_1", "x" * 5000, "slot"]
    hints += ["mat2x2", "texture_2d", "handle", "ComputeShader", "vec2u", "u32"]
    text = "a\n}\r}\v}\f}\x85}\u2028}\u2029}\0 */ /* \\"
    out, field = tensor("given", kw.int8, True), Field("struct", "int32", "value")
    body = [nodes.Comment(text), nodes.Let(kw.int32, "fn", nodes.Uniform(kw.int32, field))]
    for hint in hints:
        body.append(nodes.Let(kw.int32, hint, apply("add", body[-1], number(1))))
    total = apply("max", apply("floordiv", body[-1], number(3)), THREAD)
    body.append(nodes.Store(out, THREAD, (apply("cast", total, dtype=kw.int8),)))
    program = shader([out], body, (field,), name=text)
    (result,) = run(program, [np.zeros(THREADS, kw.int8)], 1, uniforms=struct.pack("i12x", 9))
    np.testing.assert_array_equal(result, np.maximum((9 + len(hints)) // 3, np.arange(THREADS)))


def test_no_name_hides_a_function_that_the_library_calls():
    code = re.sub("//.*", "", "\n".join(library().values()))
    called = set(re.findall(r"(\w+)(?:<\w+>)?\(", code))
    assert {"countLeadingZeros", "bitcast", "is_nan"} < called
    assert [name for name in called if Names().fresh(name) == name] == []


def test_nested_operators_keep_their_meaning():
    def build(a, b):
        less, greater = (apply(op, a, b, dtype=kw.bool) for op in ("lt", "gt"))
        logic = apply("or", apply("and", less, greater), apply("where", less, greater, less))
        return [
            apply("sub", a, apply("sub", b, apply("neg", apply("neg", a)))),
            apply("shl", apply("mul", a, b), number(2)),
            apply("or", apply("and", a, b), apply("add", a, number(-1))),
            apply("mul", a, apply("quotient", b, number(3))),
            apply("where", logic, a, apply("shr", b, number(1))),
        ]

    a, b = np.arange(40, dtype=kw.int32), np.arange(40, dtype=kw.int32)[::-1]
    expected = [a - (b - a), (a * b) << 2, (a & b) | (a - 1), a * (b // 3), b >> 1]
    np.testing.assert_array_equal(evaluate(build, a, b), expected)


def test_uniforms_lie_as_the_interface_says_and_idle_bindings_stay():
    kinds = ["bool", "int64", "float32", "uint32", "int32"]
    fields = tuple(Field(kind, kind, "value") for kind in kinds)
    idle, out = tensor("idle", kw.float32), tensor("out", kw.int64, True)
    given = [apply("cast", nodes.Uniform(np.dtype(x.dtype), x), dtype=kw.int64) for x in fields]
    body = [nodes.Store(out, number(i), (value,)) for i, value in enumerate(given)]
    expected = [1, -(2**40), 7, 2**32 - 1, -5]
    arrays, uniforms = [np.zeros(4, kw.float32), np.zeros(5, kw.int64)], "<I4xqfIi4x"
    results = run(
        shader([idle, out], body, fields), arrays, 1, PORTABLE, struct.pack(uniforms, *expected)
    )
    assert results[1].tolist() == expected


@pytest.mark.parametrize(("dtype", "start"), [(kw.int32, -4), (kw.int64, 2**32 - 4)], ids=str)
def test_loops_branches_and_workgroups_in_two_dimensions(dtype, start):
    out = tensor("out", dtype, True)
    total, i = nodes.Variable(dtype, "total"), nodes.Variable(dtype, "i")
    stop = apply("add", number(start, dtype), apply("cast", POSITION, dtype=dtype))
    odd = apply("cast", apply("and", i, number(1, dtype)), dtype=kw.bool)
    arms = [(nodes.Assign(total, apply(op, total, i)),) for op in ("add", "xor")]
    body = [
        nodes.Declare(total, number(0, dtype)),
        nodes.Loop(i, number(start, dtype), stop, number(3, dtype), (nodes.If(odd, *arms),)),
        nodes.Store(out, POSITION, (total,)),
    ]
    (result,) = run(shader([out], body), [np.zeros(6 * THREADS, dtype)], (3, 2))
    for position, got in enumerate(result.tolist()):
        expected = 0
        for step in range(start, start + position, 3):
            expected = expected + step if step & 1 else expected ^ step
        assert got == expected


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_shuffles(dtype):
    source, out = tensor("x", dtype), tensor("out", dtype, True)
    value = load(source)
    store = nodes.Store(out, POSITION, (apply("shuffle_xor", value, number(3), dtype=dtype),))
    x = (np.arange(THREADS) % 7).astype(dtype)
    _, result = run(shader([source, out], [value, store]), [x, x], 1, Target(subgroup=4))
    assert result.tobytes() == x[np.arange(THREADS) ^ 3].tobytes()

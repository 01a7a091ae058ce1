import math

import pytest

from kernwright.bench.results import CaseResult, Metrics, Work
from kernwright.bench.summary import summarize_cases, with_cliff_warnings


def timed(name, columns=1024, gflops=100.0, dtype="float32", op="MatMul", **fields):
    shapes = ((512, 1536), (1536, columns))
    work = Work(dtype, shapes, ((512, columns),), {}, flops=None, bytes=None)
    return CaseResult(
        name=name, op=op, file="f", status="ok", work=work, metrics=Metrics(gflops), **fields
    )


def test_a_cliff_is_marked_on_the_slow_case_alone():
    aligned, odd = with_cliff_warnings([timed("aligned"), timed("odd", 1000, gflops=80.0)])
    assert aligned.warnings == ()
    assert odd.warnings == ("cliff: 25% slower per FLOP than aligned",)


@pytest.mark.parametrize(
    "other",
    [
        timed("a little slower", 1000, gflops=85.0),
        timed("another shape", 512, gflops=10.0),
        timed("another dtype", 1000, gflops=10.0, dtype="float16"),
        timed("another op", 1000, gflops=10.0, op="Other"),
        timed("no time", 1000, gflops=None),
    ],
    ids=lambda case: case.name,
)
def test_other_differences_are_no_cliffs(other):
    assert not any(case.warnings for case in with_cliff_warnings([timed("aligned"), other]))


def test_means_are_geometric_and_native_arithmetic_is_kept_apart():
    summary = summarize_cases(
        [
            timed("a", speedup=2.0),
            timed("b", speedup=8.0),
            timed("c", speedup=0.25, dtype="bfloat16", peer_arithmetic="amx_bf16"),
            CaseResult(name="d", op="MatMul", file="f", status="wrong"),
        ]
    )
    assert summary.counts == {"ok": 3, "wrong": 1, "error": 0, "skipped": 0}
    assert summary.speedup_geomean == pytest.approx(math.cbrt(4))
    assert summary.speedup_geomean_without_peer_arithmetic == pytest.approx(4)
    assert [(group.dtype, group.cases) for group in summary.groups] == [
        ("float32", 2),
        ("bfloat16", 1),
    ]
    assert (summary.worst.name, summary.worst.speedup) == ("c", 0.25)


def test_without_peers_the_means_are_unknown():
    summary = summarize_cases([timed("a")])
    assert summary.speedup_geomean is None
    assert summary.worst is None


def test_families_have_their_own_means():
    cases = [timed("a", speedup=2.0, family="norm"), timed("b", speedup=0.5, family="norm")]
    norms, others = summarize_cases([*cases, timed("c", speedup=3.0)]).families
    assert (norms.family, norms.cases, norms.lowest_speedup) == ("norm", 2, 0.5)
    assert norms.speedup_geomean == pytest.approx(1)
    assert (others.family, others.cases) == ("other", 1)


def test_an_ops_mean_spans_its_dtypes():
    cases = [timed("a", speedup=8.0), timed("b", speedup=0.5, dtype="float16")]
    products, gelu = summarize_cases([*cases, timed("c", speedup=3.0, op="Gelu")]).ops
    assert (products.op, products.cases, products.lowest_speedup) == ("MatMul", 2, 0.5)
    assert (products.speedup_geomean, gelu.speedup_geomean) == pytest.approx((2, 3))

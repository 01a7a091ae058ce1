from collections import Counter

from kernwright.manifests.reading import read_manifests
from kernwright.manifests.selection import select_cases
from kernwright.manifests.suite import builtin_suite


def names(**filters):
    return [case.name for case in select_cases(builtin_suite(), **filters)]


def test_it_has_the_shapes_of_the_real_manifests(shared):
    def shapes(manifests):
        cases = select_cases(manifests, presets=["all"])
        return Counter((case.op, *((x.shape, x.dtype) for x in case.inputs)) for case in cases)

    real = read_manifests((shared / "data" / "manifests").glob("*.bench.json"))
    assert shapes(builtin_suite()) == shapes(real)
    assert len(select_cases(real)) == 52  # A file's own stress cases need no asking for.


def test_heavy_cases_run_only_when_asked_for():
    usual, stress = names(), names(presets=["stress"])
    assert len({*usual, *stress}) == len(usual) + len(stress) == 52
    assert max(x.nbytes for case in select_cases(builtin_suite()) for x in case.inputs) < 2**27
    assert {name.split("-f")[0] for name in stress} <= {name.split("-f")[0] for name in usual}
    assert len(names(patterns=["*131072*"])) == 2


def test_filters_combine():
    assert names(op="gelu", primary=True) == ["gelu-f32-1048576"]
    assert names(op="com.microsoft.Gelu", presets=["model"]) == ["gelu-f32-2304000"]
    assert len(names(patterns=["*x1000", "*1536x1024"], presets=["smoke"])) == 4
    assert not names(op="elu")

import pytest

from kernwright.backends.webgpu.raw.usage import may_write


@pytest.mark.parametrize(
    "code",
    [
        "x = 1;",
        "x[y[i]] . a[2].x\n = 1;",
        "x[i] >>= 1u;",
        "x[i]++;",
        "(x[i]) *= 2;",
        "(*(&x))[i] = 1;",
        "let p = &x[i];",
        "atomicAdd( & (x[i]), 1);",
        "for (;; x[0] -= 1) {}",
        "{ let x = 1; } x[0] = 2;",
    ],
)
def test_stores_and_addresses_count_as_writes(code):
    assert may_write(f"() {{ {code} }}", "x")


@pytest.mark.parametrize(
    "code",
    [
        "y[x[i]] = x[i];",
        "if (x[i] == 1 || x[i] <= 2 || x[i] != 3 || x[i] >= 4) { y = 1; }",
        "y = a & x[i]; y = (a) & x[i]; b = b && x[i] > 0;",
        "y = arrayLength(&x) + atomicLoad(&x[0]);",
        "at.x = 1; xs[0] = 1; let x = 2;",
    ],
)
def test_reads_do_not(code):
    assert not may_write(f"() {{ {code} }}", "x")

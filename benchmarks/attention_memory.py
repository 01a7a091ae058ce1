"""The memory that causal attention takes beyond its inputs and output, each in a fresh process.

"Allocated" is the peak of what the call asks for, the threads' scratch memory included.
"Resident" is the growth of the process's peak, which only Linux lets it start afresh.
"""

import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np

import kernwright as kw

TOKENS = (2_000, 20_000)
HEAD_SIZE = 64
WARM_UP_TOKENS = 64


def peak_resident() -> int:
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(tokens: int) -> None:
    q, k, v, out = np.random.default_rng(0).standard_normal((4, 1, 1, tokens, HEAD_SIZE), "f")

    def attend(length: int) -> None:
        *inputs, result = (x[:, :, :length] for x in (q, k, v, out))
        kw.ops.scaled_dot_product_attention(*inputs, is_causal=True, out=result)

    attend(WARM_UP_TOKENS)  # The compiler's own memory is not the op's.
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_resident()
    tracemalloc.start()
    attend(tokens)
    allocated, resident = tracemalloc.get_traced_memory()[1], peak_resident() - before
    columns = (allocated, resident, 4 * q.nbytes, 4 * tokens**2)
    print(f"| {tokens:,} | {' | '.join(f'{size / 1e6:,.2f}' for size in columns)} |")


def main() -> None:
    print("| Tokens | Allocated, MB | Resident, MB | Inputs and output, MB | Score matrix, MB |")
    print("|---|---|---|---|---|", flush=True)
    for tokens in TOKENS:
        subprocess.run([sys.executable, __file__, str(tokens)], check=True)


if __name__ == "__main__":
    measure(int(sys.argv[1])) if sys.argv[1:] else main()

"""MatMul's default configs on seeded odd, prime and transposed shapes, beside the fastest peer.

Manifests cannot describe strides, so this drives the parts of `kernwright bench` itself.
"""

import math
import random
import statistics
import sys

import numpy as np

from kernwright.bench.peers.roster import Roster
from kernwright.bench.peers.trial import try_peers
from kernwright.bench.race import race
from kernwright.ops.call import Call
from kernwright.ops.judges import judge_config, judge_for
from kernwright.ops.library.matmul.matmul import MATMUL
from kernwright.runtime.devices import get_device

SIZES = [1, 3, 7, 13, 31, 50, 67, 127, 199, 333, 509, 768, 1021, 1531, 2053, 4099]


def problems(seed: int):
    choose = random.Random(seed).choice
    while True:
        batch, (m, k, n) = choose([(), (), (), (5,)]), (choose(SIZES) for _ in range(3))
        if 1e5 < math.prod((*batch, m, k, n)) < 3e9:
            yield batch, m, k, n, choose(["NN", "NN", "NT", "TN", "TT"])


def matrix(batch, rows, columns, layout):
    shape = (*batch, columns, rows) if layout == "T" else (*batch, rows, columns)
    values = np.random.default_rng(rows).standard_normal(shape, np.float32)
    return values.mT if layout == "T" else values


def main(seed: int, cases: int = 48) -> None:
    device, speedups = get_device(), []
    roster = Roster(device.threads)
    libraries = roster.libraries_for(MATMUL)
    for _, (batch, m, k, n, layout) in zip(range(cases), problems(seed), strict=False):
        inputs = matrix(batch, m, k, layout[0]), matrix(batch, k, n, layout[1])
        call = Call(MATMUL, inputs, (np.empty((*batch, m, n), np.float32),), {}, device)
        config, judge = call.default_config(), judge_for(call)
        if mismatch := judge_config(call, config, judge):
            sys.exit(f"wrong result for {batch} {m} x {k} x {n} {layout}: {mismatch}")
        times = race(call.bind(config), try_peers(libraries, call, judge).entrants)
        peer = min(times.peers, key=lambda name: times.peers[name].seconds)
        speedups.append(times.peers[peer].seconds / times.ours.median)
        shape = " x ".join(map(str, (*batch, m, k, n)))
        print(f"{shape:24}{layout} {times.ours.median * 1e6:9.1f} us {speedups[-1]:5.2f}x {peer}")
    roster.close()
    print(f"geometric mean {statistics.geometric_mean(speedups):.2f}x, worst {min(speedups):.2f}x")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)

"""A hand-written WGSL shader as an op, which is then verified, tuned and benchmarked like ours.

pip install .
python examples/raw_shader.py
kernwright bench examples/raw_shader.bench.json --load examples/raw_shader.py --device webgpu
"""

from pathlib import Path

import numpy as np

import kernwright as kw

shader = kw.raw_kernel(Path(__file__).with_suffix(".wgsl"))


def reference(x):
    return x * np.tanh(np.logaddexp(0, x))


space = kw.Space({"WORKGROUP_SIZE": [64, 32, 128, 256], "PER_THREAD": [4, 1, 16]})


@kw.op("example.Mish", reference=reference, space=space, bound=1e-5)
def mish(x, *, out, WORKGROUP_SIZE, PER_THREAD):
    grid = -(-x.size // (WORKGROUP_SIZE * PER_THREAD))
    shader(x, out, x.size, grid=grid, WORKGROUP_SIZE=WORKGROUP_SIZE, PER_THREAD=PER_THREAD)


if __name__ == "__main__":
    x = np.random.default_rng(0).standard_normal((300, 1001), np.float32)
    np.testing.assert_allclose(mish(x, device="webgpu"), reference(x), atol=1e-5)
    print("The results match")

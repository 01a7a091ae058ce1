"""A first kernel: scale each row of a matrix to length 1.

Install with `pip install .`, then run `python examples/first_kernel.py`.
"""

import numpy as np

import kernwright as kw


@kw.kernel
def normalize(x: kw.Tensor, out: kw.Tensor, epsilon: float) -> None:
    for rows in kw.grid(x.shape[0], 8):  # Blocks of 8 rows, in parallel. The last may be short.
        v = x[rows, :].astype(kw.float32)
        out[rows, :] = v * kw.rsqrt(kw.sum(v * v, axis=1, keepdims=True) + epsilon)


x = np.random.default_rng(0).standard_normal((1001, 384), np.float32)
out = np.empty_like(x)
normalize(x, out, 1e-12)  # The first call compiles it for this processor.
np.testing.assert_allclose(out, x / np.linalg.norm(x, axis=1, keepdims=True), rtol=1e-5)

# The same source takes other dtypes and any strides.
columns = np.empty(x.shape, np.float16)
normalize(x.T, columns.T, 1e-12)
np.testing.assert_allclose(columns, x / np.linalg.norm(x, axis=0), atol=1e-4)

# The interpreter runs it as plain Python, so print() and pdb work inside it.
normalize(x[:20], out[:20], 1e-12, device="interpreter")

print(normalize.source(x, out, 1e-12))  # target="asm" shows the machine code.
print("The results match NumPy's.")

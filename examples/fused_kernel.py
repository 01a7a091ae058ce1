"""A fused kernel: the Snake activation of audio models, x + sin(alpha * x) ** 2 / alpha.

NumPy and torch make five passes over memory for it, and the kernel makes one.

    pip install .
    python examples/fused_kernel.py
    kernwright bench examples/fused_kernel.bench.json --load examples/fused_kernel.py
"""

import importlib.util
import timeit

import numpy as np

import kernwright as kw


@kw.kernel
def snake_kernel(x: kw.Tensor, alpha: kw.Tensor, out: kw.Tensor, block: int) -> None:
    for channel, time in kw.grid(x.shape, (None, block)):
        v, a = x[channel, time], alpha[channel, 0]
        out[channel, time] = v + kw.sin(a * v) ** 2 * (1 / a)


def unfused(x, alpha, library=np):
    return x + library.sin(alpha * x) ** 2 / alpha


# As an op it allocates its result, is checked against the reference, and can be tuned.
@kw.op("example.Snake", reference=unfused, space={"BLOCK": [4096, 1024, 16384]}, bound=1e-5)
def snake(x, alpha, *, out, BLOCK):
    snake_kernel(x, alpha, out, BLOCK)


def main():
    random = np.random.default_rng(0)
    x = random.standard_normal((96, 44100), np.float32)
    alpha = random.uniform(0.5, 2, (96, 1)).astype(np.float32)
    np.testing.assert_allclose(snake(x, alpha), unfused(x, alpha), atol=1e-5)

    calls = {"kernwright": lambda: snake(x, alpha), "NumPy": lambda: unfused(x, alpha)}
    if importlib.util.find_spec("torch"):
        import torch

        tensors = torch.from_numpy(x), torch.from_numpy(alpha)
        torch.testing.assert_close(snake(*tensors), unfused(*tensors, torch))  # It takes them too.
        calls["torch"] = lambda: unfused(*tensors, torch)
    seconds = {name: min(timeit.repeat(call, number=1, repeat=20)) for name, call in calls.items()}
    for name, taken in seconds.items():
        print(f"{name:10} {taken * 1e3:6.2f} ms  {taken / seconds['kernwright']:4.1f}x")


if __name__ == "__main__":
    main()

"""What the generator of random kernels knows about a value, and the operations that make one.

Devices may round differently. So each value carries a bound on how far two devices can disagree
about it, and only values on which they agree exactly reach a comparison, a cast or an index.
"""

from dataclasses import dataclass, replace

import numpy as np

import kernwright as kw

from .harness import FLOATS, INTEGERS

ROUNDING = 2.0**-22
"""Of one operation on two devices, relative to the result."""


@dataclass(frozen=True)
class Value:
    """`axes` has a letter for each axis, and "1" for one of length 1.

    No element is larger than `bound`. If `error` is 0, each is a multiple of 2**-fraction.
    """

    text: str
    dtype: np.dtype
    axes: str
    bound: float
    fraction: int = 0
    error: float = 0.0

    @property
    def is_float(self):
        return self.dtype in FLOATS


class Unsuitable(Exception):
    """The operation does not fit the operands that were drawn."""


def require(condition):
    if not condition:
        raise Unsuitable


def promoted(*dtypes):
    if any(dtype in FLOATS for dtype in dtypes):
        return kw.float32
    result = np.result_type(*dtypes)
    return kw.int32 if result == np.int16 else result


def summed(dtype):
    return kw.float32 if dtype in FLOATS else dtype if dtype in (kw.uint32, kw.int64) else kw.int32


def joined(*values):
    rank = max(len(value.axes) for value in values)
    columns = zip(*(value.axes.rjust(rank, "1") for value in values), strict=True)
    letters = [set(column) - {"1"} for column in columns]
    require(all(len(column) <= 1 for column in letters))
    return "".join(min(column, default="1") for column in letters)


def whole_range(dtype):
    return 1 if dtype == kw.bool else 2.0 ** (8 * dtype.itemsize)


def computed(text, dtype, axes, bound, fraction, error, roundings=1):
    """The result of arithmetic, which is exact if it fits float32's 24 bits, and may wrap."""
    if dtype not in FLOATS:
        fits = dtype.kind == "i" and bound <= np.iinfo(dtype).max
        return Value(text, dtype, axes, bound if fits else whole_range(dtype))
    if error or bound * 2**fraction >= 2**24:
        error += bound * ROUNDING * roundings
    return Value(text, dtype, axes, bound, fraction, error)


def arithmetic(symbol, a, b):
    dtype, text = promoted(a.dtype, b.dtype), f"({a.text} {symbol} {b.text})"
    require(dtype != kw.bool or symbol != "-")
    if symbol == "*":
        error = a.error * b.bound + b.error * a.bound
        return computed(
            text, dtype, joined(a, b), a.bound * b.bound, a.fraction + b.fraction, error
        )
    fraction = max(a.fraction, b.fraction)
    return computed(text, dtype, joined(a, b), a.bound + b.bound, fraction, a.error + b.error)


def selection(text, a, b, *conditions):
    """An operation whose every element comes from `a` or `b`."""
    dtype, axes = promoted(a.dtype, b.dtype), joined(a, b, *conditions)
    bound, fraction = max(a.bound, b.bound), max(a.fraction, b.fraction)
    return Value(text, dtype, axes, bound, fraction, max(a.error, b.error))


def comparison(symbol, a, b):
    require(not a.error and not b.error)
    return Value(f"({a.text} {symbol} {b.text})", kw.bool, joined(a, b), 1)


def integer_operation(symbol, a, b):
    dtype = promoted(a.dtype, b.dtype)
    require(dtype in INTEGERS or (dtype == kw.bool and symbol in "&|^"))
    bound = 2 * max(a.bound, b.bound) if symbol != "<<" else np.inf
    return computed(f"({a.text} {symbol} {b.text})", dtype, joined(a, b), bound, 0, 0)


def cast(a, dtype):
    text = f"{a.text}.astype(kw.{dtype})"
    if dtype in FLOATS:
        require(dtype == kw.float32 or (not a.error and a.bound < 6e4))
        return replace(a, text=text, dtype=dtype, bound=a.bound * 1.01)
    require(not a.error)
    return computed(text, dtype, a.axes, a.bound, 0, 0)


def rounded(name, a):
    require(not a.error and a.dtype != kw.bool)
    return Value(f"kw.{name}({a.text})", promoted(a.dtype), a.axes, a.bound + 1)


# Each is defined everywhere, has a slope of at most 1, and is at most 1 or its argument plus 1.
SMOOTH = {
    "kw.tanh({})": True,
    "kw.erf({} * 0.5)": True,
    "kw.sin({})": True,
    "kw.cos({})": True,
    "kw.exp(-kw.abs({}))": True,
    "kw.rsqrt(kw.abs({}) + 1)": True,
    "(1 / (kw.abs({}) + 1))": True,
    "kw.sqrt(kw.abs({}) + 1)": False,
    "kw.log(kw.abs({}) + 1)": False,
    "({} / 3)": False,
}


def smooth(template, a):
    require(a.is_float and a.bound < 1000)
    bound = 1 if SMOOTH[template] else a.bound + 1
    return Value(
        template.format(a.text), kw.float32, a.axes, bound, 0, a.error + 8 * ROUNDING * bound
    )


def total(text, term, axes, count):
    """A sum of `count` terms like `term`."""
    count = max(count, 1)
    bound, error = term.bound * count, term.error * count
    return computed(text, summed(term.dtype), axes, bound, term.fraction, error, count)

"""Short ways to write the suite's cases."""

from typing import Any

from kernwright import dtypes
from kernwright.dtypes import DType
from kernwright.manifests.records import Case, Normal, RandomIntegers, Tensor

FILE = "built-in suite"

_SHORT_WORDS = {"float": "f", "bfloat": "bf", "int": "i", "uint": "u"}


def case(name: str, op: str, preset: str, /, *inputs: Tensor, **attributes: Any) -> Case:
    """A star after the preset marks a primary case. Inputs are matched to the op's by name."""
    return Case(
        file=FILE,
        name=name,
        op=op,
        inputs=inputs,
        attributes=attributes,
        preset=preset.rstrip("*"),
        primary=preset.endswith("*"),
    )


def normal(
    name: str, shape: tuple[int, ...], dtype: DType, scale: float = 1.0, offset: float = 0.0
) -> Tensor:
    return Tensor(name, shape, dtype, Normal(_seed(name), scale, offset))


def integers(name: str, shape: tuple[int, ...], dtype: DType, low: int, high: int) -> Tensor:
    """From `low` to `high`, both included."""
    return Tensor(name, shape, dtype, RandomIntegers(_seed(name), low, high))


def sizes(dtype: DType, *shapes: tuple[int, ...]) -> str:
    """The end of a case's name, such as "f32-64x128-128"."""
    name = dtypes.NAMES[dtype]
    word = name.rstrip("0123456789")
    short = _SHORT_WORDS.get(word, word) + name[len(word) :]
    return "-".join((short, *("x".join(map(str, shape)) or "scalar" for shape in shapes)))


def _seed(name: str) -> int:
    return int.from_bytes(name.encode()) % 65521

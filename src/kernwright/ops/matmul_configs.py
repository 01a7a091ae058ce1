"""MatMul's default config and tuning space."""

from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.tuner.space import Config, Space

VARIANTS = ("large", "medium", "small", "skinny", "matrix-vector")


def parse_registers(text: object) -> tuple[int, int]:
    rows, _, columns = str(text).partition("x")
    if not (rows.isdecimal() and columns.isdecimal() and len(rows + columns) < 9):
        raise ArgumentError(f"REGISTERS must be rows x columns, such as '6x16', not {text!r}")
    return int(rows), int(columns)


def default(a: HostArray, b: HostArray) -> Config:
    variant = "matrix-vector" if b.ndim == 1 else "large"
    return {
        "VARIANT": variant,
        "BM": 256,
        "BN": 256,
        "SPLIT_K": 1,
        "REGISTERS": "6x16",
        "DEPTH": 256,
        "STAGE_A": True,
        "PREFETCH": 256,
    }


def space(a: HostArray, b: HostArray) -> Space:
    return Space({name: [value] for name, value in default(a, b).items()} | {"BM": [128, 256]})

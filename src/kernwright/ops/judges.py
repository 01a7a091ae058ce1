"""Judging a call's outputs again and again, in memory that does not outgrow its tensors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kernwright import dtypes
from kernwright.dtypes import DType
from kernwright.ops import checking
from kernwright.ops.call import Call
from kernwright.ops.definition import Op
from kernwright.ops.slabs import digest, slabs_of
from kernwright.tuner.space import Config

# Up to this many elements, references and ranges take at most 300 MB and are worth keeping.
MOST_KEPT = 3 << 22
# In each float dtype, a NaN that no arithmetic makes.
_UNWRITTEN = {dtypes.float32: 0x7FD5AD5A, dtypes.float16: 0x7F5A, dtypes.bfloat16: 0x7FDA}


class Judge(Protocol):
    """Knows what the outputs of one call must hold."""

    def poison(self) -> None: ...

    def mismatch(self) -> str | None: ...

    def max_error(self) -> float | None: ...


def judge_for(call: Call) -> Judge:
    """By the op's own reference and bound."""
    if goes_by_slabs(call.op, [(out.size, out.dtype) for out in call.outputs]):
        return SlabJudge(call)
    return WholeJudge(call, checking.expect_outputs(call))


def goes_by_slabs(op: Op, outputs: Sequence[tuple[int, DType]]) -> bool:
    """`outputs` holds the size and dtype of each."""
    (size, dtype), *others = outputs
    return op.slab is not None and not others and size > MOST_KEPT and dtypes.is_float(dtype)


def judge_config(call: Call, config: Config, judge: Judge) -> str | None:
    """Launch into poisoned outputs, and say what is wrong with them."""
    judge.poison()
    call.launch(config)
    return judge.mismatch()


@dataclass(frozen=True, slots=True)
class WholeJudge:
    """Keeps the reference and the range of every element."""

    call: Call
    expectations: Sequence[checking.Expectation]

    def poison(self) -> None:
        checking.poison(self.call.outputs, self.expectations)

    def mismatch(self) -> str | None:
        return checking.find_mismatch(self.call.outputs, self.expectations)

    def max_error(self) -> float | None:
        return checking.max_error(self.call.outputs, self.expectations)


class SlabJudge:
    """Keeps only its verdicts. Most configs give the same bits, so few need the reference again."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._inputs = digest(*call.inputs)
        self._verdicts: dict[tuple[int, bytes], tuple[str | None, float | None]] = {}

    def poison(self) -> None:
        (out,) = self._call.outputs
        out.view(f"u{out.itemsize}").fill(_UNWRITTEN[out.dtype])

    def mismatch(self) -> str | None:
        return next((mismatch for mismatch, _ in self._judge() if mismatch), None)

    def max_error(self) -> float | None:
        errors = [error for _, error in self._judge()]
        return None if None in errors else max(filter(None, errors), default=0.0)

    def _judge(self) -> Iterator[tuple[str | None, float | None]]:
        inputs_checked = False
        for number, (index, slab) in enumerate(slabs_of(self._call)):
            key = number, digest(*slab.outputs)
            if key not in self._verdicts:
                # A reference from changed inputs would agree with the launch that changed them.
                if not inputs_checked and digest(*self._call.inputs) != self._inputs:
                    yield "the inputs have been overwritten", None
                    return
                inputs_checked = True
                self._verdicts[key] = _judge_slab(slab, [part.start for part in index])
            yield self._verdicts[key]


def _judge_slab(slab: Call, origin: Sequence[int]) -> tuple[str | None, float | None]:
    (out,) = slab.outputs
    unwritten = out.view(f"u{out.itemsize}") == _UNWRITTEN[out.dtype]
    if unwritten.any():  # Even where the right answer is a NaN.
        first = np.add(np.unravel_index(unwritten.argmax(), out.shape), origin)
        return f"out{first.tolist()} was never written", None
    expectations = checking.expect_outputs(slab)
    mismatch = checking.find_mismatch(slab.outputs, expectations, origin)
    return mismatch, checking.max_error(slab.outputs, expectations)

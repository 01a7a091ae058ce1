"""A run's timed cases as rows of the kernel table."""

import dataclasses
import math

from kernwright.bench.results import CaseResult, RunResult, Work
from kernwright.tables.kernel_table import KernelRow

# Published kernel tables spell the float dtypes this way.
_SHORT_DTYPES = {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16"}


def kernel_rows(run: RunResult) -> list[KernelRow]:
    """One row for each case that has a time."""
    return [
        _row(run, case, case.work, case.seconds)
        for case in run.cases
        if case.work and case.seconds is not None
    ]


def _row(run: RunResult, case: CaseResult, work: Work, seconds: float) -> KernelRow:
    output = work.output_shapes[0]
    row = KernelRow(
        source=f"kernwright-{run.kernwright_version}",
        gpu=run.device_description,
        kernel_family="other",
        kernel_name=case.name,
        dtype=_SHORT_DTYPES.get(work.dtype, work.dtype),
        numel=math.prod(output),
        op_type=case.op.rpartition(".")[2].lower(),
        gpu_time_duration_ms=seconds * 1e3,
    )
    if work.summed_length is not None:
        # A 1-D operand leaves its axis out of the output.
        axes = list(output)
        columns = axes.pop() if len(work.shapes[1]) > 1 else 1
        rows = axes.pop() if len(work.shapes[0]) > 1 else 1
        return dataclasses.replace(
            row, kernel_family="gemm", bs=math.prod(axes), M=rows, N=columns, K=work.summed_length
        )
    if work.shapes and all(shape == output for shape in (*work.shapes, *work.output_shapes)):
        return dataclasses.replace(row, kernel_family="elementwise")
    return row

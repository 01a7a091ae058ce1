"""Bringing a slab of a product's operand into a software adapter's caches.

There, the threads' loads are gathers, which wait for each missing line in turn. Loads from an
address that all threads share are plain ones, which wait side by side. Touching each line with one
of those first made a vector's product with a large matrix three times as fast.
"""

from kernwright.backends.simt import nodes as simt
from kernwright.backends.simt.evaluation import Evaluator
from kernwright.backends.simt.sweeps import Position
from kernwright.backends.simt.target import VECTOR
from kernwright.ir import nodes as ir

LINE_BYTES = 64
_MOST_LINES = 64
"""Of each row. The processor follows longer rows by itself."""


def fetch(
    evaluator: Evaluator,
    operand: ir.Value,
    corner: tuple[simt.Value, ...],
    sizes: tuple[int, ...],
    contiguous: int,
    itemsize: int,
    sink: simt.Variable,
) -> None:
    """Shaders cannot just ask for a line, so an element of each is added to `sink`."""
    builder, other = evaluator.builder, 1 - contiguous
    axes = [evaluator.range(axis) for axis in operand.shape]
    in_vectors = axes[contiguous].facts.aligned and sizes[contiguous] % VECTOR == 0
    lane, width = (0, VECTOR) if in_vectors else (None, 1)
    # A row need not start where a line does, so its end is touched too.
    offsets = [*range(0, sizes[contiguous], LINE_BYTES // itemsize), sizes[contiguous] - width]
    rows = builder.compute("sub", axes[other].extent, corner[other])
    with builder.loop("ahead", 0, builder.compute("min", rows, sizes[other]), 1) as number:
        row, total = Position(builder.compute("add", corner[other], number)), builder.read(sink)
        for offset in dict.fromkeys(offsets[:_MOST_LINES]):
            meant = builder.compute("add", corner[contiguous], offset)
            start, _ = evaluator.sweeper.clamp(axes[contiguous], meant, width)
            point = (row, Position(start, 0, lane))[:: 1 if contiguous else -1]
            total = builder.compute("add", total, evaluator.element(operand, point))
        builder.emit(simt.Assign(sink, total))


def keep(evaluator: Evaluator, sink: simt.Variable, used: simt.Variable) -> None:
    """The driver's compiler would drop the loads, unless it thinks that a result may need them."""
    never = evaluator.builder.compute("lt", evaluator.resources.steps, 0, name="never")
    evaluator.builder.emit_if(never, simt.Assign(used, sink))

"""The choices behind one `dot`: its register tile, what is staged, and the order of its loops."""

from dataclasses import dataclass

from kernwright.backends.cpu.evaluation import Evaluator
from kernwright.errors import LimitError
from kernwright.ir import nodes as ir


@dataclass(frozen=True, slots=True)
class Schedule:
    rows: int
    vectors: int
    columns: int
    depth: int
    """The terms of each sum in one pass."""
    stage_left: bool
    stage_right: bool
    by_columns: bool
    prefetch: int
    unroll: int


def choose_schedule(evaluator: Evaluator, dot: ir.Dot) -> Schedule:
    options, target = evaluator.options, evaluator.target
    height, width = (axis.capacity for axis in dot.shape)
    rows, vectors = _register_tile(evaluator, height, width)
    one_strip = height is not None and height <= rows
    one_panel = width is not None and width <= vectors * target.lanes

    stage_right = options.stage_right
    if evaluator.gathers(dot.right, 1):
        stage_right = True
    elif stage_right is None:
        stage_right = not one_strip and dot.right not in evaluator.buffers
    stage_left = options.stage_left
    if not _is_plain(evaluator, dot.left):
        stage_left = True  # Scalar code in the innermost loop would compete with the products.
    elif stage_left is None:
        # In place, each row takes an address register and, at worst, a way of the same cache set.
        in_tensor = dot.left not in evaluator.buffers
        stage_left = (
            in_tensor and not one_panel and (rows > 6 or evaluator.gathers(dot.left, 1) > 0)
        )

    inner = dot.left.shape[1]
    depth = options.depth or (inner.capacity if inner.kind != "slice" else None) or 256
    depth = max(1, min(depth, inner.capacity or depth, options.depth or 1024))
    by_columns = options.dot_order == "columns" if options.dot_order else not stage_right
    prefetch = 256 if options.prefetch is None else options.prefetch
    columns = vectors * target.lanes
    return Schedule(
        rows,
        vectors,
        columns,
        depth,
        stage_left,
        stage_right,
        by_columns,
        prefetch,
        options.unroll or 1,
    )


def _is_plain(evaluator: Evaluator, value: ir.Value) -> bool:
    """Whether an element of it is one load."""
    for node in evaluator.inputs(value):
        if isinstance(node, ir.Load) and evaluator.is_lazy(node):
            if node.mask or any(index.checked for index in node.indices):
                return False
        elif evaluator.is_lazy(node) and not isinstance(node, ir.View):
            return False
    return True


def _register_tile(evaluator: Evaluator, height: int | None, width: int | None) -> tuple[int, int]:
    options, target = evaluator.options, evaluator.target
    sums = target.registers * 3 // 4
    rows = options.register_rows
    if options.register_columns:
        vectors = -(-options.register_columns // target.lanes)
    else:
        vectors = max(1, min(sums // min(rows or 6, height or 6), target.registers // 4))
    if width:
        vectors = min(vectors, -(-width // target.lanes))
    rows = rows or max(1, min(sums // vectors, 8))
    if height and not options.register_rows:
        rows = -(-height // -(-height // rows))  # As many strips, with the least padding.
    rows = min(rows, height or rows)
    need = rows * vectors + min(rows, vectors) + 1
    if need > target.registers:
        raise LimitError(
            f"a register tile of {rows} x {vectors * target.lanes} needs {need} vector registers, "
            f"but {target.name} has {target.registers}",
            "Lower register_rows or register_columns in kw.Options.",
        )
    return rows, vectors

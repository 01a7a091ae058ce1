"""Checks the rules that back ends rely on. A failure is a fault of the compiler, not the user."""

from kernwright import dtypes
from kernwright.errors import Error
from kernwright.ir import nodes as ir
from kernwright.ir import scalars
from kernwright.ir.traversal import operands

_ACCUMULATORS = (dtypes.float32, dtypes.int32, dtypes.uint32, dtypes.int64)
_STORAGE_ONLY = (dtypes.float16, dtypes.bfloat16)


class InvalidIRError(Error):
    """The compiler built IR that breaks its own rules."""


def verify(function: ir.Function) -> None:
    verifier = _Verifier(function)
    for assumption in function.assumptions:
        verifier.check(verifier.at_launch(assumption), "an assumption is not known at launch")
        verifier.scalar(assumption, dtypes.bool_)
    verifier.block(function.body, set(), in_grid=False)


class _Verifier:
    def __init__(self, function: ir.Function) -> None:
        self.function = function
        self.launch_values: set[ir.Value] = set()

    def check(self, holds: bool, problem: str) -> None:
        if not holds:
            raise InvalidIRError(f"invalid IR for kernel {self.function.name}: {problem}")

    def scalar(self, value: ir.Value, dtype: dtypes.DType) -> None:
        self.check(not value.shape and value.dtype == dtype, "a scalar has the wrong type")

    def at_launch(self, value: ir.Value) -> bool:
        match value:
            case ir.Constant():
                return True
            case ir.Scalar():
                return value in self.function.parameters
            case ir.Size():
                return value.tensor in self.function.parameters
            case ir.Elementwise(shape=()) if value not in self.launch_values:
                foldable = scalars.can_fold(value.op, value.dtype, value.operands)
                if foldable and all(map(self.at_launch, value.operands)):
                    self.elementwise(value)
                    self.launch_values.add(value)
        return value in self.launch_values

    def use(self, value: ir.Value, defined: set[ir.Value]) -> None:
        self.check(value in defined or self.at_launch(value), "a value is used out of its scope")

    def hand_over(self, value: ir.Value, to: ir.Variable, defined: set[ir.Value]) -> None:
        self.use(value, defined)
        same = (value.dtype, value.shape) == (to.dtype, to.shape)
        self.check(same, f"{to.name} changes its type")

    def block(self, block: ir.Block, outer: set[ir.Value], in_grid: bool) -> set[ir.Value]:
        defined = set(outer)
        for node in block:
            for operand in operands(node):
                self.use(operand, defined)
            if isinstance(node, ir.Value | ir.Store):
                for axis in node.shape:
                    self.use(axis.extent, defined)
                    self.check(self.at_launch(axis.bound), "an axis has no bound at launch")
                self.operation(node)
                if isinstance(node, ir.Value):
                    self.check(node not in defined, "a value is defined twice")
                    defined.add(node)
            else:
                self.control(node, defined, in_grid)
        return defined

    def control(
        self, node: ir.Require | ir.Loop | ir.If | ir.Grid, defined: set[ir.Value], in_grid: bool
    ) -> None:
        counted = isinstance(node, ir.Loop | ir.Grid)
        for operand in operands(node):
            self.scalar(operand, dtypes.int64 if counted else dtypes.bool_)
        match node:
            case ir.Grid():
                self.check(not in_grid, "grids are nested")
                self.check(all(map(self.at_launch, node.blocks)), "a block is not known at launch")
                self.block(node.body, defined | set(node.variables), in_grid=True)
            case ir.Loop():
                arguments = {node.variable, *(carry.current for carry in node.carries)}
                inside = self.block(node.body, defined | arguments, in_grid)
                for carry in node.carries:
                    self.hand_over(carry.initial, carry.current, defined)
                    self.hand_over(carry.following, carry.current, inside)
                    self.hand_over(carry.current, carry.result, inside)
                defined.update(carry.result for carry in node.carries)
            case ir.If():
                if_true = self.block(node.if_true, defined, in_grid)
                if_false = self.block(node.if_false, defined, in_grid)
                for merge in node.merges:
                    self.hand_over(merge.if_true, merge.result, if_true)
                    self.hand_over(merge.if_false, merge.result, if_false)
                defined.update(merge.result for merge in node.merges)

    def operation(self, node: ir.Value | ir.Store) -> None:
        match node:
            case ir.Elementwise():
                self.elementwise(node)
            case ir.View():
                self.check(node.dtype == node.source.dtype, "a view changes the dtype")
                self.indices(node.indices, len(node.source.shape), node.shape)
            case ir.Load() | ir.Store():
                value = node if isinstance(node, ir.Load) else node.value
                self.check(value.dtype == node.tensor.type.dtype, "an access changes the dtype")
                self.check(node.tensor in self.function.parameters, "a tensor is no parameter")
                self.indices(node.indices, len(node.tensor.type.layout), node.shape)
                self.check(value.shape in ((), node.shape), "a stored value has the wrong shape")
                if node.mask:
                    fits = node.mask.dtype == dtypes.bool_ and node.mask.shape in ((), node.shape)
                    self.check(fits, "a mask has the wrong type")
            case ir.Reduce():
                kept = node.source.shape[: node.axis] + node.source.shape[node.axis + 1 :]
                self.check(node.shape == kept, "a reduction has the wrong shape")
                dtype = dtypes.int32 if node.op == "argmax" else node.source.dtype
                self.check(node.dtype == dtype, "a reduction has the wrong dtype")
            case ir.Scan():
                self.check(node.shape == node.source.shape, "a scan has the wrong shape")
                self.check(node.dtype in _ACCUMULATORS, "a scan has the wrong dtype")
            case ir.Dot():
                left, right = node.left.shape, node.right.shape
                fits = len(left) == len(right) == 2 and left[1] is right[0]
                self.check(fits and node.shape == (left[0], right[1]), "a dot's axes do not fit")
                same = node.dtype == node.left.dtype == node.right.dtype
                self.check(same and node.dtype in _ACCUMULATORS, "a dot has the wrong dtype")
            case _:
                self.check(isinstance(node, ir.Iota), f"a {type(node).__name__} stands in a block")

    def indices(self, indices: tuple[ir.Index, ...], rank: int, shape: ir.Shape) -> None:
        self.check(len(indices) == rank, "the number of indices is not the rank")
        for index in indices:
            if index.start.shape:
                fits = index.start.shape == shape and dtypes.is_integer(index.start.dtype)
                self.check(fits and index.axis is None, "a gather's index has the wrong type")
            else:
                self.scalar(index.start, dtypes.int64)
                self.check(index.axis is None or index.axis < len(shape), "no such axis")

    def elementwise(self, node: ir.Elementwise) -> None:
        op = node.op
        self.check(ir.ARITY.get(op) == len(node.operands), f"{op} has the wrong operands")
        self.check(all(x.shape in ((), node.shape) for x in node.operands), f"{op} mixes shapes")
        dtype = node.operands[-1].dtype
        if op == "bitcast":
            self.check(dtype.itemsize == node.dtype.itemsize, "a bitcast changes the size")
        if op in ("cast", "bitcast"):
            return
        values = node.operands[1:] if op == "where" else node.operands
        self.check(all(x.dtype == dtype for x in values), f"{op} mixes dtypes")
        result = dtypes.bool_ if op in ir.COMPARISONS or op == "isnan" else dtype
        self.check(node.dtype == result, f"{op} has the wrong dtype")
        self.check(op == "copy" or dtype not in _STORAGE_ONLY, f"{op} computes in 16 bits")
        if op == "where":
            self.check(node.operands[0].dtype == dtypes.bool_, "a condition is not bool")
        elif op in ir.FLOAT_FUNCTIONS or op in ("div", "isnan"):
            self.check(dtype == dtypes.float32, f"{op} needs float32")
        elif op in ir.BITWISE or op == "not":
            self.check(not dtypes.is_float(dtype), f"{op} needs integers")

"""The IR as text. It holds all that code depends on, so it also keys the compile cache."""

from kernwright import dtypes
from kernwright.ir import nodes as ir


def format_function(function: ir.Function) -> str:
    return _Printer().function(function)


class _Printer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.depth = 0
        self.names: dict[object, str] = {}
        self.taken: set[str] = set()

    def function(self, function: ir.Function) -> str:
        parameters = ", ".join(map(self.parameter, function.parameters))
        self.line(f"kernel {function.name}({parameters}):")
        self.depth += 1
        for assumption in function.assumptions:
            self.line(f"assume {self.value(assumption)}")
        for source, target in function.aliases:
            self.line(f"assume {self.names[source]} is {self.names[target]}")
        self.depth -= 1
        self.block(function.body)
        return "\n".join(self.lines) + "\n"

    def parameter(self, parameter: ir.Tensor | ir.Scalar) -> str:
        name = self.define(parameter, parameter.name)
        if isinstance(parameter, ir.Scalar):
            return f"{name}: {dtypes.NAMES[parameter.dtype]}"
        return f"{name}: {dtypes.NAMES[parameter.type.dtype]}[{', '.join(parameter.type.layout)}]"

    def line(self, text: str) -> None:
        self.lines.append("    " * self.depth + text)

    def define(self, thing: object, wish: str) -> str:
        name, count = wish, 1
        while name in self.taken:
            count += 1
            name = f"{wish}.{count}"
        self.taken.add(name)
        self.names[thing] = name
        return name

    def value(self, value: ir.Value) -> str:
        if value in self.names:
            return self.names[value]
        match value:
            case ir.Constant():
                plain = value.dtype in (dtypes.int64, dtypes.float32, dtypes.bool_)
                text = repr(value.value)
                return text if plain else f"{dtypes.NAMES[value.dtype]}({text})"
            case ir.Size():
                return f"{self.names[value.tensor]}.shape[{value.axis}]"
            case ir.Elementwise(shape=()):
                self.statement(value)
                return self.names[value]
        return "<undefined>"

    def axis(self, axis: ir.Axis) -> str:
        if axis.kind == "static":
            return axis.name
        if axis not in self.names:
            extent, bound = self.value(axis.extent), self.value(axis.bound)
            limit = "long" if axis.capacity is None else axis.capacity
            limits = bound if bound == str(limit) else f"{bound} <= {limit}"
            self.line(f"axis {self.define(axis, axis.name)} = {extent} <= {limits}")
        return self.names[axis]

    def shape(self, shape: ir.Shape) -> str:
        return f"[{', '.join(map(self.axis, shape))}]" if shape else ""

    def declare(self, value: ir.Value) -> str:
        kind = dtypes.NAMES[value.dtype] + self.shape(value.shape)
        wish = value.name if isinstance(value, ir.Variable) else str(len(self.names))
        return f"{self.define(value, '%' + wish)}: {kind}"

    def subscript(self, indices: tuple[ir.Index, ...], mask: ir.Value | None = None) -> str:
        parts = []
        for index in indices:
            terms = [] if index.axis is None else [f"@{index.axis}"]
            if terms and index.step != 1:
                terms = [f"{index.step} * @{index.axis}"]
            if index.start is not ir.ZERO or not terms:
                terms.insert(0, self.value(index.start))
            parts.append(("checked " if index.checked else "") + " + ".join(terms))
        return f"[{', '.join(parts)}]" + (f" where {self.value(mask)}" if mask else "")

    def expression(self, value: ir.Value) -> str:
        match value:
            case ir.Elementwise():
                return f"{value.op}({', '.join(map(self.value, value.operands))})"
            case ir.View():
                return f"view {self.value(value.source)}{self.subscript(value.indices)}"
            case ir.Load():
                return f"load {self.names[value.tensor]}{self.subscript(value.indices, value.mask)}"
            case ir.Reduce():
                return f"{value.op}({self.value(value.source)}, axis={value.axis})"
            case ir.Scan():
                return f"cumsum({self.value(value.source)}, axis={value.axis})"
            case ir.Dot():
                return f"dot({self.value(value.left)}, {self.value(value.right)})"
        return "iota"

    def block(self, block: ir.Block, yields: tuple[ir.Value, ...] = ()) -> None:
        self.depth += 1
        for node in block:
            self.statement(node)
        if yields:
            self.line(f"yield {', '.join(map(self.value, yields))}")
        self.depth -= 1

    def statement(self, node: ir.Node) -> None:
        match node:
            case ir.Value():
                expression = self.expression(node)
                self.line(f"{self.declare(node)} = {expression}")
            case ir.Store():
                verb = "atomic_add" if node.atomic_add else "store"
                target = self.names[node.tensor] + self.subscript(node.indices, node.mask)
                self.line(f"{verb}{self.shape(node.shape)} {target} = {self.value(node.value)}")
            case ir.Require():
                self.line(f"require {self.value(node.condition)}")
            case ir.Loop():
                self.loop(node)
            case ir.If():
                self.line(f"if {self.value(node.condition)}:")
                self.block(node.if_true, tuple(merge.if_true for merge in node.merges))
                if node.if_false or node.merges:
                    self.line("else:")
                    self.block(node.if_false, tuple(merge.if_false for merge in node.merges))
                if node.merges:
                    self.line(f"{', '.join(self.declare(m.result) for m in node.merges)} = yielded")
            case ir.Grid():
                sizes, blocks = (", ".join(map(self.value, x)) for x in (node.sizes, node.blocks))
                variables = ", ".join(map(self.declare, node.variables))
                self.line(f"for ({variables}) in grid(({sizes}), ({blocks})):")
                self.block(node.body)

    def loop(self, loop: ir.Loop) -> None:
        bounds = ", ".join(map(self.value, (loop.start, loop.stop, loop.step)))
        carried = "".join(
            f", carry {self.declare(carry.current)} = {self.value(carry.initial)}"
            for carry in loop.carries
        )
        self.line(f"for {self.declare(loop.variable)} in range({bounds}){carried}:")
        self.block(loop.body, tuple(carry.following for carry in loop.carries))
        if loop.carries:
            self.line(f"{', '.join(self.declare(c.result) for c in loop.carries)} = yielded")

"""Writes a random kernel from a seed, with the arguments to run it on."""

import contextlib
import math
import random
from dataclasses import replace

import numpy as np

import kernwright as kw

from . import random_values as rules
from .harness import DTYPES, FLOATS, INTEGERS
from .random_values import Unsuitable, Value, require

SIZES = [1, 2, 3, 7, 8, 16, 17, 23, 32, 45]
BLOCKS = [1, 3, 4, 8, 16, 20, 32, 64]
TABLE = 11
LARGEST_ERROR = 0.02


class RandomKernel:
    """The grid's tile indices are m and n, and a loop's is k. Axis c is a `:`, and s is static."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.sizes = {axis: self.random.choice(SIZES) for axis in "mnkcs"} | {"1": 1}
        self.sizes["s"] = self.random.choice([2, 4, 5, 16])
        self.blocks = {axis: self.random.choice(BLOCKS) for axis in "mnk"}
        self.blocks["m"], self.blocks["n"] = (
            max(self.blocks[axis], self.sizes[axis] // 5) for axis in "mn"
        )
        self.arguments = {axis.upper(): self.sizes[axis] for axis in "mnk"}
        self.tolerances = {"state": 0}
        self.arguments["state"] = np.ones((self.sizes["m"], self.sizes["n"]), np.int8)
        self.lines = []
        self.depth = 2
        self.axes = "mncs"
        self.scalars = ["m.start", "n.stop", "K"]
        self.values = []
        self.unused = []
        self.grow(self.random.randint(8, 24))
        for value in self.unused + self.random.sample(self.values, 2):
            self.output(value)

    @property
    def source(self):
        kinds = {n: "int" if isinstance(v, int) else "kw.Tensor" for n, v in self.arguments.items()}
        header = [
            "import kernwright as kw",
            "@kw.kernel",
            f"def generated({', '.join(f'{name}: {kind}' for name, kind in kinds.items())}):",
            f"    for m, n in kw.grid((M, N), ({self.blocks['m']}, {self.blocks['n']})):",
        ]
        return "\n".join(header + self.lines) + "\n"

    def emit(self, line):
        self.lines.append("    " * self.depth + line)

    def name(self, value):
        name = f"v{len(self.lines)}"
        self.emit(f"{name} = {value.text}")
        self.emit(f"assert {name}.dtype == kw.{value.dtype}")
        return replace(value, text=name)

    def grow(self, count):
        """Add `count` values to those in scope."""
        makers = [self.load, self.position, self.gather, self.unary, self.rearrange, self.reduce]
        makers += [
            self.smooth,
            self.binary,
            self.where,
            self.dot,
            self.exchange,
            self.loop,
            self.branch,
        ]
        weights = [2, 1, 2, 4, 3, 4, 5, 12, 3, 3, 2, *[2 if self.depth < 4 else 0] * 2]
        goal = len(self.values) + count
        while len(self.values) < goal:
            maker = self.random.choices(makers, weights)[0] if len(self.values) > 1 else self.load
            before = len(self.lines), dict(self.arguments), list(self.unused)
            try:
                value = maker()
                letters = value.axes.replace("1", "")
                require(len(set(letters)) == len(letters) and len(value.axes) <= 3)
                require(value.error <= LARGEST_ERROR)
            except Unsuitable:
                del self.lines[before[0] :]
                self.arguments, self.unused = before[1:]
            else:
                self.values.append(self.name(value))
                self.unused.append(self.values[-1])

    def pick(self, suits=lambda value: True):
        suitable = [value for value in self.values if suits(value)]
        require(suitable)
        value = self.random.choices(suitable, range(1, len(suitable) + 1))[0]
        self.unused = [other for other in self.unused if other is not value]
        return value

    def tensor(self, shape, dtype):
        """A new input, of quarters or whole numbers to 4, in a random layout."""
        numbers = np.random.default_rng(self.random.getrandbits(32))
        data = numbers.integers(-16 if dtype.kind not in "ub" else 0, 17, shape) / 4
        data = np.asarray(data > 2 if dtype == kw.bool else data).astype(dtype)
        if shape:
            layouts = [data, data, np.asfortranarray(data), np.repeat(data, 2, -1)[..., ::-2]]
            data = self.random.choice([*layouts, np.broadcast_to(data[:1], shape)])
        name = f"x{len(self.arguments)}"
        self.arguments[name] = data
        return name

    def loaded(self, text, dtype, axes):
        return Value(text, dtype, axes, 4, 2 if dtype in FLOATS else 0)

    def dtype(self):
        return self.random.choice([*DTYPES, *[kw.float32] * 5, kw.int32])

    def load(self, axes=None):
        if axes is None:
            axes = "".join(self.random.sample(self.axes, self.random.choice([0, 1, 1, 2, 2, 2, 3])))
        shift, dtype = self.random.choice([0, 0, 0, 2]), self.dtype()
        shape = [self.sizes[axis] + shift * (axis in "mnk") for axis in axes if axis != "1"]
        entries = {axis: f"{axis} + {shift}" if shift else axis for axis in "mnk"}
        entries |= {"c": ":", "s": f"kw.arange({self.sizes['s']})", "1": "None"}
        index = ", ".join(entries[axis] for axis in axes) or "()"
        return self.loaded(f"{self.tensor(shape, dtype)}[{index}]", dtype, axes)

    def position(self):
        axis = self.random.choice(self.axes.replace("c", ""))
        text = f"kw.arange({self.sizes['s']})" if axis == "s" else f"{axis}.index"
        return Value(text, kw.int32, axis, self.sizes[axis])

    def gather(self):
        index, dtype = self.pick(lambda value: value.dtype in INTEGERS), self.dtype()
        i, style = index.text, self.random.randrange(3)
        if style == 0:
            axis = self.random.choice(self.axes.replace("s", ""))
            table = self.tensor([TABLE, self.sizes[axis]], dtype)
            text = f"{table}[{i} % {TABLE}, {axis.replace('c', ':')}]"
            return self.loaded(text, dtype, index.axes + axis)
        table = self.tensor([TABLE], dtype)
        masked = f"kw.load({table}, {i}, mask=({i} >= 0) & ({i} < {TABLE}), other=3)"
        return self.loaded(masked if style == 1 else f"{table}[{i} % {TABLE}]", dtype, index.axes)

    def unary(self):
        a, style = self.pick(), self.random.randrange(4)
        if style == 0:
            return rules.cast(a, self.dtype())
        if style == 1:
            return rules.rounded(self.random.choice(["floor", "round"]), a)
        if style == 2:
            require(a.dtype != kw.bool)
            text = self.random.choice(["-{}", "kw.abs({})"]).format(a.text)
            return rules.computed(
                text, rules.promoted(a.dtype), a.axes, a.bound, a.fraction, a.error
            )
        return rules.cast(a, kw.float32)

    def smooth(self):
        a = self.pick(lambda value: value.is_float)
        return rules.smooth(self.random.choice(list(rules.SMOOTH)), a)

    def rearrange(self):
        a = self.pick(lambda value: value.axes)
        if len(a.axes) > 1 and self.random.random() < 0.6:
            return replace(a, text=f"{a.text}.T", axes=a.axes[::-1])
        place = self.random.randint(0, len(a.axes))
        axes = f"{a.axes[:place]}1{a.axes[place:]}"
        return replace(a, text=f"{a.text}[{':, ' * place}None]", axes=axes)

    def partner(self, a):
        """A value in scope, a weak scalar or a new load, that broadcasts with `a`."""
        style = self.random.randrange(5)
        if style == 0:
            weak_integer = kw.int32 if a.dtype == kw.bool else a.dtype
            options = [Value("3", weak_integer, "", 3), Value("-0.75", kw.float32, "", 1, 2)]
            options += [Value(self.random.choice(self.scalars), weak_integer, "", max(SIZES))]
            return self.random.choice(options)
        if style == 1:
            return self.load(a.axes.replace("1", self.random.choice(self.axes), 1))

        def fits(b):
            with contextlib.suppress(Unsuitable):
                return b is not a and rules.joined(a, b) is not None

        return self.pick(fits)

    def binary(self):
        a = self.pick()
        a, b = self.random.sample([a, self.partner(a)], 2)
        style = self.random.randrange(7)
        if style == 0:
            return rules.comparison(self.random.choice(["<", "<=", ">", "==", "!="]), a, b)
        if style == 1:
            name = self.random.choice(["maximum", "minimum"])
            return rules.selection(f"kw.{name}({a.text}, {b.text})", a, b)
        if style in (2, 3):
            symbol = self.random.choice(["//", "%", "&", "|", "^", "<<", ">>"])
            return rules.integer_operation(symbol, a, b)
        return rules.arithmetic(self.random.choice("+-*"), a, b)

    def where(self):
        a, tested = self.pick(), self.pick()
        test, b = rules.comparison(">", tested, self.partner(tested)), self.partner(a)
        return rules.selection(f"kw.where({test.text}, {a.text}, {b.text})", a, b, test)

    def reduce(self):
        a = self.pick(lambda value: value.axes)
        name = self.random.choice(["sum", "sum", "max", "min", "argmax", "cumsum"])
        place, keep = self.random.randrange(len(a.axes)), self.random.random() < 0.5
        count = self.sizes[a.axes[place]]
        if name == "cumsum":
            return rules.total(f"kw.cumsum({a.text}, axis={place})", a, a.axes, count)
        text = f"kw.{name}({a.text}, axis={place}, keepdims={keep})"
        axes = a.axes[:place] + "1" * keep + a.axes[place + 1 :]
        if name == "argmax":
            require(not a.error)
            return Value(text, kw.int32, axes, count)
        if name == "sum":
            return rules.total(text, a, axes, count)
        return replace(a, text=text, dtype=rules.promoted(a.dtype), axes=axes)

    def dot(self):
        a = self.pick(lambda value: len(value.axes) == 2)
        try:
            b = self.pick(lambda b: len(b.axes) == 2 and b.axes[0] == a.axes[1])
        except Unsuitable:
            b = self.load(a.axes[1] + self.random.choice(self.axes.replace(a.axes[1], "")))
        dtype = rules.summed(rules.promoted(a.dtype, b.dtype))
        term = rules.arithmetic("*", *(replace(v, axes="", dtype=dtype) for v in (a, b)))
        text = f"kw.dot({a.text}, {b.text})"
        return rules.total(text, term, a.axes[0] + b.axes[1], self.sizes[a.axes[1]])

    def exchange(self):
        """Load a tile and overwrite it, so that all uses of the load come after a store."""
        new, old = (
            self.pick(lambda value: not value.error),
            Value("state[m, n]", kw.int8, "mn", 128),
        )
        require(rules.joined(old, new) == "mn")
        old = self.name(old)
        self.emit(f"state[m, n] {self.random.choice(['=', '+='])} {new.text}")
        return old

    @contextlib.contextmanager
    def block(self, header):
        outer = self.axes, list(self.scalars), list(self.values)
        self.emit(header)
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1
            self.axes, self.scalars, self.values = outer
            self.unused = [value for value in self.unused if value in self.values]

    def loop(self):
        start, over_tiles = len(self.lines), "k" not in self.axes and self.random.random() < 0.7
        carried, counter = f"carried{start}", f"i{start}"
        bounds = self.random.choice(["2", "K % 4", "m.start % 3, 3"])
        tiles = f"for k in kw.tiles(K, {self.blocks['k']}):"
        with self.block(tiles if over_tiles else f"for {counter} in range({bounds}):"):
            self.scalars.append("k.start" if over_tiles else counter)
            if over_tiles:
                self.axes += "k"
                self.values.append(self.name(self.load(self.random.choice(["mk", "nk", "km"]))))
            self.grow(self.random.randint(1, 4))
            term = self.values[-1]
            if over_tiles and "k" in term.axes:
                text = f"kw.sum({term.text}, axis={term.axes.index('k')})"
                term = rules.total(text, term, term.axes.replace("k", ""), self.sizes["k"])
            require("c" not in term.axes)
            update = self.random.choice(
                ["{0} += {1}", "{0} = {1} - {0}", "{0} = kw.maximum({0}, {1})"]
            )
            self.emit(update.format(carried, term.text))
        count = math.ceil(self.sizes["k"] / self.blocks["k"]) if over_tiles else 3
        result = rules.total(carried, term, term.axes, count)
        shape = "".join(f"{self.sizes[a] if a in 's1' else a}, " for a in term.axes)
        self.lines.insert(
            start, f"{'    ' * self.depth}{carried} = kw.zeros(({shape}), kw.{result.dtype})"
        )
        return result

    def branch(self):
        a = self.pick()
        merged = f"merged{len(self.lines)}"
        tests = [f"{self.random.choice(self.scalars)} % 3 != 1", f"{self.load('').text} > 0"]
        with self.block(f"if {self.random.choice(tests)}:"):
            self.grow(self.random.randint(1, 3))
            b = rules.arithmetic("+", a, self.partner(a))
            require(b.axes == a.axes)
            self.emit(f"{merged} = {b.text}")
        with self.block("else:"):
            other = rules.cast(a, b.dtype)
            self.emit(f"{merged} = {other.text}")
        return rules.selection(merged, other, b)

    def output(self, value):
        """Store a value where no other step does, or add it where all do."""
        name, axes = f"out{len(self.arguments)}", value.axes
        exact, style = not value.error, self.random.randrange(6)
        missing = [axis for axis in "mn" if axis not in axes]
        shape = [math.ceil(self.sizes[axis] / self.blocks[axis]) for axis in missing]
        shape += [self.sizes[axis] for axis in axes if axis != "1"]
        entries = [f"{axis}.start // {self.blocks[axis]}" for axis in missing]
        entries += [{"c": ":", "s": ":", "1": "None"}.get(axis, axis) for axis in axes]
        index = ", ".join(entries)
        dtype = self.dtype() if exact and style == 0 else rules.promoted(value.dtype)
        if style == 1 and value.dtype in INTEGERS:
            shape, dtype = [TABLE], kw.int32
            self.emit(f"kw.atomic_add({name}, {value.text} % {TABLE}, {value.text})")
        elif style == 2 and exact and ":" not in index:
            self.emit(f"kw.store({name}, ({index}), {value.text}, mask={value.text} > 1)")
        else:
            self.emit(f"{name}[{index}] = {value.text}")
        self.arguments[name] = np.full(shape, 77, order=self.random.choice("CCF")).astype(dtype)
        self.tolerances[name] = value.error

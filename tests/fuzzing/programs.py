"""Hypothesis strategies for random programs over the primitives."""

import contextlib
import math
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from tensorgraph.compiler.ir import primitives, windows
from tensorgraph.compiler.ir.node import Primitive
from tensorgraph.kernels.language import dtypes
from tensorgraph.kernels.language.dtypes import is_floating
from tensorgraph.kernels.language.kernel import to_bits

PRIMITIVES = {x.name: x for module in (primitives, windows) for x in vars(module).values() if isinstance(x, Primitive)}
FLOATS, SIGNED = ["float32", "float64", "float16", "bfloat16"], ["int32", "int64", "int8", "int16"]
DTYPES = ["float32", "int32", *FLOATS, *FLOATS, "bool", *SIGNED, "uint8", "uint16", "uint32", "uint64"]
EXTENTS = (3, 2, 17, 4, 5, 1, 6, 8, 7, 9, 12, 15, 16, 31, 32, 33, 63, 64, 65, 130)
LONG_EXTENTS = (1000, 257, 4097, 8191, 16_385, 32_768, 43_691, 65_537, 131_073)  # Around where threads join in.
MOST_ELEMENTS, MOST_AXES = 300_000, 7

ELEMENTARY = "exp expm1 log log2 log10 log1p tanh sigmoid erf erfc sin cos".split()
COMPARISONS = ["less", "equal", "not_equal", "less_equal"]
ARITHMETIC = "add mul sub div maximum minimum floor_div mod floor_mod pow".split()
UNARY = {"f": ["neg", "abs", "floor", "round", "sqrt", *ELEMENTARY], "i": ["neg", "abs", "not"], "b": ["not"]}
BINARY = {
    "f": [*ARITHMETIC[:4], *ARITHMETIC, "atan2", *COMPARISONS],
    "i": [*ARITHMETIC, "and", "or", "xor", "shift_left", "shift_right", *COMPARISONS],
    "b": ["and", "or", "xor", "maximum", "minimum", *COMPARISONS],
}
# On whole numbers these round nothing, so a tie in the interpreter is a tie in the kernels too.
WITHOUT_ROUNDING = {"neg", "abs", "not", "and", "or", "xor", "add", "sub", "mul", "maximum", "minimum", *COMPARISONS}
CONSTANTS = (1, 0, -1, 2, 3, -0.0, 0.5, 100, math.inf, math.nan)


class Step(NamedTuple):
    """A primitive; or else "argument", "parameter", "write" or "branch"."""

    name: str
    operands: tuple
    params: dict
    is_inexact: bool = False  # Then it is also a result, and the reference goes on from the compiled value.


class Program(NamedTuple):
    steps: list
    results: list
    seed: int = 0
    style: str = "wild"  # Of the data.
    tuning: str = "usual"
    memory: str = "guarded after"


def kind_of(dtype):
    return "i" if dtypes.is_integral(dtype) else dtypes.kind_of(dtype)


class Builder:
    """Draws steps that fit. A `smooth` program is in float64, and stays inside each function's domain.

    A `whole` one is a smooth one of small whole numbers, among which ties and kinks are common.
    """

    def __init__(self, draw, is_smooth, is_whole, most_elements):
        self.draw, self.is_smooth, self.is_whole, self.most = draw, is_smooth, is_whole, most_elements
        self.steps, self.nodes, self.hidden, self.parameters = [], [], set(), []
        self.extents = EXTENTS + self.pick([(), (), (0, 0, 0), (), LONG_EXTENTS * 2])

    def pick(self, choices):
        return self.draw(st.sampled_from(list(choices)))

    def function(self, names):
        return self.pick(name for name in names if name in WITHOUT_ROUNDING or not self.is_whole)

    def number(self, low, high):
        return self.draw(st.integers(low, high))

    def value(self, condition=lambda node: True):
        fitting = [n for n, step in enumerate(self.steps) if step.name != "constant" and n not in self.hidden]
        fitting = [number for number in reversed(fitting) if condition(self.nodes[number])]
        return self.pick(fitting[: self.pick([1, 2, 5, 99])]) if fitting else None

    def dtype(self):
        return dtypes.named("float64" if self.is_smooth else self.pick(DTYPES))

    def shape(self, rank=None):
        shape = []
        for _ in range(self.pick([2, 3, 1, 2, 4, 0]) if rank is None else rank):
            shape.append(self.pick(n for n in self.extents if n * math.prod(filter(None, shape)) <= self.most))
        return tuple(self.draw(st.permutations(shape)))

    def append(self, step, node):
        if math.prod(max(n, 1) for n in node.shape) > 2 * self.most or len(node.shape) > MOST_AXES + 1:
            raise ValueError("too large")
        self.steps.append(step)
        self.nodes.append(node)
        return len(self.steps) - 1

    def apply(self, name, *operands, is_inexact=False, **params):
        node = PRIMITIVES[name](*(self.nodes[number] for number in operands), **params)
        params = {key: value.name if isinstance(value, np.dtype) else value for key, value in params.items()}
        return self.append(Step(name, operands, params, is_inexact), node)

    def new(self, shape, dtype, name="argument", **params):
        step = Step(name, (), {"shape": shape, "dtype": dtype.name, **params})
        return self.append(step, primitives.input_(shape=shape, dtype=dtype))

    def constant(self, number, dtype):
        with np.errstate(all="ignore"):
            bits = to_bits(primitives.cast.evaluate(np.array(number, float), dtype)[()])
        return self.apply("constant", bits=bits, dtype=dtype, shape=())

    def cast(self, x, dtype):
        return x if self.nodes[x].dtype == dtype else self.apply("cast", x, dtype=np.dtype(dtype))

    def numeric(self, x):
        return self.cast(x, "float64" if self.is_smooth else "int32") if self.nodes[x].dtype == bool else x

    def partner(self, shape, dtype):
        """Return an earlier value that broadcasts to a shape, a new argument that does, or a constant."""
        way = self.number(0, 4)
        if way == 4:
            return self.constant(self.pick(CONSTANTS[:7] if self.is_smooth else CONSTANTS), dtype)

        def fits(node):
            pairs = zip(node.shape[::-1], shape[::-1], strict=False)
            return all(one == other or 1 in (one, other) for one, other in pairs)

        if way < 3 and (x := self.value(fits)) is not None:
            return self.cast(x, dtype)
        return self.new(tuple(self.pick([n, n, 1]) for n in shape[self.number(0, 1) :]), dtype)

    def with_shape(self, shape, dtype):
        x = self.value(lambda node: node.size == math.prod(shape)) if self.number(0, 2) else None
        if x is not None:
            return self.apply("reshape", self.cast(x, dtype), shape=shape)
        if self.number(0, 2):
            return self.new(shape, dtype)
        return self.apply("transpose", self.new(shape[::-1], dtype), order=tuple(range(len(shape)))[::-1])

    def with_axis(self):
        x = self.value(lambda node: node.shape)
        x = self.new(self.shape(2), self.dtype()) if x is None else x
        return x, self.number(0, len(self.nodes[x].shape) - 1)

    def positive(self, x):
        return self.apply("add", self.apply("mul", x, x), self.constant(1, self.nodes[x].dtype))

    def plain_zeros(self, x):
        """Turn -0.0 into 0.0, where the numerical rules allow either. Nothing else then uses the value."""
        if not is_floating(dtype := self.nodes[x].dtype):
            return x
        self.hidden.add(x)
        return self.apply("add", x, self.constant(0, dtype))

    def summed(self, name, *operands, **params):
        """Apply a sum of floats either to small whole numbers, which makes it exact, or as an inexact step."""
        node = self.nodes[operands[0]]
        if not is_floating(node.dtype) or self.is_smooth or name == "prod" or params.get("combine") == "mul":
            return self.apply(name, *operands, is_inexact=is_floating(node.dtype), **params)
        if self.number(0, 1):
            return self.apply(name, *operands, is_inexact=True, **params)
        bits = [self.apply("and", self.cast(x, "int32"), self.constant(3, np.dtype("int32"))) for x in operands]
        return self.plain_zeros(self.apply(name, *(self.cast(x, node.dtype) for x in bits), **params))

    # Each of these adds one operation, with whatever operands it needs.

    def unary(self):
        x = self.value()
        name = self.function(UNARY[kind_of(self.nodes[x].dtype)])
        x = self.positive(x) if self.is_smooth and name.startswith(("log", "sqrt")) else x
        self.apply(name, x, is_inexact=name in ELEMENTARY)

    def binary(self):
        node = self.nodes[x := self.value()]
        name, y = self.function(BINARY[kind_of(node.dtype)]), self.partner(node.shape, node.dtype)
        x, y = (y, x) if self.number(0, 1) else (x, y)
        if self.is_smooth and is_floating(node.dtype):
            x = self.positive(x) if name == "pow" else x
            y = self.positive(y) if name in ("div", "floor_div", "mod", "floor_mod", "atan2") else y
        result = self.apply(name, x, y, is_inexact=is_floating(node.dtype) and name in ("pow", "atan2"))
        if name in ("maximum", "minimum"):
            self.plain_zeros(result)

    def chain(self):
        """Multiply and then add. The product is never stored, and must be rounded to its dtype all the same."""
        dtype = dtypes.named("float64" if self.is_smooth else self.pick(FLOATS[::-1]))
        shape = self.nodes[x := self.cast(self.value(), dtype)].shape
        self.apply("add", self.apply("mul", x, self.new(shape, dtype)), x)

    def convert(self):
        self.apply("cast", self.value(), dtype=self.dtype())

    def select(self):
        node = self.nodes[x := self.value()]
        condition = self.apply("less", self.partner(node.shape, node.dtype), x)
        self.apply("select", condition, x, self.partner(node.shape, node.dtype))

    def reshape(self):
        size, shape = self.nodes[x := self.value()].size, []
        while len(shape) < 3 and (factors := [n for n in range(2, min(size, 131)) if size % n == 0]):
            shape.append(self.pick([*factors, 1]))
            size //= shape[-1]
        self.apply("reshape", x, shape=tuple(self.draw(st.permutations([*shape, size]))))

    def transpose(self):
        x = self.value()
        self.apply("transpose", x, order=tuple(self.draw(st.permutations(range(len(self.nodes[x].shape))))[::-1]))

    def slice(self):
        parts = [
            np.s_[:],
            np.s_[1:],
            np.s_[::-1],
            np.s_[::2],
            np.s_[:-1],
            np.s_[1::3],
            np.s_[::-2],
            np.s_[:1],
            np.s_[::5],
        ]
        x = self.value()
        self.apply("slice", x, ranges=tuple(range(n)[self.pick(parts)] for n in self.nodes[x].shape))

    def two_views(self):
        """Combine a value with itself in another order, which fusion must not take for the same element."""
        x, axis = self.with_axis()
        shape = self.nodes[x := self.numeric(x)].shape

        def along(part):
            return self.apply(
                "slice", x, ranges=tuple(range(n)[part] if a == axis else range(n) for a, n in enumerate(shape))
            )

        way = self.pick(["shifted", "rolled", "padded", "reversed", "turned", "first"])
        if way == "shifted":
            one, other = along(np.s_[1:]), along(np.s_[:-1])
        elif way == "rolled":
            one, other = x, self.apply("concat", along(np.s_[1:]), along(np.s_[:1]), axis=axis)
        elif way == "padded":
            widths = tuple((0, int(a == axis)) for a in range(len(shape)))
            one, other = x, self.apply("pad", along(np.s_[1:]), self.constant(0, self.nodes[x].dtype), widths=widths)
        elif way == "turned":
            turned = self.apply("reshape", x, shape=shape[::-1])
            one, other = x, self.apply("transpose", turned, order=tuple(range(len(shape)))[::-1])
        else:
            one, other = x, along(np.s_[::-1] if way == "reversed" else np.s_[:1])
        self.apply(self.pick(["sub", "mul"]), one, other)

    def broadcast(self):
        shape = self.nodes[x := self.value()].shape
        new = [self.pick(self.extents) if n == 1 else n for n in (1,) * self.number(0, 1) + shape]
        self.apply("broadcast", x, shape=tuple(new))

    def outer(self):
        """Combine every element of one value with each of another's first ones."""
        node = self.nodes[x := self.numeric(self.value())]
        size = self.nodes[y := self.cast(self.value(), node.dtype)].size
        row = self.apply("slice", self.apply("reshape", y, shape=(size,)), ranges=(range(min(size, 17)),))
        self.apply(self.pick(["sub", "mul"]), self.apply("reshape", x, shape=(*node.shape, 1)), row)

    def repeat(self):
        """Repeat a value along an axis, by joining it to itself or by merging a broadcast axis into that one."""
        (x, axis), count = self.with_axis(), self.pick([2, 3, 6])
        before, (extent, *after) = self.nodes[x].shape[:axis], self.nodes[x].shape[axis:]
        if self.number(0, 1):
            self.apply("concat", *[x] * count, axis=axis)
        else:
            x = self.apply("reshape", x, shape=(*before, 1, extent, *after))
            x = self.apply("broadcast", x, shape=(*before, count, extent, *after))
            self.apply("reshape", x, shape=(*before, count * extent, *after))

    def pad(self):
        node = self.nodes[x := self.value()]
        widths = tuple((self.pick([0, 1, 0, 2, 17]), self.pick([0, 1, 0, 3, 16])) for _ in node.shape)
        fill = self.constant(self.pick([0, 2]), node.dtype) if self.number(0, 2) else self.with_shape((), node.dtype)
        self.apply("pad", x, fill, widths=widths)

    def concat(self):
        x, axis = self.with_axis()
        shape, dtype = self.nodes[x].shape, self.nodes[x].dtype
        extents = [self.pick([shape[axis], 1, 3, 0]) for _ in range(self.pick([1, 2, 5]))]
        pieces = [self.with_shape((*shape[:axis], n, *shape[axis + 1 :]), dtype) for n in extents]
        self.apply("concat", *self.draw(st.permutations([x, *pieces])), axis=axis)

    def window(self):
        x, axis = self.with_axis()
        self.apply("window", x, axis=axis, size=self.number(1, 4), stride=self.number(1, 3), dilation=self.number(1, 2))

    def iota(self):
        x, axis = self.with_axis()
        node = self.nodes[x := self.numeric(x)]
        counter = self.apply("iota", size=node.shape[axis], dtype=node.dtype)
        self.apply(
            "add", x, self.apply("reshape", counter, shape=(node.shape[axis], *[1] * len(node.shape[axis + 1 :])))
        )

    def passed_on(self):
        name, x = (
            self.pick(["identity", "barrier", "borrowed"] + ["stop_gradient"] * (not self.is_smooth)),
            self.value(),
        )
        self.apply(name, *[self.constant(1, np.dtype(bool))] * (name == "borrowed"), x)

    def reduce(self):
        x, axis = self.with_axis()
        axes = tuple(n for n in range(len(self.nodes[x].shape)) if n == axis or self.number(0, 3) == 3)
        if (name := self.pick(["sum", "max", "sum", "min", "prod"])) in ("max", "min"):
            result = self.plain_zeros(self.apply(name, x, axes=axes))
        else:
            result = self.summed(name, x := self.numeric(x), axes=axes)
        if self.number(0, 1) and self.nodes[result].dtype != bool:  # As in a normalization.
            self.apply(self.pick(["sub", "mul"]), x, result)

    def matmul(self):
        node = self.nodes[x := self.numeric(self.with_axis()[0])]
        if len(node.shape) == 1:
            node = self.nodes[x := self.apply("reshape", x, shape=(1, node.size))]
        if self.number(0, 3) == 3:  # Both operands read one buffer.
            rank = len(node.shape)
            other = self.apply("transpose", x, order=(*range(rank - 2), rank - 1, rank - 2))
        else:
            batch = tuple(self.pick([n, 1]) for n in node.shape[self.pick([0, 99]) : -2])
            other = self.with_shape((*batch, node.shape[-1], self.pick(self.extents[:23])), node.dtype)
        self.summed("matmul", x, other)

    def conv(self):
        dtype, rank = self.nodes[self.numeric(self.value())].dtype, self.pick([2, 1, 2, 3])
        batch, groups, channels, filters = (
            self.number(1, 3),
            self.pick([1, 1, 3]),
            *(self.pick([5, 1, 2, 17]) for _ in "cf"),
        )
        is_usual = self.number(0, 1) == 0
        taps, strides, dilations = (
            tuple(usual if is_usual else self.number(1, most) for _ in range(rank))
            for usual, most in ((3, 4), (1, 3), (1, 2))
        )
        space = [self.pick([6, 7, 3, 4, 9, 12, 35][: 7 if rank < 3 else 4]) for _ in range(rank)]
        x = self.with_shape((batch, groups, channels, *space), dtype)
        w = self.with_shape((groups, filters, channels, *taps), dtype)
        widths = tuple((self.number(0, 2), self.number(0, 2)) for _ in range(rank))
        self.summed("conv", x, w, strides=strides, dilations=dilations, widths=widths)

    def index(self, shape, axis):
        """Return positions along an axis, of which some lie outside it."""
        own = tuple(self.pick(self.extents[:23]) if n == axis else self.pick([1, x]) for n, x in enumerate(shape))
        if self.number(0, 3) == 3 and not self.is_smooth:
            return self.with_shape(own, np.dtype("int64"))
        return self.new(own, np.dtype("int64"), limit=shape[axis])

    def gather(self):
        x, axis = self.with_axis()
        self.apply("gather", x, self.index(self.nodes[x].shape, axis), axis=axis)

    def scatter(self):
        x, axis = self.with_axis()
        node = self.nodes[x := self.numeric(x)]
        index, combine = self.index(node.shape, axis), self.pick(["add", "set", "maximum", "minimum", "mul"])
        shape = (*node.shape[:axis], self.nodes[index].shape[axis], *node.shape[axis + 1 :])
        result = self.apply("scatter", x, index, self.with_shape(shape, node.dtype), axis=axis, combine=combine)
        if combine in ("maximum", "minimum"):
            self.plain_zeros(result)

    def scan(self):
        (x, axis), combine = self.with_axis(), self.pick(["add", "maximum", "minimum", "mul"])
        if combine in ("add", "mul"):
            self.summed("scan", self.numeric(x), axis=axis, combine=combine)
        else:
            self.plain_zeros(self.apply("scan", self.numeric(x), axis=axis, combine=combine))

    def argsort(self):
        x, axis = self.with_axis()
        self.apply("gather", x, self.apply("argsort", x, axis=axis), axis=axis)

    def write(self):
        node = self.nodes[x := self.numeric(self.value())]
        alike = [n for n in self.parameters if (self.nodes[n].shape, self.nodes[n].dtype) == (node.shape, node.dtype)]
        if not alike or self.number(0, 1):
            self.parameters.append(self.new(node.shape, node.dtype, "parameter"))
            alike = self.parameters[-1:]
        old = target = self.pick(alike)
        if node.shape and self.number(0, 1):
            old = self.apply("slice", old, ranges=tuple(range(n)[::-1] for n in node.shape))
        self.append(Step("write", (target, self.apply("add", old, x)), {}), node)

    def branch(self):
        """Choose in Python between two values. It tests an argument, so that rounding cannot sway it."""
        node = self.nodes[x := self.value()]
        exact = [n for n, step in enumerate(self.steps) if step.name == "argument" and self.nodes[n].size]
        if exact:
            tested = self.nodes[number := self.pick(exact)]
            first = self.apply("slice", number, ranges=(range(1),) * len(tested.shape))
            condition = self.apply("less", self.constant(0, tested.dtype), first)
            other = self.apply("broadcast", self.with_shape(node.shape, node.dtype), shape=node.shape)
            self.append(Step("branch", (condition, x, other), {}), node)


OPERATIONS = {
    "binary": 7,
    "two_views": 3,
    "unary": 5,
    "reduce": 4,
    "transpose": 2,
    "reshape": 2,
    "slice": 2,
    "convert": 2,
    "chain": 2,
    "matmul": 2,
}
OPERATIONS |= dict.fromkeys(
    "select broadcast outer repeat pad concat window iota passed_on conv gather scatter scan argsort".split(), 1
)


@st.composite
def programs(draw, is_smooth=False, is_whole=False, most_elements=MOST_ELEMENTS):
    builder = Builder(draw, is_smooth, is_whole, most_elements)
    builder.new(builder.shape(), builder.dtype())
    names = (
        [name for name, weight in OPERATIONS.items() for _ in range(weight)]
        + ["branch"]
        + ["write"] * 2 * (not is_smooth)
    )
    for _ in range(builder.pick([6, 10, 3, 14, 1, 20, 30])):
        with contextlib.suppress(ValueError):  # The operands do not fit, or the result is too large.
            getattr(builder, builder.pick(names))()
    results = [builder.value(), *(builder.value() for _ in range(builder.number(0, 2)))]
    # Whatever nothing uses is a result too, so that every step counts.
    used = {number for step in builder.steps for number in step.operands}
    results += [n for n, step in enumerate(builder.steps) if n not in used and step.operands]
    return Program(
        builder.steps,
        [number for number in results if number not in builder.hidden],
        builder.number(0, 999),
        "whole" if is_whole else "mild" if is_smooth else builder.pick(["wild", "mild", "sparse"]),
        builder.pick(["usual", "small tasks", "tiny tasks"]),
        builder.pick(["guarded after", "guarded before", "planned"]),
    )

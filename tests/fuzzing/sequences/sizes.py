"""Sequences in which extents and integer arguments change from call to call.

An extent is known here by the expression that gives it in the program: "n", "3" or "v2.shape[0]".
"""

from .source import Sequence, call_with, data_of, definition, listed, program_of, series

DIMENSIONS, INTEGERS = ("n", "m", "k"), ("i", "j")
EXTENTS = (1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 17)

# A row gives the axes of its operands and of its result, as einsum does, and then its code. `*` stands for any leading
# axes and `?` for a new extent. In the code, {x} and {y} are the operands, {a}, {b} and {c} the extents of those axes,
# {s} and {t} any sizes, {p} a small count, {part} and {other} slices, and {test} a condition on sizes.
BROADCASTS = [
    ("*a,a->*a", "{x} + {y}"),
    ("*a,*a->*a", "{x} * {y}"),
    ("*a,*a->*a", "{x} - {y}"),
    ("*ab,a->*ab", "{x} * {y}[:, None]"),
    ("a,b->ab", "{x}[:, None] - {y}"),
    ("*a,*1->*a", "{x} + {y}"),
    ("a->?a", "ops.broadcast_to({x}, ({p}, {a}))"),
    ("*a,*a->*a", "ops.where({x} > 0, {x}, {y})"),
    ("*a->*a", "ops.relu({x})"),
]
RESHAPES = [
    ("*a->?", "{x}.reshape(-1)"),
    ("*ab->*?", "{x}.reshape(*{x}.shape[:-2], {a} * {b})"),
    ("ab->ba", "{x}.reshape({b}, {a})"),
    ("ab->ba", "{x}.reshape(-1, {a})"),
    ("*a->?a", "{x}.reshape(-1, {a})"),
    ("abc->a?", "{x}.reshape({a}, -1)"),
    ("abc->?c", "{x}.reshape({a} * {b}, {c})"),
    ("*a->?2", "{x}.reshape(-1, 2)"),
    ("a->2?", "{x}[: {a} // 2 * 2].reshape(2, {a} // 2)"),
    ("ab->a?2", "{x}[:, {b} % 2 :].reshape({a}, {b} // 2, 2)"),
    ("ab->?", "{x}.T.flatten()"),
    ("*a->*1a", "{x}.unsqueeze(-2)"),
    ("*a->?", "{x}.squeeze().reshape(-1) * {x}.squeeze().ndim"),
    ("ab->ba", "{x}.T"),
    ("*ab->*ba", "{x}.swapaxes(-1, -2)"),
    ("abc->cab", "{x}.permute(2, 0, 1)"),
]
SLICES = [
    ("*a->*?", "{x}[..., {part}]"),
    ("*a->*?", "{x}[..., {part}]"),
    ("*ab->*?b", "{x}[..., {part}, :]"),
    ("*ab->*??", "{x}[..., {part}, {other}]"),
    ("*a->*?", "{x}[..., 1:] - {x}[..., :-1]"),
    ("*ab->*b", "{x}[..., {s}, :]"),
    ("*ab->*a", "{x}[..., {b} // 2]"),
    ("*ab->*b", "{x}[..., -1, :]"),
    ("*a->*?", "{x}.narrow(-1, {a} // 3, {a} // 2)"),
    ("*a->*a", "assigned({x}, (..., slice({s}, None)), 7)"),
    ("*a->*a", "assigned({x}, (..., slice(None, {a} // 2)), {x}[..., {a} - {a} // 2 :])"),
    ("*a->*?", "ops.gather({x}, ops.arange({p}) % {a}, -1)"),
    ("*a->*a", "{x}[..., {a} - 1 - ops.arange({a})]"),
    ("*a->*2", "{x}[..., [0, {s}]]"),
    ("ab->a", "{x}[ops.arange({a}), ops.arange({a}) % {b}]"),
    ("*a->?", "{x}[{x} > 0]"),
]
JOINS = [
    ("*a,*b->*?", "ops.cat([{x}, {y}], -1)"),
    ("ab,cb->?b", "ops.cat([{x}, {y}, {x}])"),
    ("*a,*a->2*a", "ops.stack([{x}, {y}])"),
    ("*a,*a->*a2", "ops.stack([{x}, {y}], -1)"),
    ("*a->*?", "ops.split({x}, 2, -1)[-1]"),
    ("*a->*?", "ops.split({x}, [{a} // 2, {a} - {a} // 2], -1)[1]"),
    ("*a->*?", "ops.chunk({x}, 2, -1)[0]"),
    ("*a->*?", "ops.pad({x}, (1, {p}))"),
    ("*a->*?", "ops.pad({x}, (0, -{a} % 4), value=2.0)"),
    ("*ab->*??", "ops.pad({x}, ({p}, 0, 1, 1))"),
    ("*a->*a", "ops.flip({x}, (-1,))"),
    ("*a->*a", "{x} - ops.flip({x}, (0,))"),
    ("*a->*a", "ops.roll({x}, {s}, -1)"),
    ("*a->*?", "ops.tile({x}, ({p},))"),
    ("ab->?b", "ops.tile({x}, (2, 1))"),
    ("*a->*?", "ops.repeat_interleave({x}, 2, -1)"),
]
REDUCTIONS = [
    ("*ab->*a", "{x}.sum(-1)"),
    ("*ab->*b", "{x}.sum(-2)"),
    ("*a->*1", "{x}.sum(-1, keepdims=True)"),
    ("*a->*a", "{x} - {x}.sum()"),
    ("*ab->*a", "{x}.amax(-1)"),
    ("*a->*a", "{x} - {x}.amin(0, keepdims=True)"),
    ("*a->*a", "{x} + {x}.argmax(-1, keepdims=True)"),
    ("*ab->*b", "{x}.mean(-2)"),
    ("*a->*a", "{x} - {x}.mean()"),
    ("*a->*1", "{x}.var(-1, keepdims=True)"),
    ("*a->*a", "ops.softmax({x}, -1)"),
    ("*a->*a", "ops.log_softmax({x}, 0)"),
    ("*a->*a", "{x}.cumsum(-1)"),
    ("*a->*a", "{x}.cumsum(0)"),
]
PRODUCTS = [
    ("*ab,bc->*ac", "{x} @ {y}"),
    ("*ab,b->*a", "{x} @ {y}"),
    ("*ab->*aa", "{x} @ {x}.swapaxes(-1, -2)"),
    ("ab,ac->bc", "{x}.T @ {y}"),
    ("ab,33->??", "ops.conv2d({x}[None, None], {y}[None, None], stride={stride}, pad_mode='same')[0, 0]"),
    ("abc,22->a??", "ops.conv2d({x}[:, None], {y}[None, None], stride={stride})[:, 0]"),
    ("ab,3->a?", "ops.conv1d({x}[:, None], {y}[None, None], stride={stride}, pad_mode='pad', padding=1)[:, 0]"),
    ("ab->??", "ops.max_pool2d({x}[None, None], 2, {stride})[0, 0]"),
    ("ab->??", "ops.max_pool2d({x}[None, None], 3, 2, 1, ceil_mode=True)[0, 0]"),
    ("ab->??", "ops.avg_pool2d({x}[None, None], 2, {stride})[0, 0]"),
]
NUMBERS = [
    ("*a->*a", "{x} + ops.arange({a})"),
    ("a->a?", "{x}[:, None] * ops.arange({s}, {t}, {stride})"),
    ("*a->*?", "ops.cat([{x}, ops.ones((*{x}.shape[:-1], {p}), {x}.dtype)], -1)"),
    ("*a->*a", "{x} + ops.full(({a},), {s}, dtype={x}.dtype)"),
    ("*ab->*ab", "{x} * ops.tril(ops.ones(({a}, {b}), {x}.dtype))"),
    ("*ab->*ab", "ops.triu({x}, {s})"),
    ("*ab->*ab", "{x} + ops.eye({a}, {b}, {x}.dtype)"),
    ("*a->*a", "{x} * (ops.arange({a}) < {s})"),
    ("*a->*a", "{x} * {s}"),
    ("*a->*a", "{s} - {x}"),
    ("*a->*a", "{x} + len({x}) + {x}.size"),
    ("*a->*a", "{x} + Tensor({s})"),
    ("*a->*a", "{x} * (1 / {s})"),
    ("*a->*a", "{x} / {a} ** 0.5"),
    ("*a->*a", "{x} / math.sqrt({a} + 1)"),
    ("*a->*a", "{x} + math.ceil({s} / 2) + int({t} * 0.75)"),
]
PYTHON = [
    ("*a->*a", "{x} * 2 if {test} else {x} - 1"),
    ("*a->*?", "{x}[..., 1:] if {test} else {x}"),
    ("*a->*a", "{x}\nif {test}:\n    {v} = -{v}"),
    ("*a->*a", "{x}\nif {test} and {s} > 5:\n    raise KeyError({s})"),
    ("*a->*a", "{x}\nfor step in range({p}):\n    {v} = {v} + step"),
    ("*ab->*b", "{x}.sum(-2)\nfor row in range(0, {a}, 4):\n    {v} = {v} - {x}[..., row, :]"),
    ("*a->*?", "{x}\nwhile {v}.shape[-1] > 3:\n    {v} = {v}[..., ::2]"),
    ("ab->?", "ops.stack([row.sum() for row in {x}[:3]])"),
    ("*a->*a", "{x} * {{1: 2, 2: 3, 4: -1}}.get({s}, 5)"),
    ("*a->*a", "{x} * {{0: 4, 1: 2, 2: 3}}[{s} % 4]"),
    ("*a->*a", "{x} + [3, 1, 4, 1, 5, 9, 2, 6][{s}]"),
    ("*a->*a", "{x} + len([0] * {s}) + len(str({t}))"),
    ("*a->*a", "{x} + isinstance({s}, int) + sorted([{s}, {t}, 3])[1]"),
]
FAMILIES = [BROADCASTS, RESHAPES, RESHAPES, SLICES, SLICES, JOINS, REDUCTIONS, PRODUCTS, NUMBERS, PYTHON]

# The modes may round these differently. Such a program is in float64, and takes no tie for granted afterwards.
ROUNDING = ("mean", ".var", "softmax", "avg_pool", " / ")
TIES = ("where", "relu", "amax", "amin", "argmax", "max_pool", "{x} > 0")
ARITHMETIC = ["{}"] * 6 + [
    "({} - 1)",
    "({} + 1)",
    "({} // 2)",
    "({} % 3)",
    "(-{})",
    "(-{} // 2)",
    "(2 * {})",
    "({} - {})",
    "({} * {} % 5)",
    "min({}, {})",
    "max({} - 2, 1)",
    "abs({} - 4)",
]
TESTS = ["{} > 3", "{} == {}", "{} != {}", "{} < {}", "{} % 2", "{} == 1", "not {}", "{} in (2, 3, 8)", "2 <= {} < 6"]


def bind(pattern, shape, extents):
    """Return `extents` with what a pattern's letters stand for in a shape, or None if the shape does not fit."""
    letters = pattern.lstrip("*")
    leading = len(shape) - len(letters)
    if leading < 0 or (leading and letters == pattern):
        return None
    extents = dict(extents)
    if letters != pattern and extents.setdefault("*", shape[:leading]) != shape[:leading]:
        return None
    for letter, extent in zip(letters, shape[leading:], strict=True):
        if (letter if letter.isdigit() else extents.setdefault(letter, extent)) != extent:
            return None
    return extents


def shape_of(pattern, extents):
    shape = []
    for letter in pattern:
        shape += extents["*"] if letter == "*" else [extents.get(letter, letter)]
    return tuple(shape)


class Builder:
    def __init__(self, random):
        self.random, self.lines, self.is_rounded = random, [], False
        self.shapes = {}  # Of every tensor, by its name.
        self.arguments = {}  # The dimensions that the caller gives each tensor argument.
        self.sources = {}  # Where the program reads each dimension.
        self.integers = set()
        self.last = self.argument(random.choice(["n", "nm", "nm", "nm", "nm", "n4", "3n", "nn", "nmk", "n2m"]))

    def argument(self, shape):
        name = f"x{len(self.arguments)}"
        self.shapes[name], self.arguments[name] = tuple(shape), list(shape)
        for axis, extent in enumerate(shape):
            if extent in self.sources and self.random.random() < 0.08:  # It fits only while two sizes coincide.
                self.arguments[name][axis] = self.random.choice(DIMENSIONS)
            elif extent in DIMENSIONS:
                self.sources.setdefault(extent, f"{name}.shape[{axis}]")
        return name

    def plain_size(self):
        if self.random.random() < 0.3:
            self.integers.add(name := self.random.choice(INTEGERS))
            return name
        return self.random.choice([*self.sources, *(x for x in self.shapes[self.last] if not x.isdigit())])

    def filled(self, choices):
        template = self.random.choice(choices)
        return template.format(*(self.plain_size() for _ in range(template.count("{}"))))

    def part(self):
        start, stop = (
            self.random.choice(["", "", str(self.random.randint(-3, 4)), None, None]) for _ in ("start", "stop")
        )
        bounds = [self.filled(ARITHMETIC) if bound is None else bound for bound in (start, stop)]
        step = self.random.choice(["", "", "", "", ":2", ":3", ":-1", ":-2", None])
        return ":".join(bounds) + (self.filled([":{} % 3 + 1", ":{}"]) if step is None else step)

    def partner(self, pattern, extents):
        """Return a second operand and the extents with its own: an earlier tensor, a new argument or a ramp."""
        fitting = [(name, bound) for name, shape in self.shapes.items() if (bound := bind(pattern, shape, extents))]
        if fitting and self.random.random() < 0.4:
            return self.random.choice(fitting)
        extents = {letter: self.random.choice([*DIMENSIONS, "3"]) for letter in pattern if letter.isalpha()} | extents
        shape = shape_of(pattern, extents)
        if all(extent in DIMENSIONS or extent.isdigit() for extent in shape):
            return self.argument(shape), extents
        for extent in shape:
            if extent in DIMENSIONS and extent not in self.sources:
                self.argument([extent])
        return f"ramp({', '.join(shape)})", extents

    def add_operation(self):
        """Apply an operation to the last tensor, and return whether one fitted."""
        axes, code = self.random.choice(self.random.choice(FAMILIES))
        operands, result = axes.split("->")
        first, _, second = operands.partition(",")
        extents = bind(first, self.shapes[self.last], {})
        if extents is None or len(shape_of(result, extents)) > 3:
            return False
        if self.is_rounded and any(word in code for word in TIES):
            return False
        name = f"v{len(self.lines)}"
        fields = {"x": self.last, "v": name, "stride": self.random.choice([1, 2, 2, 3])}
        if second:
            fields["y"], extents = self.partner(second, extents)
        draws = {
            "s": lambda: self.filled(ARITHMETIC),
            "t": lambda: self.filled(ARITHMETIC),
            "p": lambda: self.filled(["{} % 3", "{} % 2 + 1", "min({}, 4)", "{} // 4"]),
            "test": lambda: self.filled(TESTS),
            "part": self.part,
            "other": self.part,
        }
        fields |= {field: draw() for field, draw in draws.items() if f"{{{field}}}" in code}
        self.lines.append(f"{name} = {code.format(**fields, **extents)}")
        shape = shape_of(result, extents)
        self.shapes[name] = tuple(f"{name}.shape[{axis}]" if x == "?" else x for axis, x in enumerate(shape))
        self.last, self.is_rounded = name, self.is_rounded or any(word in code for word in ROUNDING)
        return True


def dimensions_of(random, count):
    """Return each dimension's extent in each call. Two may coincide at first, and any may be 0 now and then."""
    extents = {name: series(random, count, EXTENTS) for name in DIMENSIONS}
    if len(set(extents["n"])) == 1:
        extents["n"] = [random.choice(EXTENTS) for _ in range(count)]
    for name in DIMENSIONS[1:]:
        if random.random() < 0.3:
            together = random.randint(2, count - 1)
            extents[name][:together] = extents["n"][:together]
    if random.random() < 0.25:
        extents[random.choice(DIMENSIONS[:2])][random.randrange(count)] = 0
    return extents


def draw_sizes(random):
    builder, has_gradient = Builder(random), random.random() < 0.3
    for _ in range(random.choice([1, 1, 2, 2] if has_gradient else [1, 2, 2, 3, 4])):
        while not builder.add_operation():
            pass
    last = builder.last
    if has_gradient:
        result = random.choice([f"({last} * {last}).sum()", f"({last} * ramp(*{last}.shape)).sum()"])
    else:
        size = builder.filled([*ARITHMETIC, "{} / 2", "{} > 2", "[{}, {}]"])
        result = random.choice([last, last, f"{last}, {last}.shape", f"{last}, {size}"])
    body = [*(f"{name} = {source}" for name, source in builder.sources.items()), *builder.lines, f"return {result}"]
    integers = sorted(builder.integers)
    gradient = listed(range(len(builder.arguments))) if has_gradient else None
    lines, call = definition(random, [*builder.arguments, *integers], body, gradient)
    lines.append(call)

    count = random.randint(5, 8)
    numbers = dimensions_of(random, count) | {name: series(random, count, range(-3, 9)) for name in integers}
    for call in range(count):
        now = {name: values[call] for name, values in numbers.items()}
        tensors = [data_of(random, [now.get(x, x) for x in shape]) for shape in builder.arguments.values()]
        lines.append(call_with([*tensors, *(now[name] for name in integers)]))
    return Sequence(program_of(lines), dtype="float64" if builder.is_rounded else "float32", has_effects=False)

"""Sequences that take slices and transposes and write into them, their bases, or both.

Each line is tried in NumPy on every shape of the sequence, and kept only if it fits them all.
"""

from .reference import Reference
from .source import Sequence, call_with, data_of, definition, program_of

SHAPES = [(4,), (5,), (3, 4), (3, 4), (4, 4), (4, 2), (2, 3, 2)]
SLICES = [":", ":", "1:", ":-1", ":2", "1:3", "-2:", "::2", "1::2", "::-1", "::-2", "2:0:-1", "1:9", "2:2", "i:", ":i"]
POSITIONS = ["0", "1", "-1", "-2", "2", "i"]
INTEGERS = (0, 1, -1)  # What the argument `i` may be.

# {a} and {b} are tensors, and {i} and {j} basic indices.
MOVEMENTS = ["{a}[{i}]"] * 6 + [
    "{a}[{i}][{j}]",
    "{a}.T",
    "{a}.T[{i}]",
    "{a}.swapaxes(0, -1)",
    "{a}.permute(2, 0, 1)",
    "{a}.view(-1)",
    "{a}.view(2, -1)",
    "{a}.view(-1)[{i}]",
]
READS = ["{a} * 2", "{a} + {b}", "{a}[{i}] + 1", "{a}.sum(0)", "{a}.copy()", "{a} * 1"]
WRITES = [
    "{a}[{i}] = {number}",
    "{a}[{i}] = {number}",
    "{a}[{i}] = {b}",
    "{a}[{i}] = {b}[{j}]",
    "{a}[{i}] = {b}[{j}]",
    "{a}[{i}] = {a}[{j}]",
    "{a}[{i}] = {a}[{j}] + 1",
    "{a}[{i}] = {a}[{i}] * 2",
    "{a}[{i}] = {b}.sum()",
    "{a}[{i}] += {b}[{j}]",
    "{a}[{i}] -= 1",
    "{a}[{i}], {a}[{j}] = {a}[{j}], {a}[{i}]",
    "{a}[{i}][{j}] = {number}",
    "{a}.T[{i}] = {b}[{j}]",
    "for row in range(2):\n    {a}[row] = {a}[row - 1] + row",
    "{a}.add_({number})",
    "{a}.add_({b})",
    "{a}[{i}].add_({b}[{j}])",
    "{a}.sub_({b}[{j}])",
    "{a}.mul_(-2)",
    "{a}.copy_({b})",
    "{a}[{i}].fill_({number})",
    "{a}.zero_()",
]


def index_of(random):
    parts = [random.choice(random.choice([SLICES, SLICES, POSITIONS])) for _ in range(random.choice([1, 1, 2, 2, 3]))]
    for extra, chance in ("None", 0.1), ("...", 0.15):
        if random.random() < chance:
            parts.insert(random.randint(0, len(parts)), extra)
    return random.choice(["...", "()"]) if random.random() < 0.04 else ", ".join(parts)


class Builder:
    """Draws lines over named tensors. Each trial is a namespace of NumPy tensors, for one shape and one `i`."""

    def __init__(self, random, shapes):
        self.random, self.names, self.count = random, [], 0
        self.trials = [{"shape": shape, "i": i} for shape in shapes for i in INTEGERS]
        for trial in self.trials:
            trial |= Reference(has_views=True, dtype="float32").names()
            trial["self"] = trial["nn"].Cell()

    def run(self, line):
        code = compile(line, "<trial>", "exec")
        for trial in self.trials:
            exec(code, trial)

    def add_root(self, name):
        self.run(f"{name} = data(shape, seed=0)")
        self.names.append(name)

    def line(self, templates, target=None, among=None, has_integer=True):
        """Return a line that fits. With a target, it assigns a new tensor of that name."""
        names, template = among or self.names, self.random.choice(templates)
        for attempt in range(1, 1000):
            if attempt % 15 == 0:  # Keeping a template for some attempts lets those that seldom fit be drawn too.
                template = self.random.choice(templates)
            line = template.format(
                a=self.random.choice([*names, *names[-2:]]),
                b=self.random.choice(names),
                i=index_of(self.random),
                j=index_of(self.random),
                number=self.random.choice(["7", "-5", "0", "0.5", "i"]),
            )
            if not has_integer and "i" in compile(line, "<trial>", "exec").co_names:
                continue
            line = f"{target} = {line}" if target else line
            try:
                self.run(line)
            except (IndexError, ValueError):
                continue
            if target:
                self.names.append(target)
            return line
        raise AssertionError(f"nothing fits {names}")

    def statement(self):
        templates = self.random.choice([MOVEMENTS, MOVEMENTS, READS, WRITES, WRITES, WRITES])
        self.count += 1
        return self.line(templates, None if templates is WRITES else f"v{self.count}")


def draw_writes(random, has_views, has_aliases=False):
    """With `has_aliases`, arguments share memory with each other or with attributes, and results with either."""
    shape, count = random.choice(SHAPES), random.randint(5, 8)
    shapes = [shape] * count
    if random.random() < 0.3:
        shapes = [(shape[0] + random.randint(0, 3), *shape[1:]) for _ in shapes]
    builder = Builder(random, sorted({shape, *shapes}))
    has_gradient = not has_aliases and random.random() < 0.35

    # The state keeps the first shape, while that of the argument may change.
    setup, state = [], random.choice([[], ["self.buffer"], ["self.weight"], ["self.buffer", "self.weight"]])
    for name in state:
        value = data_of(random, shape)
        setup.append(f"{name} = Parameter({value})" if name == "self.weight" else f"{name} = {value}")
        builder.run(setup[-1])
        builder.names.append(name)
    if state and random.random() < 0.3:  # A view that outlives the calls.
        setup.append(builder.line(MOVEMENTS, "self.part", has_integer=False))
    builder.add_root("x")
    parameters, second = ["x", "i"], []
    if has_aliases:
        second = [builder.line(["{a}", "{a}", *MOVEMENTS], "z", has_integer=False)]
        parameters.append("z")
    outer = list(builder.names)

    body = [builder.line(READS, "v0")] if random.random() < 0.5 else []
    body += [builder.statement() for _ in range(random.randint(0, 2 if has_gradient else 3))]
    body.append(builder.line(WRITES))
    inner = [name for name in builder.names if name not in outer]
    gradient = None
    if has_gradient:
        terms = [*inner[-2:], random.choice(outer)]
        body.append(f"return {' + '.join(f'({name} * {name}).sum()' for name in terms)}")
        gradient = "0, [net.weight]" if "self.weight" in state else "0"
    elif has_aliases:
        # A call returns a Parameter's value, which NumPy has no word for.
        is_weight = {"self.weight", *(["z"] if second == ["z = self.weight"] else [])}.__contains__
        returned = [f"{name} * 1" if is_weight(name) else name for name in [random.choice(builder.names), *inner]]
        body.append(f"return [{', '.join(returned)}]")
    else:
        body.append(f"return [{', '.join(f'{name} * 1' for name in [*inner, random.choice(outer)])}]")
    lines, call = definition(random, parameters, body, gradient)

    calls = []
    integers = random.choice([INTEGERS, INTEGERS[:1], INTEGERS[1:2]])
    for number, now in enumerate(shapes):
        if not number or now != shapes[number - 1] or random.random() < 0.6:
            calls += [f"x = {data_of(random, now)}", *second]
        if random.random() < 0.15:
            calls.append(builder.line(WRITES, among=outer, has_integer=False))
        elif random.random() < 0.15:
            calls.append(f"kept.append({builder.line(['{a}[{i}]', '{a} * 1'], among=outer, has_integer=False)})")
        arguments = ["x", random.choice(integers), *parameters[2:]]
        if has_aliases and random.random() < 0.5:
            calls += [f"kept.append(attempt(call, {', '.join(map(str, arguments))}))", "yield kept[-1], locals()"]
            calls += [f"kept[-1][{random.choice([0, -1])}].add_(1)"] * random.randint(0, 1)
        else:
            calls.append(call_with(arguments))
    lines += [line.replace("self.", "net.") for line in [*setup, call, "kept = []", *calls]]
    return Sequence(program_of(lines), has_views=has_views, has_reference=True)

"""Sequences of a function that reads and changes Python state, which its caller changes too."""

import re
import string

from .source import Sequence, call_with, data_of, definition, indented, program_of

WIDTH = 3

# Where a variable may live: how the function spells it, and the line that makes its holder. The caller says `net` for
# `self`. The holders whose names start with `passed` are arguments.
HOLDERS = [
    ("self.{}", None),
    ("self.{}", None),
    ("self.{}", None),
    ("self.inner.{}", "net.inner = nn.Cell()"),
    ("self.table['{}']", "net.table = {}"),
    ("self.box.{}", "net.box = Box()"),
    ("self.slots[{slot}]", "net.slots = [None] * 4"),
    ("box.{}", "box = Box()"),
    ("record.{field}", "record = Record()"),
    ("table['{}']", "table = {}"),
    ("slots[{slot}]", "slots = [None] * 4"),
    ("nested['rows'][{slot}]", "nested = {'rows': [None] * 4}"),
    ("passed_box.{}", "passed_box = Box()"),
    ("passed_record.{field}", "passed_record = Record()"),
    ("passed_table['{}']", "passed_table = {}"),
    ("passed_slots[{slot}]", "passed_slots = [None] * 4"),
    ("{}", None),  # In the closure.
    ("{capitals}", None),  # A global.
]
FIELDS = ("first", "second", "third", "fourth")

# For each sort of variable: its first values, what the function does with it, and what the caller does between calls.
# {v} is the variable, {other} another tensor variable and {new} new data. `x` is the argument, and `y` the result.
SORTS = {
    "tensor": (
        ["{new}"],
        [
            "{v} = {v} + x",
            "{v} = y",
            "{v} = x",
            "{v} = y * 2",
            "{v} += y",
            "y = y + {v}",
            "y = y + {v} * x",
            "{v}.add_(x)",
            "{v}[0] = y[1]",
            "{v}[1:] = {v}[:-1]",
            "old = {v}\n{v} = old - x\ny = y + old",
            "old = {v} * 2\n{v}[::2] = x[1]\ny = y + old",
            "{v} = {other}",
            "{v}, {other} = {other}, {v}",
            "{v} = {other} = y + 1",
            "{v}.add_(1)\ny = y + {other}",
            "y = y + ({v} is {other})",
        ],
        ["{v} = {new}", "{v} = {other}", "{v}[1] = 9", "{v}.add_(1)", "kept.append({v})", "{v} = x"],
    ),
    "parameter": (
        ["Parameter({new})"],
        ["y = y + {v} * x", "ops.assign_add({v}, x)", "ops.assign({v}, y)", "{v}[1] = y[0]", "y = y - {v}"],
        ["{v}.set_data({new})", "{v}[0] = 4"],
    ),
    "count": (
        ["0", "0", "1", "-2"],
        [
            "{v} += 1",
            "{v} += 1\ny = y * {v}",
            "y = y + {v}\n{v} += 2",
            "{v} = ({v} + 1) % 3",
            "{v} += len(x)",
            "{v} = max({v}, step)",
            "y = y + x[{v} % 3]",
            "y = y + x[: {v}].sum()",
            "if {v} % 2:\n    y = -y",
            "{v} += 1\nif {v} >= 3:\n    {v} = 0\n    y = y * 2",
            "{v} += int(x[0])",
        ],
        ["{v} = 0", "{v} += 5", "{v} = 1"],
    ),
    "rate": (
        ["1.0", "0.5", "0"],
        [
            "{v} *= 0.5",
            "{v} += 0.25\ny = y * {v}",
            "y = y + {v}\n{v} = {v} * 0.5 + 1",
            "if {v} > 1:\n    y = y + 1",
            "{v} += y.sum().item()",
            "{v} = step / 4",
            "{v} = min({v} + 0.5, 2.0)",
        ],
        ["{v} = 1.0", "{v} *= 2", "{v} = 3"],
    ),
    "flag": (
        ["False", "True"],
        ["{v} = not {v}", "if {v}:\n    y = y * 2", "if not {v}:\n    {v} = True\n    y = y + 1", "{v} = step > 1"],
        ["{v} = False", "{v} = not {v}"],
    ),
    "cache": (
        ["None"],
        [
            "{v} = y[None] if {v} is None else ops.cat([{v}, y[None]])",
            "{v} = x[None] if {v} is None else ops.cat([{v}, x[None]])\ny = y + {v}.sum(0)",
            "{v} = x[None] if {v} is None else ops.cat([{v}, x[None]])[-3:]\ny = y + {v}[0]",
            "if {v} is None:\n    {v} = y[None] * 2",
            "if {v} is not None:\n    y = y + len({v}) + {v}[-1]",
            "if {v} is not None and len({v}) > 3:\n    {v} = None",
        ],
        ["{v} = None", "{v} = {new}[None]", "{v} = None if {v} is None else {v}[:1] * 1", "kept.append({v})"],
    ),
    "log": (
        ["[]"],
        [
            "{v}.append(y)",
            "{v}.append(y.sum())",
            "{v}.append((step, 'seen'))",
            "{v} += [x, 1]",
            "{v}.append({{'y': y}})",
        ],
        ["{v}.clear()", "{v} = []", "kept.append({v})", "{v}.append('caller')"],
    ),
    "history": (
        ["[]", "[{new}]", "deque(maxlen=2)"],
        [
            "{v}.append(y)",
            "{v}.append(x * 2)\ny = y + {v}[0]",
            "{v}.append(x)\nif len({v}) > 2:\n    del {v}[0]",
            "y = y + len({v})",
            "if {v}:\n    y = y + {v}[-1]",
            "if {v}:\n    y = y - {v}.pop()",
            "for item in {v}:\n    y = y + item",
            "{v} = [y, *{v}][:2]",
            "{v}.reverse()",
        ],
        ["{v}.clear()", "{v} = []", "{v}.append({new})", "kept.append({v})"],
    ),
    "memo": (
        ["{{}}"],
        [
            "{v}[step] = y",
            "{v}['calls'] = {v}.get('calls', 0) + 1",
            "y = y + {v}.setdefault(step % 2, x * 2)",
            "if 'last' in {v}:\n    y = y + {v}['last']\n{v}['last'] = x",
            "y = y + {v}.pop('last', 1)",
            "{v}.update(last=y, calls=0)",
            "y = y + len({v})",
        ],
        ["{v}.clear()", "{v} = {{}}", "{v}['last'] = {new}", "kept.append({v})"],
    ),
}
DRAWN_SORTS = [*SORTS, "tensor", "tensor", "tensor", "count", "count", "cache"]
CONDITIONS = ["step % 2", "step > 1", "x[0] > 0"]


def draw_variables(random):
    """Return the sort of each variable by its spelling, and the lines that make their holders."""
    variables, holders = {}, []
    for slot in range(random.choice([1, 2, 2, 3, 4])):
        is_second_name = list(variables.values()) == ["tensor"] and random.random() < 0.5
        sort = "tensor" if is_second_name else random.choice(DRAWN_SORTS)
        spelling, holder = random.choice(HOLDERS)
        name = f"{sort}_{string.ascii_lowercase[slot]}"
        variables[spelling.format(name, slot=slot, field=FIELDS[slot], capitals=name.upper())] = sort
        if holder and holder not in holders:
            holders.append(holder)
    return variables, holders


def draw_state(random):
    variables, holders = draw_variables(random)
    tensors = [variable for variable, sort in variables.items() if sort == "tensor"]

    def filled(choices, variable):
        other = random.choice([tensor for tensor in tensors if tensor != variable] or [variable])
        return random.choice(choices).format(v=variable, other=other, new=data_of(random, [WIDTH]))

    def by_caller(line):
        return re.sub(r"\bself\b", "net", line)

    statements = []
    for variable in [*variables, *random.choices(list(variables), k=random.randint(0, 2))]:
        statement = filled(SORTS[variables[variable]][1], variable)
        if random.random() < 0.12:
            statement = "\n".join([f"if {random.choice(CONDITIONS)}:", *indented([statement])])
        statements.append(statement)
    random.shuffle(statements)

    names = [variable for variable in variables if variable.isidentifier()]
    shared = [f"global {name}" for name in names if name.isupper()]
    enclosed = [f"nonlocal {name}" for name in names if not name.isupper()]
    passed = [holder.split()[0] for holder in holders if holder.startswith("passed")]
    gradient = None
    if random.random() < 0.3:
        weights = [by_caller(variable) for variable, sort in variables.items() if sort == "parameter"]
        gradient = f"0, [{', '.join(weights)}]" if weights else "0"
    numbers = [variable for variable, sort in variables.items() if sort in ("count", "rate", "flag")]
    result = "(y * x).sum()" if gradient else ", ".join(["y * 1", *numbers[: random.randint(0, 1)]])
    body = [*shared, *enclosed, "y = x + 1", *statements, f"return {result}"]
    lines, call = definition(random, ["x", "step", *passed], body, gradient)

    lines = [*shared, *lines, *holders, "kept = []"]
    lines += [by_caller(f"{variable} = {filled(SORTS[sort][0], variable)}") for variable, sort in variables.items()]
    if len(tensors) > 1 and random.random() < 0.4:
        lines.append(by_caller(f"{tensors[1]} = {tensors[0]}"))
    lines.append(call)
    steps = random.choice([[1], [1], [0, 1], range(5)])
    meddling = random.choice([0, 0.2, 0.5])
    for number in range(random.randint(5, 8)):
        if number and random.random() < meddling:
            variable = random.choice(list(variables))
            lines.append(by_caller(filled(SORTS[variables[variable]][2], variable)))
        if not number or random.random() < 0.8:
            lines.append(f"x = {data_of(random, [WIDTH])}")
        # Under `grad`, the argument is a tensor of its own even if the state holds it too.
        lines.append(call_with(["x * 1" if gradient else "x", random.choice(steps), *passed]))
    return Sequence(program_of(lines))

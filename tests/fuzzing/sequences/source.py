"""The text of a sequence, and the parts of it that all kinds share."""

import textwrap
from typing import NamedTuple


class Sequence(NamedTuple):
    source: str
    has_views: bool = False
    dtype: str = "float32"
    has_reference: bool = False  # Whether NumPy can run it too.
    has_effects: bool = True  # A compiled call that raises writes nothing, so then an error ends the comparison.


def indented(lines):
    return [textwrap.indent(line, "    ") for line in lines]


def listed(items):
    """Return the text of a tuple."""
    items = [str(item) for item in items]
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def data_of(random, shape):
    return f"data({listed(shape)}, seed={random.randrange(100)})"


def definition(random, parameters, body, gradient=None):
    """Return lines that define a Cell, `net`, and `call`, which reaches the body in one of the ways to compile.

    `gradient` is the text of the arguments that follow the function in `value_and_grad`.
    """
    signature = ", ".join(["self", *parameters])
    lines = ["class Net(nn.Cell):", *indented([f"def construct({signature}):", *indented(body)]), "net = Net()"]
    ways = ["net", "net", "jit(net.construct)"]
    if gradient:
        ways = [
            f"value_and_grad(net, {gradient})",
            f"jit(value_and_grad(net.construct, {gradient}))",
            f"value_and_grad(jit(net.construct), {gradient})",
        ]
    return lines, f"call = {random.choice(ways)}"


def call_with(arguments):
    return f"yield attempt(call, {', '.join(map(str, arguments))}), locals()"


def program_of(lines):
    return "\n".join(["def program():", *indented(lines)]) + "\n"


def series(random, count, choices):
    """Return a number for each call: one that stays, climbs, changes late, or changes at any time."""
    first, way = random.choice(choices), random.choice(["stays", "climbs", "late", "any", "any", "any"])
    if way == "stays":
        return [first] * count
    if way == "climbs":
        return [min(choices) + call for call in range(count)]
    steady = random.randint(2, count - 2) if way == "late" else 0
    return [first] * steady + [random.choice(choices) for _ in range(count - steady)]

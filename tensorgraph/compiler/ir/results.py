"""Reading a node that has several results."""

from collections.abc import Sequence

from .node import ArrayType, Kind, Node, Primitive, Typed

# The first extent of a tape: a list of arrays whose length is known only at run time. Only loops read one.
TAPE = -1
WHILE = -2  # In place of a loop's number of iterations: for as long as its first carry is true.


def _decomposed(node: Node) -> Node | None:
    """Return a composite's result as other primitives compute it."""
    (source,), number = node.operands, node.params["number"]
    decompose = source.primitive.implement or source.primitive.decompose
    return decompose(*source.operands, **source.params)[number] if decompose else None


result = Primitive(
    "result",
    Kind.RESULT,
    lambda source, number: source.types[number],
    lambda values, number: values[number],
    simplifications=(_decomposed,),
)


def results_of(source: Node) -> list[Node]:
    """Return a node for each of a node's results."""
    nodes = [result(source, number=number) for number in range(len(source.types))]
    for node in nodes:
        node.location = source.location
    return nodes


def passed_through(node: Node) -> Node | None:
    """Return the operand that a composite hands on as this result, if it does."""
    found = _decomposed(node) if node.primitive is result else None
    return found if found and found in node.operands[0].operands else None


def types_of(values: Sequence[Typed]) -> tuple[ArrayType, ...]:
    """Return the shape and dtype of each."""
    return tuple((value.shape, value.dtype) for value in values)


def is_tape(node: Node) -> bool:
    """Tell whether a node's value is a tape."""
    return node.shape[:1] == (TAPE,)

"""The two records that graphs are made of, and the one way to walk a graph."""

from __future__ import annotations

import enum
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from ..errors import Location

Shape: TypeAlias = tuple[int, ...]
Type: TypeAlias = tuple[Shape, np.dtype]

_serials = itertools.count()


def now() -> int:
    """Return a number above the `serial` of every node so far, and below that of every node to come."""
    return next(_serials)


class Typed(Protocol):
    """An array or a node."""

    @property
    def shape(self) -> Shape:
        """The extent of each axis."""

    @property
    def dtype(self) -> np.dtype:
        """The type of the elements."""


class Kind(enum.Enum):
    """How a primitive's result depends on its operands, which is all that fusion asks."""

    LEAF = enum.auto()
    ELEMENTWISE = enum.auto()
    MOVEMENT = enum.auto()
    REDUCTION = enum.auto()
    PRODUCT = enum.auto()  # A sum of products of two operands, which it reads from memory.
    GATHER = enum.auto()
    ROUTINE = enum.auto()  # Works on whole arrays in memory, in an order that matters.
    CALL = enum.auto()  # Runs in Python, between kernels. Its value is a list, and `result` picks from that.
    RESULT = enum.auto()


class Linear(enum.Enum):
    """In which operands a primitive is linear."""

    NONE = enum.auto()
    FIRST = enum.auto()
    EACH = enum.auto()  # In any one, while the others stay as they are.
    ALL = enum.auto()  # In all of them together.


@dataclass(frozen=True, eq=False, slots=True)
class Primitive:
    """All that is known of one operation. Each rule takes the node's `params` as keywords."""

    name: str
    kind: Kind
    infer: Callable[..., Type]
    """From the operands' types to the result's. Raises if they do not fit."""
    evaluate: Callable[..., Any]
    """The meaning, in NumPy."""
    gradient: Callable[..., Sequence[Node | None]] | None = None
    """From (the result's gradient, the result, *operands) to each operand's gradient. None stands for zero."""
    batch: Callable[..., Any] | None = None
    """From (the node, *operands with a new first axis, of extent 1 if all examples share them) to its batch."""
    linear: Linear = Linear.NONE
    selectors: tuple[int, ...] = ()
    """The operands that only choose among values, and so have no gradient."""
    source: Callable[..., Sequence[Any]] | None = None
    """For a view: from (the coordinates of an element, the operand's shape) to its coordinates in the operand."""

    def __call__(self, *operands: Node, **params: Any) -> Node:
        """Return a node that applies this primitive."""
        return Node(self, operands, params, *self.infer(*operands, **params))

    def __repr__(self) -> str:
        return self.name


class Node:
    """A primitive applied to other nodes. `value` is its array, where that is known."""

    __slots__ = ("dtype", "location", "operands", "params", "primitive", "serial", "shape", "value")

    def __init__(
        self, primitive: Primitive, operands: tuple[Node, ...], params: dict[str, Any], shape: Shape, dtype: np.dtype
    ) -> None:
        self.primitive = primitive
        self.operands = operands
        self.params = params
        self.shape = shape
        self.dtype = dtype
        self.serial = next(_serials)  # A node is younger than its operands.
        self.location: Location | None = None
        self.value: Any = None  # An Array; a list of them for a call or a tape.

    def on(self, *operands: Node, **changes: Any) -> Node:
        """Return the same operation, from the same line of the user's, on other operands."""
        node = self.primitive(*operands, **self.params | changes)
        node.location = self.location
        return node

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes that the elements take when they are stored."""
        return self.size * self.dtype.itemsize


class Graph(NamedTuple):
    """The computation that leads from some input nodes to some output nodes."""

    inputs: Sequence[Node]
    outputs: Sequence[Node]
    effects: Sequence[Node] = ()  # Calls that must run, in this order, though no output needs them.


def in_order(roots: Iterable[Node], is_known: Callable[[Node], bool] | None = None) -> list[Node]:
    """Return the roots and all they are computed from, operands first, leaving out what `is_known`."""
    order: list[Node] = []
    seen: set[Node] = set()
    pending = [(root, False) for root in roots][::-1]
    while pending:
        node, operands_are_done = pending.pop()
        if operands_are_done:
            order.append(node)
        elif node not in seen and not (is_known and is_known(node)):
            seen.add(node)
            pending.append((node, True))
            pending += [(operand, False) for operand in reversed(node.operands)]
    return order


def as_written(roots: Iterable[Node], is_known: Callable[[Node], bool] | None = None) -> list[Node]:
    """Like `in_order`, but oldest first. Values live no longer in that order than they do in the program."""
    return in_order(sorted(in_order(roots, is_known), key=lambda node: node.serial), is_known)


def substituted(roots: Sequence[Node], copies: dict[Node, Node], since: int = 0) -> list[Node]:
    """Return the roots as computed from the replacements in `copies`, to which the new nodes are added.

    Nodes older than `since` are known to need none.
    """
    for node in as_written(roots, lambda node: node in copies or node.serial < since):
        if any(operand in copies for operand in node.operands):
            copies[node] = node.on(*(copies.get(operand, operand) for operand in node.operands))
    return [copies.get(root, root) for root in roots]


def depending_on(sources: Iterable[Node], order: Iterable[Node]) -> set[Node]:
    """Return the sources, and the nodes of `order` that are computed from them."""
    found = set(sources)
    for node in order:
        if not found.isdisjoint(node.operands):
            found.add(node)
    return found

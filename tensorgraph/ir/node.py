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
from ..kernels.backend import Array

Shape: TypeAlias = tuple[int, ...]
Type: TypeAlias = tuple[Shape, np.dtype]

_serials = itertools.count()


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
        self.value: Array | None = None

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

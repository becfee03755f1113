"""The two records that graphs are made of: a primitive, and a node that applies one."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from ...errors import Location

Shape: TypeAlias = tuple[int, ...]
ArrayType: TypeAlias = tuple[Shape, np.dtype]
Simplification: TypeAlias = Callable[["Node"], "Node | None"]


class Typed(Protocol):
    """An array or a node."""

    @property
    def shape(self) -> Shape:
        """The extent of each axis."""

    @property
    def dtype(self) -> np.dtype:
        """The type of the elements."""


class Kind(enum.Enum):
    """How a primitive's result depends on its operands, which decides how it runs."""

    LEAF = enum.auto()
    ELEMENTWISE = enum.auto()
    MOVEMENT = enum.auto()
    REDUCTION = enum.auto()
    PRODUCT = enum.auto()  # A sum of products of two operands, which it reads from memory.
    GATHER = enum.auto()  # Reads its first operand from memory, at the positions along `axis` that its second gives.
    ROUTINE = enum.auto()  # Works along `axis` on whole arrays in memory, in an order that matters.
    UPDATE = enum.auto()  # Overwrites the box at `ranges` of its first operand with its second.
    # These three have any number of results.
    COMPOSITE = enum.auto()  # Runs as the other primitives into which it decomposes.
    CALL = enum.auto()  # Runs in Python, between kernels. Its `evaluate` also gets the back end.
    LOOP = enum.auto()  # Runs the graph `body` again and again; see `transforms.loop`.
    RESULT = enum.auto()  # Picks one of those results.


class Linear(enum.Enum):
    """In which operands a primitive is linear."""

    NONE = enum.auto()
    FIRST = enum.auto()
    EACH = enum.auto()  # In any one, while the others stay as they are.
    ALL = enum.auto()  # In all of them together.


@dataclass(frozen=True, eq=False, slots=True)
class Primitive:
    """All that is known of one operation. Passes ask this record, and keep no lists of primitives.

    Rules that do not get the node get its `params` as keywords.
    """

    name: str
    kind: Kind
    infer: Callable[..., Any]
    """From the operands' types to the result's, or to a tuple of the results'. Raises if they do not fit."""
    evaluate: Callable[..., Any]
    """The meaning, in NumPy. Several results come as a list."""
    _: KW_ONLY

    # For the transforms
    gradient: Callable[..., Any] | None = None
    """From (the result's gradient, the result, *operands) to each operand's gradient. None stands for zero.

    With several results: from (the builder, the node, each result's gradient, whether each operand's is wanted).
    A composite's rule may return None, to leave the job to its decomposition.
    """
    gradient_if: Callable[[Node], bool] | None = None
    """Whether a gradient passes through a node, if that depends on the node."""
    batch: Callable[..., Any] | None = None
    """From (the node, *operands with a new first axis, of extent 1 if all examples share them) to its batch.

    With several results: from (the node, the batch's size, the operands, whether each is a batch) to (the new node,
    each result's axis of examples or None).
    """
    linear: Linear = Linear.NONE
    linear_if: Callable[[Node], bool] | None = None
    """Whether `linear` holds for a node, if that depends on the node."""
    selectors: tuple[int, ...] = ()
    """The operands that only choose among values, and so have no gradient."""
    decompose: Callable[..., Sequence[Node]] | None = None
    """For a composite: from the operands to nodes for its results. It stands in for a missing `gradient` or `batch`."""

    # For the passes
    implement: Callable[..., Sequence[Node]] | None = None
    """For a composite: what runs in its place once the transforms are over, if not its decomposition."""
    simplifications: tuple[Simplification, ...] = ()
    """Each may return a simpler node with the same bits. If its shape is smaller, it is broadcast."""
    cost: int = 1
    """The rough price of one element, where an addition costs 1."""
    keeps_layout: bool = False
    """For a movement: whether every element stays where it is in memory."""
    is_stored: bool = False
    """For a movement: whether its result goes to memory, and is not just a view."""
    is_barrier: bool = False
    """Whether work on its result repeats earlier work on purpose, so that the two must not be shared."""
    source: Callable[..., Sequence[Any]] | None = None
    """For a view: from (the coordinates of an element, the operand's shape) to its coordinates in the operand."""
    corners: Callable[[Node], Sequence[Sequence[int] | None]] | None = None
    """For a movement whose operands each fill a box of the result: where each box starts. None fills the rest."""
    contraction: Contraction | None = None
    """For a product."""
    feeds: Callable[[Node], Feeds | None] | None = None
    """For a routine that need not have all of its operands in memory."""
    updates_first: bool = False
    """For a routine or an update: whether its result starts as a copy of its first operand, which it then updates."""

    has_several_results: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "has_several_results", self.kind in (Kind.COMPOSITE, Kind.CALL, Kind.LOOP))

    def __call__(self, *operands: Node, **params: Any) -> Node:
        """Return a node that applies this primitive."""
        if self.has_several_results:
            return Node(self, operands, params, (), _NO_DTYPE, tuple(self.infer(*operands, **params)))
        return Node(self, operands, params, *self.infer(*operands, **params))

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Contraction:
    """Which elements a product multiplies and adds up."""

    depth: Callable[[Typed, Typed], Shape]
    """From the operands to the extents of the axes that it sums over."""
    sources: Callable[..., Sequence[Sequence[Any]]]
    """From (the coordinates in the result, those along the summed axes) to the coordinates in each operand."""
    is_convolution: bool = False
    has_planes: bool = False  # As in a kernel's `Instruction`.


class Feeds(NamedTuple):
    """The operands that a routine computes as it goes, on loops of some extents. Only the `splittable` are split."""

    loops: Shape
    splittable: tuple[int, ...]
    operands: dict[int, tuple[int, ...]]  # By each one's number, the loops that count its elements in C order.
    views: tuple[int, ...] = ()  # Those that it reads again and again, so that they had best be views of memory.


_NO_DTYPE = np.dtype(bool)


class Node:
    """A primitive applied to other nodes.

    One with several results has their `types` in place of a shape and a dtype, and is read through `result` nodes.
    """

    __slots__ = ("dtype", "location", "operands", "params", "position", "primitive", "scope", "shape", "types", "value")

    def __init__(
        self,
        primitive: Primitive,
        operands: tuple[Node, ...],
        params: dict[str, Any],
        shape: Shape,
        dtype: np.dtype,
        types: tuple[ArrayType, ...] = (),
    ) -> None:
        self.primitive = primitive
        self.operands = operands
        self.params = params
        self.shape = shape
        self.dtype = dtype
        self.types = types
        self.location: Location | None = None
        self.value: Any = None  # Its array, where that is known; a list of them for several results or a tape.
        self.scope: Any = None  # While a graph is being built: the `Scope` that has the node, and its position there.
        self.position = -1

    def on(self, *operands: Node, **changes: Any) -> Node:
        """Return the same operation, from the same line of the user's, on other operands."""
        node = self.primitive(*operands, **self.params | changes)
        node.location = self.location
        return node

    def copy_on(self, operands: tuple[Node, ...]) -> Node:
        """Like `on`, but quicker, for operands of the same types as before."""
        node = Node(self.primitive, operands, self.params, self.shape, self.dtype, self.types)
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

"""Leaving open the numbers that have changed: a traced function gets sizes and traced floats in their places."""

from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Self

from ...compiler.program.versions import LEAST_EXTENT
from ...errors import Location, user_location
from ...kernels.interrupts import uninterrupted
from ...kernels.language.sizes import new_size
from ...kernels.language.symbols import Symbols
from .. import tree
from ..tensor.parameter import is_plain_tensor
from ..tensor.recording import state
from ..tensor.scalars import TracedFloat
from ..tensor.tensor import Tensor, dtype_of, wrap
from ..tensor.views import View
from .guard import Place
from .pattern import Found, OpenLeaf, Variation, is_float, outline_of
from .trace import Trace


class Varying(NamedTuple):
    """What a trace should leave open."""

    floats: frozenset[int] = frozenset()  # The numbers of float arguments.
    arguments: Variation | None = None
    names: Sequence[str] = ()  # Of the arguments' leaves.
    places: Sequence[tuple[Place, Variation]] = ()
    # The ids of tensor arguments that the function also reaches in another way. It gets those themselves.
    shared: Container[int] = ()
    records: frozenset[type] = frozenset()  # The types of the objects in places that count by their fields.
    symbols: type[Symbols] = Symbols  # What keeps the guards.


def _traced_line() -> Location | None:
    """Return the line of the traced function that is running; or None while the compiler is at work."""
    return user_location() if state.recording else None


class Opening:
    """The stand-ins of one trace. As a block, it puts some into places."""

    def __init__(self, recording: Trace, varying: Varying) -> None:
        self._recording, self._varying = recording, varying
        self.symbols = varying.symbols(_traced_line)
        self.symbols.float_step = recording.scalars.step
        self.open_leaves: dict[int, OpenLeaf] = {}  # By the stand-ins' ids.
        self.found = Found({}, {}, {})  # For the call that is traced.
        self.places: list[Place] = []
        self._stand_ins: dict[int, Any] = {}  # By the ids of the tensors that they stand for.
        self._extents: dict[Hashable, tuple[Any, int]] = {}
        self._undoings: list[Callable[[], None]] = []
        self._kept: list[Any] = []  # What is known by its id.

    def _size(self, name: str, value: int, least: int | None = None) -> tuple[Any, int]:
        """Return a new size, and how an `OpenLeaf` names it."""
        self.found.sizes[number := len(self.found.sizes)] = value
        return new_size(self.symbols, name, value, least), ~number

    def _opened(self, stand_in: Any, leaf: Any, numbers: Sequence[int]) -> Any:
        self.open_leaves[id(stand_in)] = OpenLeaf(outline_of(leaf), tuple(numbers))
        self._kept.append(stand_in)
        return stand_in

    def for_int(self, value: int, name: str) -> Any:
        """Return a size that stands for an int."""
        size, code = self._size(name, value)
        return self._opened(size, value, [code])

    def for_tensor(
        self, tensor: Tensor, name: str, axes: frozenset[int], first: Hashable, is_view: bool = False
    ) -> Tensor:
        """Return a new input, whose extents along some axes are sizes.

        Tensors that had one shape at `first`, and have one now, share their sizes, as the layers of a cache should.
        """
        pairs = []
        for axis, extent in enumerate(tensor.shape):
            is_open, key = axis in axes and extent >= LEAST_EXTENT, (first, tensor.shape, axis)
            if is_open and key not in self._extents:
                self._extents[key] = self._size(f"{name}.shape[{axis}]", extent, LEAST_EXTENT)
            pairs.append(self._extents[key] if is_open else (extent, extent))
        node = self._recording.placeholder(tuple(extent for extent, _ in pairs), dtype_of(tensor))
        self._recording.origins[node] = tensor
        codes = [code for _, code in pairs]
        return self._opened(wrap(node), tensor, codes) if is_view or min(codes, default=0) < 0 else wrap(node)

    def _for_leaf(self, leaf: Any, name: str, axes: frozenset[int], first: Hashable) -> Any:
        if not axes or id(leaf) in self.open_leaves:  # A container may be in two places.
            return leaf
        if is_float(leaf):
            scalars = self._recording.scalars
            self.found.floats[number := len(scalars.arguments)] = leaf
            scalars.arguments.append(leaf)
            return self._opened(TracedFloat(scalars, number, leaf), leaf, [~number])
        if not is_plain_tensor(leaf):
            return self.for_int(leaf, name)
        is_open = any(axis in axes and extent >= LEAST_EXTENT for axis, extent in enumerate(leaf.shape))
        if not (type(leaf) is View or (is_open and type(leaf) is Tensor)):
            return leaf
        if id(leaf) not in self._stand_ins:
            proxy = self._stand_ins[id(leaf)] = self.for_tensor(leaf, name, axes, first, type(leaf) is View)
            self._recording.capture(proxy, self._recording.read(proxy))
            self.found.replacements[id(proxy)] = leaf
        return self._stand_ins[id(leaf)]

    def _open_place(self, place: Place, variation: Variation) -> None:
        """Put stand-ins into a place. Its containers stay the same objects."""
        now = place.snapshot()
        names = list(tree.paths(place.name, now.structure))
        stand_ins = list(map(self._for_leaf, now.leaves, names, variation.axes, variation.first))
        self.places.append(place)
        if (value := self._filled(now.value, now.structure, iter(stand_ins))) is not now.value:
            # Another thread may assign to the place meanwhile, and that must stand.
            self._undoings.append(lambda: place.write(now.value) if place.read() is value else None)
            place.write(value)

    def _filled(self, item: Any, structure: tree.Structure, leaves: Iterator[Any]) -> Any:
        if structure is None:
            return next(leaves)
        before = tree.contents_of(item)
        keys = before[: len(before) // 2] if structure[1] else ()
        parts = zip(before[len(keys) :], structure[2], strict=True)
        contents = (*keys, *[self._filled(child, part, leaves) for child, part in parts])
        if tree.holds(item, contents):
            return item
        if isinstance(item, tuple):
            return tuple.__new__(type(item), contents)
        self._undoings.append(lambda: tree.refill(item, before))
        tree.refill(item, contents)
        return item

    @uninterrupted
    def open_places(self) -> None:
        """Put the stand-ins into the places that vary, until the block ends."""
        for place, variation in self._varying.places:
            self._open_place(place, variation)

    def __enter__(self) -> Self:
        return self

    @uninterrupted
    def __exit__(self, error: object, *_: object) -> None:
        self.symbols.is_open = error is None
        while self._undoings:
            self._undoings.pop()()

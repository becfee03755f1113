"""What a traced function stores into Python's objects, and how each compiled call repeats that.

The trace's own stores are undone. Each leaves the value that it stored as a tree, in which a leaf says where a call
finds the real thing: among the program's outputs, the arguments, or the state that the guard has looked at.
"""

import copy
import functools
import gc
import types
from collections import Counter, deque
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...compiler.ir.ranges import SizedRange
from ...kernels.language.sizes import Size, bound, map_sizes
from .. import tree
from ..tensor.parameter import Parameter, is_plain_tensor
from ..tensor.scalars import ScalarTape, TracedFloat
from ..tensor.tensor import Tensor, wrap
from ..tensor.views import View
from ..tracked import is_tracked
from .bytecode import is_opaque
from .guard import Place
from .pattern import BUFFERS


@dataclass(frozen=True, slots=True)
class Output:
    """Stands for the graph's output of this number."""

    number: int


@dataclass(frozen=True, slots=True)
class Given:
    """Stands for one of the leaves and containers that the call's arguments consist of."""

    number: int


@dataclass(frozen=True, slots=True)
class Existing:
    """Stands for a tensor, container or buffer in a place, or for what has replaced it there."""

    value: Any


@dataclass(frozen=True, slots=True)
class Made:
    """Stands for an object that each call makes anew, by the maker of this number. A store then fills it."""

    number: int


_FILLED_IN = Output, Given, Existing, Made, Size, SizedRange, TracedFloat
_NEVER_HIDING = type, types.ModuleType, Tensor, Place
_MOST_SEARCHED = 100_000


class Store(NamedTuple):
    """One effect of a call: `effect(target, value)`."""

    effect: Callable[[Any, Any], Any]
    target: Any
    value: Any


def log_in(place: Place, keys: Sequence[Any]) -> Any:
    """Return what a place holds; or, given one key, that item of a dict there."""
    held = place.read()
    return (held.get(*keys) if isinstance(held, dict) else None) if keys else held


def extend(place: Place, keys_and_items: tuple[Sequence[Any], Sequence[Any]]) -> None:
    """Append to the list that `log_in` finds."""
    keys, items = keys_and_items
    log_in(place, keys).extend(items)


def _set_view(view: View, parts: tuple[Tensor, Any]) -> None:
    base, movements = parts
    # An argument may be a view itself. Only the tensor behind it has a version that tells of every write.
    view._base, view._movements = (base._base, (*base._movements, *movements)) if type(base) is View else parts


def update_attributes(owner: Any, attributes: Sequence[tuple[str, Any]]) -> None:
    """Give a list or dict of the user's own class some attributes."""
    vars(owner).update(attributes)


def is_record(value: Any) -> bool:
    """Tell whether an object is just its attributes, as a dataclass's is."""
    kind: Any = type(value)
    is_users = kind.__new__ is object.__new__ and not is_opaque(kind) and not is_tracked(value)
    return is_users or kind is types.SimpleNamespace


class Outcome:
    """A traced call's result and stores, as a tree that any call can fill in."""

    def __init__(
        self,
        result: Any,
        stores: Sequence[Store],
        given: Mapping[int, int],
        known: Container[int],
        output_for: Callable[[Tensor], Output],
    ) -> None:
        """`given` numbers the arguments' parts by their ids. `known` has the ids of all that is older than the call."""
        self._given, self._known = given, known
        self._stores, self._targets = list(stores), {id(store.target) for store in stores}
        self._markers: dict[int, Any] = {}
        self.makers: list[Callable[[], Any]] = []
        self.has_strangers = False  # Whether the function has made objects that every call would have to share.
        self._views: dict[int, View] = {}
        self._marked = 0  # How many of the stores.
        self._mark_stores()
        for leaf in tree.flatten(result, self._opens)[0]:
            self._mark(leaf)
        self._mark_stores()
        self._mark_views()

        returned = len(tree.flatten(result, self._opens)[0])
        leaves, self.structure = tree.flatten((result, *(store[1:] for store in self._stores)), self._opens)
        self.leaves = []
        for number, leaf in enumerate(leaves):
            marker = self._markers.get(id(leaf), leaf)
            if isinstance(marker, Tensor) and id(leaf) in self._markers:
                marker = self._markers[id(leaf)] = output_for(leaf)
            elif isinstance(marker, Tensor) and number < returned:  # A Parameter, which a later call may assign.
                marker = output_for(leaf)
            self.leaves.append(map_sizes(_unless_closed, marker) if type(marker) in (Size, SizedRange) else marker)
        self.effects = [store.effect for store in self._stores]
        self.names = [store.target.name if isinstance(store.target, Place) else "stored" for store in self._stores]
        self.places = [store.target for store in stores if isinstance(store.target, Place)]
        self.refilled = [self._markers[id(store.target)] for store in stores if store.effect is tree.refill]
        self.refilled = [marker for marker in self.refilled if type(marker) is not Made]
        self.logs = [(store.target, store.value[0]) for store in stores if store.effect is extend]
        self.needs_state = any(type(leaf) in (Given, Existing) for leaf in self.leaves)
        del self._stores, self._markers, self._given, self._known, self._views  # They hold the graph.

    def _mark_stores(self) -> None:
        while self._marked < len(self._stores):  # The list grows.
            for leaf in tree.flatten(self._stores[self._marked][1:], _is_tuple)[0]:
                self._mark(leaf)
            self._marked += 1

    def _mark_views(self) -> None:
        """A view stays one only if the caller can get at its base, or at another view of that. Else none could tell."""
        counts = Counter(id(view._base) for view in self._views.values())
        for view in self._views.values():
            base = view._base
            is_held = any(id(base) in ids for ids in (self._given, self._known, self._markers))
            if is_held or isinstance(base, Parameter) or counts[id(base)] > 1:
                self._made(view, functools.partial(object.__new__, View))
                self._stores.append(Store(_set_view, view, (base, view._movements)))
            else:
                self._markers[id(view)] = view
        self._mark_stores()

    def _opens(self, item: Any) -> bool:
        return tree.is_container(item) and id(item) not in self._markers

    def _mark(self, leaf: Any) -> None:
        """Choose what stands for a leaf."""
        if id(leaf) in self._markers or isinstance(leaf, Place | Parameter | int | float | np.generic):
            return
        if id(leaf) in self._given:
            self._markers[id(leaf)] = Given(self._given[id(leaf)])
        elif id(leaf) in self._known:
            if is_plain_tensor(leaf) or isinstance(leaf, (list, dict, deque, *BUFFERS)) or is_record(leaf):
                self._markers[id(leaf)] = Existing(leaf)
        elif type(leaf) is View:
            self._views[id(leaf)] = leaf
        elif isinstance(leaf, Tensor):
            self._markers[id(leaf)] = leaf  # It gets its output later, so that the result's come first.
        elif isinstance(leaf, BUFFERS):
            self._made(leaf, functools.partial(copy.copy, copy.copy(leaf)))
        elif isinstance(leaf, list | dict | deque):
            tree.refill(empty := copy.copy(leaf), ())
            if attributes := getattr(leaf, "__dict__", None):
                vars(empty).clear()
                self._stores.append(Store(update_attributes, leaf, tuple(attributes.items())))
            self._made(leaf, functools.partial(copy.copy, empty))
            if id(leaf) not in self._targets:
                self._stores.append(Store(tree.refill, leaf, tree.contents_of(leaf)))
        elif is_record(leaf):
            self._made(leaf, functools.partial(type(leaf).__new__, type(leaf)))
            self._stores.append(Store(tree.refill, leaf, tree.contents_of(leaf)))
        elif isinstance(leaf, types.FunctionType) or is_tracked(leaf) or not is_opaque(type(leaf)):
            self.has_strangers = True

    def _made(self, leaf: Any, maker: Callable[[], Any]) -> None:
        self._markers[id(leaf)] = Made(len(self.makers))
        self.makers.append(maker)

    def hides_numbers(self, known: Container[int]) -> bool:
        """Tell whether a size or a traced float is inside some object, where no call can put in its own."""
        pending: list[Any] = [self.structure, *self.makers, *(x for x in self.leaves if type(x) not in _FILLED_IN)]
        seen: set[int] = set()
        while pending and len(seen) < _MOST_SEARCHED:
            if type(item := pending.pop()) in (Size, TracedFloat):
                return True
            if id(item) not in seen and id(item) not in known and not isinstance(item, _NEVER_HIDING):
                seen.add(id(item))
                if isinstance(item, types.FunctionType):  # Its globals would lead everywhere.
                    pending += item.__closure__, item.__defaults__
                else:
                    pending += gc.get_referents(item)
        return bool(pending)

    def fill_in(
        self, outputs: Sequence[Any], state: "CallState", scalars: ScalarTape
    ) -> tuple[Any, Sequence[tuple[Any, Any]]]:
        """Return one call's result, and the target and the value for each of `effects`."""
        tensors: dict[int, Tensor] = {}
        made, leaves = [make() for make in self.makers], []
        for leaf in self.leaves:
            if (kind := type(leaf)) is Output:
                number = leaf.number
                leaf = tensors[number] if number in tensors else tensors.setdefault(number, wrap(outputs[number]))
            elif kind is Made:
                leaf = made[leaf.number]
            elif kind is Given or kind is Existing:
                leaf = state.find(leaf)
            elif kind is Size or kind is SizedRange:
                leaf = bound(leaf, state.variables)
            elif kind is TracedFloat and leaf.tape is scalars:
                leaf = state.numbers[leaf.number]
            leaves.append(leaf)
        result, *stored = tree.unflatten(self.structure, leaves)
        return result, stored


class CallState(NamedTuple):
    """What one call has in the places of a trace's stand-ins."""

    given: Sequence[Any] = ()
    replacements: Mapping[int, Any] = types.MappingProxyType({})
    variables: Sequence[int] = ()
    numbers: Sequence[Any] = ()  # The traced floats.

    def find(self, marker: Given | Existing) -> Any:
        """Return the object that a marker stands for."""
        if isinstance(marker, Given):
            return self.given[marker.number]
        return self.replacements.get(id(marker.value), marker.value)


def _unless_closed(size: Size) -> Any:
    """Return a size that is left over from an earlier trace as the int that it stands for."""
    return size if size.symbols.is_open else size.value


def _is_tuple(item: Any) -> bool:
    return isinstance(item, tuple)

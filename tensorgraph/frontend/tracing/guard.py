"""The check that the Python state which a trace depends on is still the same.

A *place* is somewhere that such state lives: a global, a closure cell or an attribute. A compiled trace is used only
while every place holds what it held.
"""

import array
import functools
import itertools
import operator
import types
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from ...errors import Location
from .. import tree
from ..tensor.parameter import is_plain_tensor
from ..tensor.tensor import Tensor
from .bytecode import line_of

CACHE_ATTRIBUTE = "_tensorgraph_plans"
MISSING = object()
_MOST_SPELLED_ITEMS = 8
PLAIN = (bool, int, str, bytes, type(None), np.dtype, type(Ellipsis))
_BUFFERS = (set, bytearray, array.array, np.ndarray)  # They are compared by content.
MUTABLE = (list, dict, deque, *_BUFFERS)


def key_of(value: Any) -> Hashable:
    """Return what a trace may depend on in a leaf. Most objects count by identity, so keep them alive."""
    kind: Any = type(value)
    if kind in PLAIN or isinstance(value, np.dtype):
        return kind, value
    if is_plain_tensor(value):
        return value._value.shape, value._value.dtype
    if kind in (float, complex, slice, range):
        return kind, repr(value)
    if issubclass(kind, np.ndarray | np.generic):
        return kind, value.shape, value.dtype, value.tobytes()
    if kind in (bytearray, array.array):
        return kind, bytes(value)
    if kind in (set, frozenset):
        return kind, tuple(value), tuple(map(type, value))
    return (id(value.__self__), id(value.__func__)) if kind is types.MethodType else id(value)


class Place:
    """Somewhere that Python state lives, and what it held."""

    def __init__(self, name: str, read: Callable[[], Any], namespace: Mapping[str, Any] | None) -> None:
        self.name = name
        self.namespace = namespace  # Where it is an item, if it is one.
        self.read = read
        self.is_inherited = False  # Whether a class supplies a value while the place itself has none.
        self.refresh()

    def refresh(self) -> None:
        """Take what the place holds now as what it should hold."""
        self.value = self.read()
        self.containers: list[Any] = []
        self.leaves, self.key = _snapshot(self.value, self.containers)
        self.is_mutable = any(isinstance(part, MUTABLE) for part in self.containers + self.leaves)

    def has_changed(self) -> bool:
        """Tell whether the place holds anything else, be it only another tensor."""
        replacements: dict[int, Tensor] = {}
        return not self.matches(replacements) or any(id(new) != old for old, new in replacements.items())

    def matches(self, replacements: dict[int, Tensor]) -> bool:
        """Tell whether the place holds the same, but for other tensors of the same type, which are noted."""
        leaves, key = _snapshot(self.read(), [])
        if key != self.key:
            return False
        pairs = zip(self.leaves, leaves, strict=True)
        return all(replacements.setdefault(id(old), new) is new for old, new in pairs if is_plain_tensor(old))


def _snapshot(value: Any, containers: list[Any]) -> tuple[list[Any], Hashable]:
    if not isinstance(value, tuple | list | dict | deque):  # Most places hold a single thing.
        return [value], key_of(value)
    seen: set[int] = set()

    def opens(item: Any) -> bool:
        if not isinstance(item, tuple | list | dict | deque) or (id(item) in seen and not isinstance(item, tuple)):
            return False
        seen.add(id(item))
        containers.append(item)
        return True

    leaves, structure = tree.flatten(value, opens)
    key: Any = structure, tuple(map(key_of, leaves))
    return leaves, key


class Guard:
    """The check that each call makes. While every object is the very one it was, no Python code runs per place."""

    def __init__(self, places: Iterable[Place], codes: list[types.CodeType]) -> None:
        self._places, self._codes = list(places), codes
        self._reads = [place.read for place in self._places]
        # A tensor in two places must stay one tensor, so all of its places are checked together.
        self._with_tensors = [place for place in self._places if any(map(is_plain_tensor, place.leaves))]
        self._with_buffers = [place for place in self._places if any(isinstance(x, _BUFFERS) for x in place.leaves)]
        self._trust([place.value for place in self._places])

    def _trust(self, values: list[Any]) -> None:
        """Take these values, and what their containers hold now, as known to match."""
        containers: list[Any] = []
        _snapshot(values, containers)
        views = [x for each in containers[1:] if not isinstance(each, tuple) for x in _views_of(each)]
        self._trusted = values, views, list(map(len, views)), list(itertools.chain.from_iterable(views))

    def _are_contents_same(self) -> bool:
        _, views, lengths, items = self._trusted
        return (
            list(map(len, views)) == lengths
            and all(map(operator.is_, itertools.chain.from_iterable(views), items))
            and all(place.matches({}) for place in self._with_buffers)
        )

    def tests(self, name: Callable[[Any], str]) -> list[str]:
        """Return expressions that hold while everything is the very object that is trusted, or raise KeyError."""
        values, views, lengths, all_items = self._trusted
        tests, remaining = [f"{name(self._are_contents_same)}()"] if self._with_buffers else [], iter(all_items)
        for view, length in zip(views, lengths, strict=True):
            items = list(itertools.islice(remaining, length))
            tests.append(f"len({name(view)}) == {length}")
            if type(view) is list and length <= _MOST_SPELLED_ITEMS:
                tests += [f"{name(view)}[{number}] is {name(item)}" for number, item in enumerate(items)]
            else:
                tests.append(f"all(map({name(operator.is_)}, {name(view)}, {name(items)}))")
        for place, value in zip(self._places, values, strict=True):
            if isinstance(read := place.read, functools.partial) and read.func is getattr and len(read.args) == 2:
                tests.append(f"{name(read.args[0])}.{read.args[1]} is {name(value)}")
            elif place.namespace is None:
                tests.append(f"{name(place.read)}() is {name(value)}")
            elif value is MISSING:
                tests.append(f"{place.name!r} not in {name(place.namespace)}")
            else:
                tests.append(f"{name(place.namespace)}[{place.name!r}] is {name(value)}")
        return tests

    def changes(self) -> list[tuple[str, Location | None]]:
        """Return the name of each place that no longer matches, and a line that mentions it."""
        return [(place.name, mention_of(place, self._codes)) for place in self._places if not place.matches({})]

    def check(self) -> dict[int, Tensor] | None:
        """Return None if the trace is stale; else the tensors that have replaced others, by the others' ids."""
        values, views, _, _ = self._trusted
        is_whole = not (views or self._with_buffers) or self._are_contents_same()
        if is_whole and all(map(operator.is_, map(operator.call, self._reads), values)):
            return {}
        found = list(map(operator.call, self._reads))
        doubtful = [x for x, now in zip(self._places, found, strict=True) if x.is_mutable or now is not x.value]
        replacements: dict[int, Tensor] = {}
        if not all(place.matches(replacements) for place in dict.fromkeys(doubtful + self._with_tensors)):
            return None
        if all(id(new) == old for old, new in replacements.items()):
            self._trust(found)
        return replacements


def mention_of(place: Place, codes: Iterable[types.CodeType]) -> Location | None:
    """Return the line that assigns a place, or else one that reads it."""
    mentions = [(*found, code.co_filename) for code in codes if (found := line_of(code, place.name))]
    _, line, file = max(mentions, key=lambda mention: mention[0], default=(False, 0, ""))
    return Location(file, line) if mentions else None


def _views_of(container: Any) -> tuple[Any, ...]:
    return (container.keys(), container.values()) if isinstance(container, dict) else (container,)

"""The check that the Python state which a trace depends on is still the same.

A *place* is somewhere that such state lives: a global, a closure cell or an attribute. A compiled trace is used only
while every place holds what it held, but for the numbers that the trace has left open.
"""

import functools
import itertools
import operator
import types
from collections import deque
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from typing import Any

from ...errors import Location
from .. import tree
from ..tensor.parameter import is_plain_tensor
from ..tensor.tensor import Tensor
from ..tensor.views import View, base_of
from .bytecode import line_of
from .pattern import BUFFERS, PLAIN, Found, OpenLeaf, fits, outline_of, pattern_of

CACHE_ATTRIBUTE = "_tensorgraph_plans"
MISSING = object()
_MOST_SPELLED_ITEMS = 8
MUTABLE = (list, dict, deque, *BUFFERS)
_NONE_OPEN: Mapping[int, OpenLeaf] = {}


class Snapshot:
    """A value, taken apart. Objects of the types in `records` count by their fields."""

    __slots__ = ("containers", "leaves", "structure", "value")

    def __init__(self, value: Any, records: Container[type] = ()) -> None:
        self.value = value
        self.containers: list[Any] = []
        self.leaves: list[Any] = [value]
        self.structure: tree.Structure = None
        if isinstance(value, tree.CONTAINERS) or type(value) in records:  # Most places hold a single thing.
            seen: set[int] = set()

            def opens(item: Any) -> bool:
                if not (isinstance(item, tree.CONTAINERS) or type(item) in records) or id(item) in seen:
                    return False
                if not isinstance(item, tuple):
                    seen.add(id(item))
                self.containers.append(item)
                return True

            self.leaves, self.structure = tree.flatten(value, opens)

    @property
    def outline(self) -> Any:
        """All that a trace depends on, but for the numbers that it can leave open."""
        return self.structure, tuple(map(outline_of, self.leaves))


class Place:
    """Somewhere that Python state lives, and what it held. Writing `MISSING` deletes it."""

    def __init__(
        self,
        key: tuple[int, str],
        read: Callable[[], Any],
        write: Callable[[Any], None] | None,
        namespace: Mapping[str, Any] | None = None,
        records: Container[type] = (),
    ) -> None:
        self.key, self.name = key, key[1]  # The key has its owner's id.
        self.read, self._write = read, write
        self.namespace = namespace  # Where it is an item, if it is one.
        self.records = records
        self.held = self.snapshot()

    def snapshot(self) -> Snapshot:
        """Return what it holds now."""
        return Snapshot(self.read(), self.records)

    @property
    def is_writable(self) -> bool:
        """Whether it is a variable, and not a fact such as the number of an object's attributes."""
        return self._write is not None

    @property
    def leaves(self) -> list[Any]:
        """The leaves of what it held."""
        return self.held.leaves

    def anew(self, records: Container[type]) -> "Place":
        """Return the same place, with what it holds now."""
        return Place(self.key, self.read, self._write, self.namespace, records)

    def write(self, value: Any) -> None:
        """Put a value there."""
        assert self._write
        self._write(value)

    def freeze(self, open_leaves: Mapping[int, OpenLeaf] = _NONE_OPEN) -> None:
        """Take what the place holds now as what it should hold."""
        self.held = held = self.snapshot()
        self._pattern = pattern_of(held.leaves, open_leaves)
        self.is_open = bool(open_leaves) and any(id(leaf) in open_leaves for leaf in held.leaves)
        self.has_records = not all(isinstance(container, tree.CONTAINERS) for container in held.containers)
        # What may be replaced by its like. A view has been read through its base, which must stay.
        parts = [*map(base_of, held.leaves), *held.containers]
        is_free = [isinstance(x, BUFFERS) or is_plain_tensor(x) for x in parts[: len(held.leaves)]]
        is_free += [not isinstance(container, tuple) for container in held.containers]
        self.replaceable = dict(itertools.compress(enumerate(parts), is_free))
        self.is_mutable = not all(map(is_plain_tensor, self.replaceable.values()))

    def matches(self, found: Found | None = None) -> bool:
        """Tell whether the place holds the same, but for other tensors, containers and open numbers, which it notes."""
        value, found = self.read(), found or Found({}, {}, {})
        if type(value) is Tensor and self.held.structure is None and not self.is_open:  # As a recurrent state is.
            is_alike = self._pattern[0] == (value._value.shape, value._value.dtype)
            return is_alike and found.replacements.setdefault(id(self.held.value), value) is value
        now = Snapshot(value, self.records)
        if now.structure != self.held.structure or not fits(self._pattern, now.leaves, found):
            return False
        leaves = [new._base if type(old) is View else new for old, new in zip(self.leaves, now.leaves, strict=True)]
        parts, note = leaves + now.containers, found.replacements.setdefault
        return all(note(id(old), parts[number]) is parts[number] for number, old in self.replaceable.items())


class Guard:
    """The check that each call makes. While every object is the very one it was, no Python code runs per place."""

    def __init__(
        self, places: Iterable[Place], codes: list[types.CodeType], unreached: Container[Hashable] = ()
    ) -> None:
        self.places, self._codes = list(places), codes
        self.unreached = unreached  # The keys of places that it checks only because they held stand-ins.
        self.is_open = any(place.is_open for place in self.places)  # Whether some place supplies a size or a float.
        self.changing = [place for place in self.places if place.is_open or place.has_records]  # Never trusted.
        self._places = [place for place in self.places if not (place.is_open or place.has_records)]
        elsewhere = {id(part) for place in self.changing for part in place.replaceable.values()}
        self._common = {id(x): x for place in self._places for x in place.replaceable.values() if id(x) in elsewhere}
        self._reads = [place.read for place in self._places]
        # A tensor in two places must stay one tensor, so all of its places are checked together.
        self._with_tensors = [place for place in self._places if any(map(is_plain_tensor, place.leaves))]
        self._with_buffers = [place for place in self._places if any(isinstance(x, BUFFERS) for x in place.leaves)]
        parts = {id(part): part for place in self.places for part in place.replaceable.values()}
        self.tensors = {identity: part for identity, part in parts.items() if isinstance(part, Tensor)}
        self.containers = {identity: x for identity, x in parts.items() if not isinstance(x, (Tensor, *BUFFERS))}
        self._trust([place.held.value for place in self._places], {})

    @functools.cached_property
    def key_ids(self) -> set[int]:
        """The ids of the keys of the places' dicts, and of their sets' members."""
        sets = (leaf for place in self.places for leaf in place.leaves)
        return ids_of_keys([*self.containers.values(), *sets])

    @functools.cached_property
    def held_ids(self) -> set[int]:
        """The ids of all that the places hold."""
        return self.key_ids.union(self.containers, (id(leaf) for place in self.places for leaf in place.leaves))

    def _trust(self, values: list[Any], replacements: dict[int, Any]) -> None:
        """Take these values, and what their containers hold now, as known to match."""
        containers = Snapshot(values).containers
        views = [x for each in containers[1:] if not isinstance(each, tuple) for x in _views_of(each)]
        self._trusted = values, views, list(map(len, views)), list(itertools.chain.from_iterable(views)), replacements

    def _are_contents_same(self) -> bool:
        _, views, lengths, items, _ = self._trusted
        return (
            list(map(len, views)) == lengths
            and all(map(operator.is_, itertools.chain.from_iterable(views), items))
            and all(place.matches() for place in self._with_buffers)
        )

    def tests(self, name: Callable[[Any], str]) -> list[str]:
        """Return expressions that hold while everything is the very object that is trusted, or raise KeyError."""
        values, views, lengths, all_items, _ = self._trusted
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

    def mention_of(self, place: Place) -> Location | None:
        """Return a line of the traced code that assigns a place, or else one that reads it."""
        return mention_of(place, self._codes)

    def changes(self) -> list[tuple[str, Location | None]]:
        """Return the name of each place that no longer matches, and a line that mentions it."""
        return [(place.name, mention_of(place, self._codes)) for place in self.places if not place.matches()]

    def check(self) -> Found | None:
        """Return None if the trace is stale; else what the places hold instead of what the trace has seen."""
        values, views, _, _, replacements = self._trusted
        is_whole = not (views or self._with_buffers) or self._are_contents_same()
        if is_whole and all(map(operator.is_, map(operator.call, self._reads), values)):
            found = Found(self._common | replacements, {}, {})
        else:
            found, values = Found({}, {}, {}), list(map(operator.call, self._reads))
            pairs = zip(self._places, values, strict=True)
            doubtful = [place for place, now in pairs if place.is_mutable or now is not place.held.value]
            if not all(place.matches(found) for place in dict.fromkeys(doubtful + self._with_tensors)):
                return None
            if all(id(found.replacements.get(old, tensor)) == old for old, tensor in self.tensors.items()):
                self._trust(values, {old: new for old, new in found.replacements.items() if id(new) != old})
        return found if not self.changing or all(place.matches(found) for place in self.changing) else None


def ids_of_keys(values: Iterable[Any]) -> set[int]:
    """Return the ids of the keys or members of the dicts and sets among some values, and of the keys' own parts."""
    keys = [key for value in values if isinstance(value, dict | set | frozenset) for key in value]
    return set(map(id, tree.flatten([key for key in keys if type(key) not in PLAIN])[0]))


def mention_of(place: Place, codes: Iterable[types.CodeType]) -> Location | None:
    """Return the line that assigns a place, or else one that reads it."""
    mentions = [(*found, code.co_filename) for code in codes if (found := line_of(code, place.name))]
    _, line, file = max(mentions, key=lambda mention: mention[0], default=(False, 0, ""))
    return Location(file, line) if mentions else None


def _views_of(container: Any) -> tuple[Any, ...]:
    return (container.keys(), container.values()) if isinstance(container, dict) else (container,)

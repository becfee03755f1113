"""Finding what a traced function has changed in Python's objects, and undoing it."""

import functools
from collections.abc import Mapping
from types import CodeType
from typing import Any, NamedTuple, Self

from ...compiler.ir.node import Node
from ...errors import Location
from ...kernels.interrupts import uninterrupted
from ...kernels.language.sizes import Size
from .. import tree
from ..tensor.scalars import TracedFloat
from ..tensor.tensor import Tensor
from .bytecode import is_library_file, line_of, only_appends
from .guard import MISSING, Guard, Place, Snapshot, mention_of
from .pattern import OpenLeaf, key_of
from .stores import Store, extend, log_in
from .watcher import Watcher


class Obstacle(NamedTuple):
    """Something that a function does, and that a compiled call cannot repeat."""

    what: str
    location: Location | None


class Changes:
    """A block whose changes are undone at its end. It then has them as `stores`, and the `guard` for repeating them."""

    guard: Guard
    known: set[int]  # The ids of the objects that are older than the block.

    def __init__(self, watcher: Watcher, open_leaves: Mapping[int, OpenLeaf]) -> None:
        self._watcher, self._open_leaves = watcher, open_leaves
        self.stores: list[Store] = []
        self.changed: list[Place] = []  # Those whose old value the trace may have depended on.
        self.obstacle: Obstacle | None = None
        self.is_disturbed = False  # Whether something has changed that the trace has not changed.
        self._logs: dict[Place, list[tuple[Any, ...]]] = {}  # The keys of each list there that is only appended to.

    def __enter__(self) -> Self:
        return self

    @uninterrupted
    def __exit__(self, *error: object) -> None:
        watcher = self._watcher
        watcher.finish()
        self._places = watcher.places
        self.codes: list[CodeType] = [code for code in watcher.codes if not is_library_file(code.co_filename)]
        self._undo_contents()
        self._undo_assignments()
        self._find_obstacle()
        for place in self._logs.keys() & self.changed:  # It is more than a log, and keeps its guard.
            del self._logs[place]
        self.guard = self._guard()
        self.known = watcher.object_ids.union(self.guard.held_ids, self.guard.tensors)

    def _holders(self, part: object) -> list[Place]:
        return [place for place in self._places if any(x is part for x in place.held.containers + place.leaves)]

    def _undo_contents(self) -> None:
        changed = [pair for pair in self._watcher.contents.values() if not tree.holds(*pair)]
        contents = [(container, before, tree.contents_of(container)) for container, before in changed]
        appended = {
            id(x) for x, before, after in contents if type(x) is list and tree.holds(after[: len(before)], before)
        }
        others = {id(container) for container, _ in changed} - appended
        for container, before, after in contents:
            tree.refill(container, before)
            holders = self._holders(container)
            is_alone = id(container) in appended and len(holders) == 1 and id(holders[0].read()) not in others
            if is_alone and (keys := self._keys_of_log(container, holders[0])) is not None:
                self._logs.setdefault(holders[0], []).append(keys)
                self.stores.append(Store(extend, holders[0], (keys, after[len(before) :])))
            else:
                self.changed += holders
                self.stores.append(Store(tree.refill, container, after))

    def _keys_of_log(self, log: list[Any], place: Place) -> tuple[Any, ...] | None:
        """If the function only appends to a list, return where in its place that is. It then needs no guard."""
        held = place.read()
        keys = tuple(key for key, value in held.items() if value is log) if isinstance(held, dict) else ()
        is_named = len(keys) < 2 and log_in(place, keys) is log and mention_of(place, self.codes)
        is_log = is_named and all(only_appends(code, place.name, bool(keys)) for code in self.codes)
        return keys if is_log and not self._watcher.reflects else None

    def _undo_assignments(self) -> None:
        watcher = self._watcher
        for place in self._places:
            now, is_first = place.read(), place.key in watcher.written_first
            if place.is_writable and (now is not place.held.value or (is_first and now is not MISSING)):
                if place.key not in watcher.assigned and not self._is_assigned_by_code(place, now):
                    self.is_disturbed = True  # Another thread has done it.
                    continue
                place.write(place.held.value)
                self.stores.append(Store(Place.write, place, now))
                self.changed += [] if is_first else [place]

    def _is_assigned_by_code(self, place: Place, value: object) -> bool:
        if any(map(_is_traced, Snapshot(value).leaves)):
            return True
        if any((line_of(code, place.name) or [False])[0] for code in self.codes):
            return True
        return any(not {"setattr", "__dict__", "vars", "globals"}.isdisjoint(code.co_names) for code in self.codes)

    def _find_obstacle(self) -> None:
        watcher = self._watcher
        for buffer, key in watcher.buffers.values():
            if key_of(buffer) != key:
                place = self._holders(buffer)[0]
                what = f"the {type(buffer).__name__} {place.name!r} is changed in place"
                self.obstacle = Obstacle(what, mention_of(place, self.codes))
        if location := watcher.draws.find(self._places, watcher.roots, watcher.codes):
            self.obstacle = Obstacle("Python draws a random number, or an iterator's next item,", location)

    def _guard(self) -> Guard:
        """Return the check that the state is as it was before the trace."""
        places = [
            Place(place.key, functools.partial(_are_lists, place, self._logs[place]), None)
            if place in self._logs
            else place
            for place in self._places
            if place.key not in self._watcher.written_first
        ]
        for place in places:
            place.freeze(self._open_leaves)
        return Guard(places, self.codes, self._watcher.unreached)


def _is_traced(leaf: object) -> bool:
    return type(leaf) in (Size, TracedFloat) or (type(leaf) is Tensor and isinstance(leaf._value, Node))


def _are_lists(place: Place, logs: list[tuple[Any, ...]]) -> bool:
    return all(type(log_in(place, keys)) is list for keys in logs)

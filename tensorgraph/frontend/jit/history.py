"""Which numbers have changed from call to call, so that the next trace can leave them open."""

import copy
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Self

from .. import tree
from ..tensor.parameter import is_plain_tensor
from ..tracing.guard import Guard, Place, Snapshot
from ..tracing.opening import Varying
from ..tracing.pattern import Variation, is_float, outline_of
from ..tracing.stores import is_record
from ..tracing.tracer import Arguments

_MOST_PLACES = 4096
_MOST_FIELDS = 1024


def outline_key(arguments: Arguments) -> Any:
    """Return what calls have in common whose arguments differ only in their extents and numbers."""
    return arguments.structure, *map(outline_of, arguments.leaves)


class Family:
    """What is known of a function's calls with one `outline_key`."""

    def __init__(self, arguments: Arguments) -> None:
        self.variation = Variation(arguments.leaves)
        self.traces: list[Any] = []  # The compiled traces that leave some argument open, last used first.
        self.last_guard: Guard | None = None
        self.pinned = ""  # Why its last trace could not leave a number open.
        self.takes_sizes = True
        self.branching_traces = 0  # Those with sizes.
        self.wasted_traces = 0  # How many in a row have outdated themselves.
        self.is_eager = False

    def copy(self) -> Self:
        """Return a family in which a call can be noted without changing this one."""
        family = copy.copy(self)
        family.variation = copy.deepcopy(self.variation)
        return family


class History:
    """The places whose numbers have changed, for one function and its transforms."""

    def __init__(self) -> None:
        self._places: dict[tuple[Any, Hashable], tuple[Place, Variation]] = {}

    def copy(self) -> "History":
        """Return a history in which a call can be noted without changing this one."""
        history = History()
        history._places = {key: (place, copy.deepcopy(variation)) for key, (place, variation) in self._places.items()}
        return history

    def note_places(self, guard: Guard) -> None:
        """Compare what a guard expects with what is there now."""
        for place in guard.places:
            if place.is_writable and (place.is_mutable or place.read() is not place.held.value) and not place.matches():
                now = Snapshot(place.read())
                if (key := (place.key, now.outline)) not in self._places and len(self._places) < _MOST_PLACES:
                    # After a change of outline there is nothing to compare with, but the next change will show.
                    earlier = place.held if place.held.outline == now.outline else now
                    self._places[key] = place.anew(), Variation(earlier.leaves)

    def varying(
        self, function: Callable[..., Any], arguments: Arguments, family: Family, declared: Mapping[int, frozenset[int]]
    ) -> Varying:
        """Note a call that needs a trace, and return what that should leave open.

        `declared` has, by the ids of some tensors, axes that are open from the start.
        """
        variation = family.variation
        variation.note(arguments.leaves)
        for number, (given, leaf) in enumerate(zip(arguments.given, arguments.leaves, strict=False)):
            if is_plain_tensor(leaf):
                variation.axes[number] |= declared.get(id(given), frozenset())
        of_floats = [axes for axes, leaf in zip(variation.axes, arguments.leaves, strict=True) if is_float(leaf)]
        floats = frozenset(number for number, axes in enumerate(of_floats) if axes)
        if not family.takes_sizes:
            return Varying(floats)
        if family.last_guard:
            self.note_places(family.last_guard)
        places = []
        for (_, outline), (place, of_place) in self._places.items():
            if (now := Snapshot(place.read())).outline == outline:
                of_place.note(now.leaves)
                places += [(place, of_place)] * any(of_place.axes)
        pairs = zip(variation.axes, arguments.leaves, strict=True)
        if any(axes and not is_float(leaf) for axes, leaf in pairs):
            return Varying(floats, variation, _leaf_names(function, arguments), places)
        return Varying(floats, places=places)


class Records:
    """The types of plain objects that a function gets anew, like a cache for each prompt. They count by fields."""

    def __init__(self) -> None:
        self.types: set[type] = set()
        self._refused: set[type] = set()
        self._last: dict[type, set[int]] = {}  # The ids in the last argument of each type.

    def note(self, arguments: Arguments) -> bool:
        """Look at a call that needs a trace, and tell whether there are new `types`."""
        count, now = len(self.types), dict[type, list[Any]]()
        for leaf in filter(self._is_candidate, arguments.leaves):
            now.setdefault(type(leaf), []).extend(self._records_in(leaf))
        for kind, records in now.items():
            if kind in self._last:
                self.types.update(type(record) for record in records if id(record) not in self._last[kind])
            self._last[kind] = set(map(id, records))
        return len(self.types) > count

    def refuse(self, arguments: Arguments) -> None:
        """Let the records of a call count by their identity again."""
        self._refused.update(map(type, arguments.records))
        self.types -= self._refused

    def _is_candidate(self, value: Any) -> bool:
        return is_record(value) and not callable(value) and type(value) not in self._refused

    def _records_in(self, record: Any) -> list[Any]:
        """Return a record and those in its fields; or none, if all of that is too much to look at on each call."""
        found, pending, count = {id(record): record}, [record], 0
        while pending and count <= _MOST_FIELDS:
            count += len(leaves := Snapshot(tree.fields_of(pending.pop())).leaves)
            pending += (new := [x for x in leaves if id(x) not in found and self._is_candidate(x)])
            found.update((id(x), x) for x in new)
        return list(found.values()) if count <= _MOST_FIELDS else []


def inner_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the Cell or function inside any transforms."""
    is_run = hasattr(getattr(function, "__self__", None), "__wrapped__")  # A transform's method stands for it.
    return inspect.unwrap(function.__self__ if is_run else function)  # type: ignore[attr-defined]


def by_name(function: Callable[..., Any], arguments: Arguments) -> dict[str, Any]:
    """Return a call's arguments by their parameters' names, or else by their positions."""
    inner, (args, kwargs) = inner_function(function), tree.unflatten(arguments.structure, arguments.leaves)
    try:
        parameters = list(inspect.signature(getattr(inner, "construct", inner)).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    names = names if kwargs.keys().isdisjoint(names[: len(args)]) else []  # A transform may have taken some.
    names += (f"args[{number}]" for number in range(len(names), len(args)))
    return dict(zip(names, args, strict=False)) | kwargs


def _leaf_names(function: Callable[..., Any], arguments: Arguments) -> Sequence[str]:
    assert arguments.structure
    structures = [child for part in arguments.structure[2] if part for child in part[2]]
    named = zip(by_name(function, arguments), structures, strict=True)
    return [path for name, structure in named for path in tree.paths(name, structure)]

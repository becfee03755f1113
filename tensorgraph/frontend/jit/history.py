"""Which numbers have changed from call to call, so that the next trace can leave them open."""

import copy
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Self

from .. import tree
from ..tensor.parameter import is_plain_tensor
from ..tensor.views import View
from ..tracing.guard import Guard, Place, Snapshot
from ..tracing.opening import Varying
from ..tracing.pattern import Variation, is_float, outline_of
from ..tracing.stores import is_record
from ..tracing.tracer import Arguments

_MOST_PLACES = 4096
_MOST_OUTLINES = 16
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
        # By the places' keys and outlines. It holds no object, and a key that comes to mean another costs only speed.
        self._variations: dict[Hashable, dict[Hashable, Variation]] = {}

    def copy(self) -> "History":
        """Return a history in which a call can be noted without changing this one."""
        history = History()
        history._variations = {
            key: {outline: copy.deepcopy(variation) for outline, variation in variations.items()}
            for key, variations in self._variations.items()
        }
        return history

    def _note_places(self, guard: Guard, records: "Records") -> list[tuple[Place, Variation]]:
        """Compare what a guard expects with what is there now, and return those of its places that vary."""
        varying = []
        for place in guard.places:
            if place.key in guard.unreached or not place.is_writable:
                continue
            is_doubtful = place.is_mutable or place.read() is not place.held.value
            has_changed = is_doubtful and not place.matches()
            if not (has_changed or place.key in self._variations):
                continue
            records.note_replacements(place.leaves, place.snapshot().leaves)
            now = place.anew(frozenset(records.types))
            variations = self._variations[place.key] = self._variations.pop(place.key, {})
            if (outline := now.held.outline) not in variations:
                # After a change of outline there is nothing to compare with, but the next change will show.
                variations[outline] = Variation((place if place.held.outline == outline else now).leaves)
                _trim(variations, _MOST_OUTLINES)
            (variation := variations[outline]).note(now.leaves)
            for number, leaf in enumerate(now.leaves):
                if type(leaf) is View and all(leaf is not old for old in place.leaves):
                    variation.axes[number] |= {-1}
            varying += [(now, variation)] * any(variation.axes)
        _trim(self._variations, _MOST_PLACES)
        return varying

    def varying(
        self,
        function: Callable[..., Any],
        arguments: Arguments,
        family: Family,
        records: "Records",
        declared: Mapping[int, frozenset[int]],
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
        places = self._note_places(family.last_guard, records) if family.last_guard else []
        fixed = Varying(floats, records=frozenset(records.types))
        if not family.takes_sizes:
            return fixed
        if any(axes and not is_float(leaf) for axes, leaf in zip(variation.axes, arguments.leaves, strict=True)):
            return fixed._replace(arguments=variation, names=_leaf_names(function, arguments), places=places)
        return fixed._replace(places=places)


def _trim(table: dict[Hashable, Any], most: int) -> None:
    while len(table) > most:
        del table[next(iter(table))]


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

    def note_replacements(self, before: Sequence[Any], now: Sequence[Any]) -> None:
        """Look at what a place has held, and what it holds."""
        if kinds := {type(leaf) for leaf in before if self._is_candidate(leaf)}:
            old = {id(record) for leaf in before if type(leaf) in kinds for record in self._records_in(leaf)}
            new = [record for leaf in now if type(leaf) in kinds for record in self._records_in(leaf)]
            self.types.update(type(record) for record in new if id(record) not in old)

    def refuse(self, records: Sequence[Any]) -> None:
        """Let objects of the types of these count by their identity again."""
        self._refused.update(map(type, records))
        self.types -= self._refused

    def copy(self) -> Self:
        """Return records in which a call can be noted without changing these."""
        records = copy.copy(self)
        records.types = set(self.types)
        return records

    def _is_candidate(self, value: Any) -> bool:
        return is_record(value) and not (
            callable(value) or hasattr(type(value), "__del__") or type(value) in self._refused
        )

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

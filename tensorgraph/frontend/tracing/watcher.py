"""Noticing when the Python state that a trace depends on has changed.

While a function is traced, a profile hook sees each piece of the user's code that runs. Whatever that
code can reach by the names in its bytecode becomes a *place*: a global, a closure cell or an attribute.
A plan is used only while every place holds what it held.
"""

import array
import contextlib
import functools
import gc
import itertools
import operator
import sys
import threading
import types
import warnings
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .. import tree
from .._tensor import Tensor
from ..dispatch import parameter_shapes
from ..errors import Location
from ..ir.node import Node
from ..parameter import is_plain_tensor
from .reads import is_library_file, line_of, reads_of

CACHE_ATTRIBUTE = "_tensorgraph_plans"
_MISSING = object()
_warned: dict[Any, Any] = {}  # Lets Python show each warning once.
_MOST_SPELLED_ITEMS = 8
_PLAIN = (bool, int, str, bytes, type(None), np.dtype, type(Ellipsis))
_BUFFERS = (set, bytearray, array.array, np.ndarray)  # They are compared by content.
_MUTABLE = (list, dict, deque, *_BUFFERS)
# What the standard library's wrappers hand their work to: for good, or until it is replaced.
_FIXED_DELEGATES = {
    types.MethodType: ("__self__", "__func__"),
    types.BuiltinMethodType: ("__self__",),
    property: ("fget",),
    classmethod: ("__func__",),
    staticmethod: ("__func__",),
}
_DELEGATES = {
    UserDict: ("data",),
    UserList: ("data",),
    ChainMap: ("maps",),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
}
# These are written in C, and show what they hold only to the garbage collector.
_DICT_VIEWS: Any = types.MappingProxyType, type({}.keys()), type({}.values()), type({}.items())
_MEMOIZED = type(functools.cache(len))


def key_of(value: Any) -> Hashable:
    """Return what a trace may depend on in a leaf. Most objects count by identity, so keep them alive."""
    kind: Any = type(value)
    if kind in _PLAIN or isinstance(value, np.dtype):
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
        self.is_mutable = any(isinstance(part, _MUTABLE) for part in self.containers + self.leaves)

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
            elif value is _MISSING:
                tests.append(f"{place.name!r} not in {name(place.namespace)}")
            else:
                tests.append(f"{name(place.namespace)}[{place.name!r}] is {name(value)}")
        return tests

    def changes(self) -> list[tuple[str, Location | None]]:
        """Return the name of each place that no longer matches, and a line that mentions it."""
        return [(place.name, _mention_of(place, self._codes)) for place in self._places if not place.matches({})]

    def check(self) -> dict[int, Tensor] | None:
        """Return None if the plan is stale; else the tensors that have replaced others, by the others' ids."""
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


def _mention_of(place: Place, codes: Iterable[types.CodeType]) -> Location | None:
    """Return the line that assigns a place, or else one that reads it."""
    mentions = [(*found, code.co_filename) for code in codes if (found := line_of(code, place.name))]
    _, line, file = max(mentions, key=lambda mention: mention[0], default=(False, 0, ""))
    return Location(file, line) if mentions else None


def _views_of(container: Any) -> tuple[Any, ...]:
    return (container.keys(), container.values()) if isinstance(container, dict) else (container,)


def _is_opaque(value: Any) -> bool:
    """Tell whether a value has no attributes that a user would change."""
    if isinstance(value, types.ModuleType):
        return value.__name__ in sys.builtin_module_names or is_library_file(vars(value).get("__file__") or "")
    if isinstance(value, type):
        return _is_opaque(sys.modules.get(value.__module__, _MISSING))
    return (
        type(value) in (*_PLAIN, types.CodeType, float, range, tuple, list, dict)
        or is_plain_tensor(value)
        or isinstance(value, np.ndarray)
    )


def _count_of(attributes: dict[str, Any]) -> int:
    return len(attributes) - (CACHE_ATTRIBUTE in attributes)


def _is_value(attribute: Any) -> bool:
    return not hasattr(type(attribute), "__get__")


def restore_profile(hook: Any) -> None:
    """Put back what `sys.getprofile` returned."""
    if hook is None or callable(hook):
        sys.setprofile(hook)
    else:  # cProfile's hook is in C.
        hook.enable()


class Watcher:
    """Collects the places that one trace may have read."""

    def __init__(self, *roots: Any) -> None:
        self._places: dict[tuple[int, str], Place] = {}
        self._objects: dict[int, Any] = {}
        self._functions: dict[int, list[types.FunctionType]] = {}  # By their code, until that has run.
        self._codes: dict[int, types.CodeType] = {}
        self._scopes: set[tuple[int, int]] = set()
        self._names = {"construct", "__call__", "__wrapped__"}
        self._probed: set[str] = set()
        self._imports: set[str] = set()
        self._watches_all = False
        self._importing: types.FrameType | None = None
        self._pending = [leaf for root in roots for leaf in tree.flatten(root)[0]]
        for leaf in [leaf for leaf in self._pending if isinstance(leaf, _MUTABLE)]:
            self._watch(leaf, "an argument", functools.partial(operator.getitem, [leaf], 0))
        self._watch_item(parameter_shapes, "token")
        self._drain()

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Watch the code that this thread runs in the block."""
        previous = sys.getprofile()
        sys.setprofile(self._on_event)
        try:
            yield
        finally:
            restore_profile(previous)

    def _on_event(self, frame: types.FrameType, event: str, _: Any) -> None:
        if self._importing:
            if event == "return" and frame is self._importing:
                self._importing = None
        elif event == "call":
            scope = id(frame.f_code), id(frame.f_globals)
            if frame.f_code.co_name == "<module>" and frame.f_code.co_filename != "<string>":
                self._importing = frame
            elif scope not in self._scopes and "_tuple_new" not in frame.f_globals:  # A namedtuple's constructor.
                self._scopes.add(scope)
                self._enter(frame.f_code, frame.f_globals)

    def _enter(self, code: types.CodeType, namespace: dict[str, Any]) -> None:
        self._codes[id(code)] = code
        self._pending += self._functions.pop(id(code), [])
        if reads := reads_of(code, code.co_filename):
            for name in reads.globals:
                self._watch_item(namespace, name, name in namespace)
            self._imports |= reads.imports
            # A method that Python calls by itself, such as __getitem__, is named in no bytecode.
            names = reads.attributes | reads.probed | {code.co_name}
            if not (
                names <= self._names and reads.probed <= self._probed and self._watches_all >= reads.reads_any_attribute
            ):
                fresh = names - self._names | reads.probed
                self._names |= names
                self._probed |= reads.probed
                self._watches_all |= reads.reads_any_attribute
                for known in list(self._objects.values()):
                    self._scan(known, fresh)
        self._drain()

    def _watch(
        self, owner: Any, name: str, read: Callable[[], Any], namespace: Mapping[str, Any] | None = None
    ) -> None:
        if (id(owner), name) not in self._places:
            place = self._places[id(owner), name] = Place(name, read, namespace)
            self._pending += place.leaves + place.containers

    def _watch_item(self, namespace: dict[str, Any], name: str, wanted: bool = True) -> None:
        if wanted:
            self._watch(namespace, name, functools.partial(namespace.get, name, _MISSING), namespace)

    def _drain(self) -> None:
        while self._pending:
            value = self._pending.pop()
            if isinstance(value, types.FunctionType):
                self._visit_function(value)
            if id(value) not in self._objects and not _is_opaque(value):
                self._objects[id(value)] = value
                for kind in type(value).__mro__:
                    for name in _DELEGATES.get(kind, ()):
                        self._watch(value, name, functools.partial(getattr, value, name))
                    for name in _FIXED_DELEGATES.get(kind, ()):
                        self._pending.append(delegate := getattr(value, name))
                        if isinstance(delegate, (tuple, *_MUTABLE)):
                            self._watch(value, name, functools.partial(getattr, value, name))
                if isinstance(value, _DICT_VIEWS):
                    self._watch(value, "a dict", functools.partial(operator.getitem, gc.get_referents(value), 0))
                self._follow_results(value)
                self._scan(value, self._names)

    def _follow_results(self, value: Any) -> None:
        """Visit what a memoized function has returned, which it returns again without running."""
        for held in gc.get_referents(value) if isinstance(value, _MEMOIZED) else ():
            self._pending += tree.flatten(held)[0]

    def _visit_function(self, function: types.FunctionType) -> None:
        code = function.__code__
        if id(code) not in self._codes:
            self._functions.setdefault(id(code), []).append(function)
        elif not is_library_file(code.co_filename):
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
                with contextlib.suppress(ValueError):  # The variable is not bound yet.
                    self._watch(cell, name, functools.partial(getattr, cell, "cell_contents"))
            for name in ("__code__", "__defaults__", "__kwdefaults__"):  # A notebook's autoreload replaces code.
                if getattr(function, name):
                    self._watch(function, name, functools.partial(getattr, function, name))

    def _scan(self, value: Any, names: set[str] | frozenset[str]) -> None:
        """Watch an object's attributes of these names, wherever Python would find them."""
        is_class = isinstance(value, type)
        classes = [kind for kind in (value if is_class else type(value)).__mro__ if not _is_opaque(kind)]
        own = None if is_class or isinstance(value, types.MethodType) else getattr(value, "__dict__", None)
        present = set(own or ()).union(*map(vars, classes))
        # A library class does not change, but an instance may come to hide one of its values.
        present.update(
            name
            for kind in type(value).__mro__
            for name in names.intersection(vars(kind))
            if _is_value(vars(kind)[name])
        )
        wanted = present & names | self._probed & names
        if "bprop" in wanted and "bprop" not in present and not hasattr(type(value), "construct"):
            wanted.remove("bprop")  # Every Cell's call asks for it, but only of the Cell.
        if self._watches_all:
            wanted |= {name for name in present if not name.startswith("__") and name != CACHE_ATTRIBUTE}
            if own is not None:  # Each attribute is watched, so a new one shows in the count.
                self._watch(own, "__dict__", functools.partial(_count_of, own))
        for name in wanted:
            if isinstance(value, threading.local) and own and name in own:  # Each thread has its own `__dict__`.
                self._watch(value, name, functools.partial(getattr, value, name, _MISSING))
            elif own is not None:
                self._watch_item(own, name)
                self._places[id(own), name].is_inherited = any(vars(kind).get(name) is not None for kind in classes)
            for kind in classes if not own or name not in own else ():
                if isinstance(vars(kind).get(name), types.MemberDescriptorType) and not is_class:
                    self._watch(value, name, functools.partial(getattr, value, name, _MISSING))
                elif any(name in vars(base) for base in kind.__mro__) or name in self._probed:
                    self._watch(kind, name, functools.partial(vars(kind).get, name, _MISSING), vars(kind))

    def finish(self, restored: Iterable[tuple[object, str]]) -> Guard | None:
        """Return the guard, or None if the trace holds for this call alone.

        The `restored` attributes are watched as they stand now, whatever the trace saw.
        """
        for value in self._objects.values():
            self._follow_results(value)
        self._pending += filter(None, map(sys.modules.get, self._imports))
        self._drain()
        for owner, name in restored:
            if place := self._places.get((id(vars(owner)), name)):
                place.refresh()
        changed = [place for place in self._places.values() if place.has_changed()]
        codes = [code for code in self._codes.values() if not is_library_file(code.co_filename)]
        switches = [place for place in changed if _report(place, codes)]
        return None if switches else Guard((place for place in self._places.values() if place not in changed), codes)

    def watch_attribute(self, owner: object, name: str) -> None:
        """Watch an attribute that this package read on the user's behalf."""
        self._watch_item(vars(owner), name)


def _report(place: Place, codes: list[types.CodeType]) -> bool:
    """Warn that the function changed a place, and tell whether the next call should be traced again.

    It should after a flag was switched or a value filled in, which settles. A counter or a log
    would never settle, so that is no longer watched.
    """
    was_unset = place.value is None or (place.value is _MISSING and not place.is_inherited)
    is_flag, is_rebound = isinstance(place.read(), bool), place.read() is not place.value
    place.refresh()
    location = _mention_of(place, codes)
    is_traced = any(isinstance(leaf, Tensor) and isinstance(leaf._value, Node) for leaf in place.leaves)
    # What the traced code has not assigned, another thread has, and the next trace will see that.
    is_foreign = is_rebound and not any((line_of(code, place.name) or [False])[0] for code in codes)
    if not location or ((was_unset or is_foreign) and not is_traced):
        return not is_traced
    outcome = "the next call is traced again" if is_flag else "later calls neither repeat the change nor notice one"
    message = f"{place.name!r} is changed here while tracing, so {outcome}. Keep state in a Parameter."
    warnings.warn_explicit(message, UserWarning, *location, registry=_warned)
    return is_flag

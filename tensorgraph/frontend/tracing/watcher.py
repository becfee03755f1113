"""Finding the Python state that a trace depends on.

Cells, operators and the library's other objects report each attribute that is read. The user's globals, closures and
plain objects cannot. For them a profile hook sees each piece of the user's code that runs, and whatever that code can
reach by the names in its bytecode is watched.
"""

import contextlib
import functools
import gc
import operator
import sys
import threading
import types
import warnings
from collections import ChainMap, UserDict, UserList
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ...compiler.ir.node import Node
from .. import tree
from ..tensor.parameter import is_plain_tensor, parameter_shapes
from ..tensor.tensor import Tensor
from ..tracked import Tracked, attributes_of, is_reporting, is_tracked
from .bytecode import is_library_file, line_of, reads_of
from .guard import CACHE_ATTRIBUTE, MISSING, MUTABLE, PLAIN, Guard, Place, mention_of

_warned: dict[Any, Any] = {}  # Lets Python show each warning once.
_READS_OF_ALL = ("__dict__", "__reduce_ex__")  # The second is how `copy` takes all attributes at once.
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


def _is_opaque(value: Any) -> bool:
    """Tell whether a value has no attributes that a user would change."""
    if isinstance(value, types.ModuleType):
        return value.__name__ in sys.builtin_module_names or is_library_file(vars(value).get("__file__") or "")
    if isinstance(value, type):
        return _is_opaque(sys.modules.get(value.__module__, MISSING))
    return (
        type(value) in (*PLAIN, types.CodeType, float, range, tuple, list, dict)
        or is_plain_tensor(value)
        or isinstance(value, np.ndarray)
    )


def _count_of(attributes: dict[str, Any]) -> int:
    return len(attributes) - (CACHE_ATTRIBUTE in attributes)


def _user_classes(kind: type) -> list[type]:
    """Return the user's own among a class and its bases."""
    return [base for base in kind.__mro__ if not _is_opaque(base)]


def _own_attributes(value: Any) -> dict[str, Any] | None:
    if isinstance(value, type | types.MethodType):
        return None
    return attributes_of(value) if is_tracked(value) else getattr(value, "__dict__", None)


def _is_value(attribute: Any) -> bool:
    return not hasattr(type(attribute), "__get__")


def _is_fixed(kind: type, name: str) -> bool:
    """Tell whether an attribute is a library class's slot, property or private method, which no instance replaces."""
    home = next((base for base in kind.__mro__ if name in vars(base)), None)
    if home is None or not _is_opaque(home) or _is_value(member := vars(home)[name]):
        return False
    return name.startswith("_") or hasattr(type(member), "__set__")


class Watcher:
    """Collects the places that one trace may have read."""

    def __init__(self, *roots: Any) -> None:
        self._places: dict[tuple[int, str], Place] = {}
        self._objects: dict[int, Any] = {}
        self._functions: dict[int, list[types.FunctionType]] = {}  # By their code, until that has run.
        self._codes: dict[int, types.CodeType] = {}
        self._scopes: set[tuple[int, int]] = set()
        self._names = {"__call__", "__wrapped__"}  # What runs when an object is called.
        self._probed: set[str] = set()
        self._imports: set[str] = set()
        self._watches_all = False
        self._importing: types.FrameType | None = None
        # A network has many objects of few classes. The answers are not kept longer, or they would keep the classes.
        self._user_classes: Callable[[type], list[type]] = functools.cache(_user_classes)
        self._is_fixed: Callable[[type, str], bool] = functools.cache(_is_fixed)
        self._is_busy = False  # Whether the code that runs is the watcher's own.
        self.heard: set[tuple[int, str]] = set()  # The attributes that were read, with their owners' ids.
        self._owners: dict[int, Tracked] = {}
        self._made: set[int] = set()  # The ids of the owners that the traced function has made.
        self._only_written: set[tuple[int, str]] = set()
        self._pending = [leaf for root in roots for leaf in tree.flatten(root)[0]]
        for leaf in [leaf for leaf in self._pending if isinstance(leaf, MUTABLE)]:
            self._watch(leaf, "an argument", functools.partial(operator.getitem, [leaf], 0))
        self._watch_item(parameter_shapes, "token")
        self._drain()

    def before_read(self, owner: Tracked, name: str) -> None:
        """Watch an attribute that the traced function reads."""
        if not self._is_busy:
            self.heard.add((id(owner), name))
            self._watch_reported(owner, name)

    def before_write(self, owner: Tracked, name: str) -> None:
        """Note what an attribute holds, in case it is read later: the function may then put the old value back."""
        if self._is_busy or self._is_new(owner):
            return
        if (key := (id(attributes_of(owner)), name)) not in self._places:
            self._watch_reported(owner, name)
            self._only_written.add(key)

    def _is_new(self, owner: Tracked) -> bool:
        """Tell whether the traced function has made an object, which then holds nothing that changes between calls."""
        if id(owner) not in self._owners:
            self._owners[id(owner)] = owner
            if not attributes_of(owner) and id(owner) not in self._objects:  # It is just being set up.
                self._made.add(id(owner))
        return id(owner) in self._made

    def _watch_reported(self, owner: Tracked, name: str) -> None:
        self._is_busy = True
        try:
            if self._is_new(owner):  # Only its class is older than this call.
                for kind in self._classes_of(owner) if name not in attributes_of(owner) else ():
                    self._watch_attributes(kind, [name])
            elif name in _READS_OF_ALL:
                self._watch_attributes(owner, self._all_names(owner))
            elif not self._is_fixed(type(owner), name):
                self._watch_attributes(owner, [name])
            self._drain()
        finally:
            self._is_busy = False

    def on_event(self, frame: types.FrameType, event: str, _: Any) -> None:
        """Serve as the profile hook."""
        if self._importing:
            if event == "return" and frame is self._importing:
                self._importing = None
        elif event == "call" and not self._is_busy:
            scope = id(frame.f_code), id(frame.f_globals)
            if frame.f_code.co_name == "<module>" and frame.f_code.co_filename != "<string>":
                self._importing = frame
            elif scope not in self._scopes and "_tuple_new" not in frame.f_globals:  # A namedtuple's constructor.
                self._scopes.add(scope)
                self._is_busy = True
                try:
                    self._enter(frame.f_code, frame.f_globals)
                finally:
                    self._is_busy = False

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
            self._watch(namespace, name, functools.partial(namespace.get, name, MISSING), namespace)

    def _drain(self) -> None:
        while self._pending:
            value = self._pending.pop()
            if type(value) in PLAIN or value is MISSING:
                continue
            if isinstance(value, types.FunctionType):
                self._visit_function(value)
            if id(value) not in self._objects and not _is_opaque(value):
                self._objects[id(value)] = value
                for kind in type(value).__mro__:
                    for name in _DELEGATES.get(kind, ()):
                        self._watch(value, name, functools.partial(getattr, value, name))
                    for name in _FIXED_DELEGATES.get(kind, ()):
                        self._pending.append(delegate := getattr(value, name))
                        if isinstance(delegate, (tuple, *MUTABLE)):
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
        """Watch those of an object's attributes that the user's code may read by these names."""
        classes = self._classes_of(value)
        if is_reporting(value):  # Only what is read from its class goes unreported.
            self._pending += classes
            return
        present = set(_own_attributes(value) or ()).union(*map(vars, classes))
        # A library class does not change, but an instance may come to hide one of its values.
        for kind in type(value).__mro__:
            present.update(name for name in names.intersection(vars(kind)) if _is_value(vars(kind)[name]))
        wanted = (present | self._probed) & names
        # Library code may read anything of a Cell that does not report, and its names are in no bytecode that is seen.
        if self._watches_all or is_tracked(value):
            wanted |= self._all_names(value)
        self._watch_attributes(value, wanted)

    def _classes_of(self, value: Any) -> list[type]:
        """Return the user's own among the classes in which Python looks for a value's attributes."""
        return self._user_classes(value if isinstance(value, type) else type(value))

    def _all_names(self, value: Any) -> set[str]:
        """Return the names of all of an object's attributes, and watch their count, in which a new one shows."""
        if (own := _own_attributes(value)) is not None:
            self._watch(own, "__dict__", functools.partial(_count_of, own))
        names = set(own or ()).union(*map(vars, self._classes_of(value)))
        return {name for name in names if not name.startswith("__") and name != CACHE_ATTRIBUTE}

    def _watch_attributes(self, value: Any, names: Iterable[str]) -> None:
        """Watch some attributes, wherever Python would look for them."""
        own, classes = _own_attributes(value), self._classes_of(value)
        for name in names:
            if isinstance(value, threading.local) and own and name in own:  # Each thread has its own `__dict__`.
                self._watch(value, name, functools.partial(getattr, value, name, MISSING))
            elif own is not None:
                self._watch_item(own, name)
                self._only_written.discard((id(own), name))
                if classes:
                    self._places[id(own), name].is_inherited = any(vars(kind).get(name) is not None for kind in classes)
            if own and name in own:
                continue
            for kind in classes:
                if isinstance(vars(kind).get(name), types.MemberDescriptorType) and not isinstance(value, type):
                    self._watch(value, name, functools.partial(getattr, value, name, MISSING))
                else:
                    self._watch(kind, name, functools.partial(vars(kind).get, name, MISSING), vars(kind))

    def finish(self, restored: Iterable[tuple[object, str]]) -> Guard | None:
        """Return the guard, or None if the trace holds for this call alone.

        The `restored` attributes are watched as they stand now, whatever the trace saw.
        """
        for value in self._objects.values():
            self._follow_results(value)
        self._pending += filter(None, map(sys.modules.get, self._imports))
        self._drain()
        # An object that the function has made may outlive the call, as the result of a memoized function does.
        while lasting := self._made.intersection(self._objects):
            self._made -= lasting
            for owner_id, name in self.heard:
                if owner_id in lasting:
                    self._watch_reported(self._owners[owner_id], name)
        for key in self._only_written:
            self._places.pop(key, None)
        for owner, name in restored:
            if place := self._places.get((id(vars(owner)), name)):
                place.refresh()
        changed = [place for place in self._places.values() if place.has_changed()]
        codes = [code for code in self._codes.values() if not is_library_file(code.co_filename)]
        switches = [place for place in changed if _report(place, codes)]
        return None if switches else Guard((place for place in self._places.values() if place not in changed), codes)


def _report(place: Place, codes: list[types.CodeType]) -> bool:
    """Warn that the function changed a place, and tell whether the next call should be traced again.

    It should after a flag was switched or a value filled in, which settles. A counter or a log
    would never settle, so that is no longer watched.
    """
    was_unset = place.value is None or (place.value is MISSING and not place.is_inherited)
    is_flag, is_rebound = isinstance(place.read(), bool), place.read() is not place.value
    place.refresh()
    location = mention_of(place, codes)
    is_traced = any(isinstance(leaf, Tensor) and isinstance(leaf._value, Node) for leaf in place.leaves)
    # What the traced code has not assigned, another thread has, and the next trace will see that.
    is_foreign = is_rebound and not any((line_of(code, place.name) or [False])[0] for code in codes)
    if not location or ((was_unset or is_foreign) and not is_traced):
        return not is_traced
    outcome = "the next call is traced again" if is_flag else "later calls neither repeat the change nor notice one"
    message = f"{place.name!r} is changed here while tracing, so {outcome}. Keep state in a Parameter."
    warnings.warn_explicit(message, UserWarning, *location, registry=_warned)
    return is_flag

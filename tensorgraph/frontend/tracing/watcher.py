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
from collections import ChainMap, UserDict, UserList
from collections.abc import Callable, Container, Hashable, Iterable
from typing import Any

from ...kernels.language.sizes import Size
from .. import tree
from ..settings import settings
from ..tensor.parameter import parameter_shapes
from ..tensor.scalars import TracedFloat
from ..tracked import Tracked, attributes_of, is_reporting, is_tracked
from .builtins import STAND_INS
from .bytecode import is_library_file, is_opaque, reads_of
from .draws import Draws
from .guard import CACHE_ATTRIBUTE, MISSING, MUTABLE, Place
from .pattern import BUFFERS, PLAIN, key_of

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


def _count_of(attributes: dict[str, Any]) -> int:
    return len(attributes) - (CACHE_ATTRIBUTE in attributes)


def _user_classes(kind: type) -> list[type]:
    """Return the user's own among a class and its bases."""
    return [base for base in kind.__mro__ if not is_opaque(base)]


def _own_attributes(value: Any) -> dict[str, Any] | None:
    if isinstance(value, type | types.MethodType):
        return None
    return attributes_of(value) if is_tracked(value) else getattr(value, "__dict__", None)


def _is_value(attribute: Any) -> bool:
    return not hasattr(type(attribute), "__get__")


def _is_fixed(kind: type, name: str) -> bool:
    """Tell whether an attribute is a library class's slot, property or private method, which no instance replaces."""
    home = next((base for base in kind.__mro__ if name in vars(base)), None)
    if home is None or not is_opaque(home) or _is_value(member := vars(home)[name]):
        return False
    is_method = callable(member) or isinstance(member, classmethod | functools.cached_property)
    return (name.startswith("_") and is_method) or hasattr(type(member), "__set__")


def _assign_item(namespace: dict[str, Any], name: str, value: Any) -> None:
    if value is MISSING:
        namespace.pop(name, None)
    else:
        namespace[name] = value


def _assign_attribute(owner: Any, name: str, value: Any) -> None:
    base: Any = type if isinstance(owner, type) else threading.local if isinstance(owner, threading.local) else object
    if value is not MISSING:
        base.__setattr__(owner, name, value)
    else:
        with contextlib.suppress(AttributeError):
            base.__delattr__(owner, name)


class Watcher:
    """Collects the places that one trace may have read or assigned, as they were before it did."""

    def __init__(self, roots: Any, opened: Iterable[Place], is_open: bool, records: Container[type]) -> None:
        """The trace has stand-ins in the `opened` places, and `is_open` if it has any for numbers at all."""
        self.contents: dict[int, tuple[Any, tuple[Any, ...]]] = {}  # Each list, dict or deque, and what it held.
        self.buffers: dict[int, tuple[Any, Hashable]] = {}  # Each array or set, and its key.
        self.draws = Draws()
        self.assigned: set[tuple[int, str]] = set()  # The reported attributes that were assigned.
        self._is_open, self._records = is_open, records
        self._whole: dict[int, tuple[dict[str, Any], set[str]]] = {}  # Dicts of attributes, and their first keys.
        self._hidden: list[tuple[dict[str, Any], str]] = []  # The globals that stand in for builtins.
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
        self.written_first: set[tuple[int, str]] = set()  # What these held before the call does not matter.
        self.roots = tree.flatten(roots)[0]
        self._pending = list(self.roots)
        for leaf in [leaf for leaf in self._pending if isinstance(leaf, MUTABLE)]:
            self._watch(leaf, "an argument", functools.partial(operator.getitem, [leaf], 0))
        for place in opened:
            self._add(place.anew(records))
        self.unreached = {place.key for place in opened}  # Those that nothing has led to so far.
        self._watch_item(parameter_shapes, "token")
        self._watch(settings, "views", functools.partial(getattr, settings, "has_views"))
        self._drain()

    def before_read(self, owner: Tracked, name: str) -> None:
        """Watch an attribute that the traced function reads."""
        if not self._is_busy:
            self.heard.add((id(owner), name))
            self._watch_reported(owner, name)

    def before_write(self, owner: Tracked, name: str) -> None:
        """Note what an attribute holds, so that the assignment can be undone."""
        if self._is_busy or self._is_new(owner):
            return
        if (key := (id(attributes_of(owner)), name)) not in self._places:
            self._watch_reported(owner, name)
            self.written_first.add(key)
        self.assigned.add(key)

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
                self._watch_item(
                    namespace, name, name in namespace and namespace[name] is not STAND_INS.get(name, MISSING)
                )
            for name in reads.assigned_globals:
                self._watch_item(namespace, name)
            for name in (STAND_INS.keys() & reads.globals) - namespace.keys() if self._is_open else ():
                self._hidden.append((namespace, name))
                namespace[name] = STAND_INS[name]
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

    def _add(self, place: Place) -> None:
        self._places[place.key] = place
        for leaf in place.leaves:
            if isinstance(leaf, BUFFERS):
                self.buffers.setdefault(id(leaf), (leaf, key_of(leaf)))
        for container in place.held.containers:
            if not isinstance(container, tuple) and id(container) not in self.contents:
                self.contents[id(container)] = container, tree.contents_of(container)
        # A record's fields are in the place, so only its class is left to watch.
        self._pending += [*place.leaves, *(type(x) if type(x) in self._records else x for x in place.held.containers)]

    def _is_new_place(self, key: tuple[int, str]) -> bool:
        self.unreached.discard(key)
        return key not in self._places

    def _watch(self, owner: Any, name: str, read: Callable[[], Any]) -> None:
        """Watch something that cannot be assigned."""
        if (key := (id(owner), name)) not in self._places:
            self._add(Place(key, read, None, None, self._records))

    def _watch_item(self, namespace: dict[str, Any], name: str, wanted: bool = True) -> None:
        if wanted and self._is_new_place(key := (id(namespace), name)):
            read = functools.partial(namespace.get, name, MISSING)
            self._add(Place(key, read, functools.partial(_assign_item, namespace, name), namespace, self._records))

    def _watch_attribute(self, owner: Any, attribute: str, *default: Any, name: str = "") -> None:
        """Watch an attribute that is in no dict of its owner's, or in a class's."""
        if self._is_new_place(key := (id(owner), name or attribute)):
            namespace = vars(owner) if isinstance(owner, type) else None
            read = functools.partial(getattr, owner, attribute, *default)
            read = read if namespace is None else functools.partial(namespace.get, attribute, MISSING)
            self._add(
                Place(key, read, functools.partial(_assign_attribute, owner, attribute), namespace, self._records)
            )

    def _drain(self) -> None:
        while self._pending:
            value = self._pending.pop()
            if type(value) in (*PLAIN, Size, TracedFloat) or value is MISSING:
                continue
            if isinstance(value, types.FunctionType):
                self._visit_function(value)
            if id(value) not in self._objects and not is_opaque(value):
                self._objects[id(value)] = value
                self.draws.see(value)
                for kind in type(value).__mro__:
                    for name in _DELEGATES.get(kind, ()):
                        self._watch_attribute(value, name)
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
                    self._watch_attribute(cell, "cell_contents", name=name)
            for name in ("__code__", "__defaults__", "__kwdefaults__"):  # A notebook's autoreload replaces code.
                if getattr(function, name):
                    self._watch_attribute(function, name)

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
            self._whole.setdefault(id(own), (own, {CACHE_ATTRIBUTE, *own}))
        names = set(own or ()).union(*map(vars, self._classes_of(value)))
        return {name for name in names if not name.startswith("__") and name != CACHE_ATTRIBUTE}

    def _watch_attributes(self, value: Any, names: Iterable[str]) -> None:
        """Watch some attributes, wherever Python would look for them."""
        own, classes = _own_attributes(value), self._classes_of(value)
        for name in names:
            if isinstance(value, threading.local) and own and name in own:  # Each thread has its own `__dict__`.
                self._watch_attribute(value, name, MISSING)
            elif own is not None:
                self._watch_item(own, name)
            if own and name in own:
                continue
            for kind in classes:
                if isinstance(vars(kind).get(name), types.MemberDescriptorType) and not isinstance(value, type):
                    self._watch_attribute(value, name, MISSING)
                else:
                    self._watch_attribute(kind, name)

    def finish(self) -> None:
        """Look at what has come within reach since the function's last call of another."""
        for namespace, name in self._hidden:
            namespace.pop(name, None)
        for own, names in self._whole.values():  # `setattr` may have added attributes that no code names.
            for name in own.keys() - names:
                if (key := (id(own), name)) not in self._places:
                    value = own.pop(name)
                    self._watch_item(own, name)
                    own[name] = value
                    self.assigned.add(key)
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

    @property
    def places(self) -> list[Place]:
        """All places."""
        return list(self._places.values())

    @property
    def codes(self) -> list[types.CodeType]:
        """All code that has run."""
        return list(self._codes.values())

    @property
    def reflects(self) -> bool:
        """Whether some code may read attributes without naming them."""
        return self._watches_all

    @property
    def object_ids(self) -> set[int]:
        """The ids of the objects that were within the function's reach, and so are older than the call."""
        return set(self._objects)

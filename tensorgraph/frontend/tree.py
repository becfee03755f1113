"""Nested tuples, lists and dicts, taken apart into leaves and put together again (internal)."""

import operator
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, cast

# None for a leaf; for a container, its type, a dict's keys, and its children's structures. Before the keys
# come the dict's factory and their types, since 1 equals 1.0. A record counts as the dict of its fields.
Structure: TypeAlias = "tuple[type[Any], tuple[Any, ...] | None, tuple[Structure, ...]] | None"

CONTAINERS = tuple, list, dict, deque


def is_container(value: Any) -> bool:
    """Tell whether a value is one that `unflatten` can build again."""
    return isinstance(value, tuple) or (isinstance(value, (list, dict)) and not getattr(value, "__dict__", None))


def fields_of(record: Any) -> dict[str, Any]:
    """Return the attributes of a *record*: an object that is just those, as a dataclass's is."""
    state: Any = object.__getstate__(record)  # A dict, or a dict and one for the slots.
    return {name: x for part in (state if type(state) is tuple else [state]) for name, x in (part or {}).items()}


def flatten(value: Any, opens: Callable[[Any], bool] = is_container) -> tuple[list[Any], Structure]:
    """Return the leaves of a value, and a hashable record of the containers around them."""
    if not opens(value):
        return [value], None
    leaves: list[Any] = []
    return leaves, _visit_container(value, opens, leaves)


# As a closure this would be a reference cycle, which would keep the leaves' memory until the collector runs.
def _visit(item: Any, opens: Callable[[Any], bool], leaves: list[Any]) -> Structure:
    if not opens(item):
        leaves.append(item)
        return None
    return _visit_container(item, opens, leaves)


def _visit_container(item: Any, opens: Callable[[Any], bool], leaves: list[Any]) -> Structure:
    kind, item = type(item), item if isinstance(item, CONTAINERS) else fields_of(item)
    children = tuple([_visit(child, opens, leaves) for child in (item.values() if isinstance(item, dict) else item)])
    if not isinstance(item, dict):
        return kind, None, children
    factory = item.default_factory if isinstance(item, defaultdict) else None
    return kind, ((factory, *map(type, item)), *item), children


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """Put leaves into the containers that `flatten` recorded."""
    return _build(structure, iter(leaves))


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    items = [_build(child, leaves) for child in children]
    if issubclass(kind, tuple):
        return tuple.__new__(kind, items)
    # A subclass's own constructor may take anything, so it is passed over.
    if keys is None:
        listed: Any = list.__new__(kind)
        list.extend(listed, items)
        return listed
    if not issubclass(kind, dict):
        refill(record := cast(Any, kind).__new__(kind), (*keys[1:], *items))
        return record
    built: Any = dict.__new__(kind)
    if isinstance(built, defaultdict):
        built.default_factory = keys[0][0]
    for key, item in zip(keys[1:], items, strict=True):
        (OrderedDict if isinstance(built, OrderedDict) else dict).__setitem__(built, key, item)
    return built


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Return the same containers with `function` applied to each leaf."""
    leaves, structure = flatten(value)
    return unflatten(structure, map(function, leaves))


def paths(path: str, structure: Structure) -> Iterator[str]:
    """Yield the expression that reaches each leaf from `path`."""
    if structure is None:
        yield path
        return
    kind, keys, children = structure
    names = getattr(kind, "_fields", None) if keys is None else None if issubclass(kind, dict) else keys[1:]
    for number, child in enumerate(children):
        step = f".{names[number]}" if names else f"[{keys[1 + number] if keys else number!r}]"
        yield from paths(path + step, child)


def with_paths(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the leaves of a value, each after the expression that reaches it."""
    leaves, structure = flatten(value)
    return zip(paths(path, structure), leaves, strict=True)


def contents_of(container: Any) -> tuple[Any, ...]:
    """Return the items of a list or a deque; or the keys of a dict or a record, and then its values."""
    container = container if isinstance(container, CONTAINERS) else fields_of(container)
    return (*container.keys(), *container.values()) if isinstance(container, dict) else tuple(container)


def holds(container: Any, contents: Sequence[Any]) -> bool:
    """Tell whether a container holds these very objects."""
    return len(now := contents_of(container)) == len(contents) and all(map(operator.is_, now, contents))


def refill(container: Any, contents: Sequence[Any]) -> None:
    """Make a container hold what `contents_of` has returned. A subclass's own methods are passed over."""
    keys, values = contents[: len(contents) // 2], contents[len(contents) // 2 :]
    if isinstance(container, list):
        list.__setitem__(container, slice(None), contents)
    elif isinstance(container, deque):
        deque.clear(container)
        deque.extend(container, contents)
    elif isinstance(container, dict):
        kind: Any = OrderedDict if isinstance(container, OrderedDict) else dict
        if len(keys) != len(container) or not all(map(operator.is_, container, keys)):
            kind.clear(container)
        for key, value in zip(keys, values, strict=True):
            kind.__setitem__(container, key, value)
    else:
        for name in fields_of(container).keys() - set(keys):
            object.__delattr__(container, name)
        for name, value in zip(keys, values, strict=True):
            object.__setattr__(container, name, value)


class Copy:
    """A value with other leaves, for a function that may store into its lists and dicts.

    Only the containers around a new leaf are copied. `write_back` repeats in the originals what was stored there.
    """

    def __init__(self, value: Any, function: Callable[[Any], Any]) -> None:
        self._originals: dict[int, tuple[Any, Any]] = {}  # What each copy stands for, and the copy, by its id.
        self._filled: list[tuple[Any, tuple[Any, ...]]] = []
        self.value = self._copy(value, function)

    def _copy(self, item: Any, function: Callable[[Any], Any]) -> Any:
        if not is_container(item):
            copy = function(item)
        else:
            children = list(item.values()) if isinstance(item, dict) else item
            copies = [self._copy(child, function) for child in children]
            copy = item if all(map(operator.is_, copies, children)) else _rebuilt(item, copies)
            if copy is not item and not isinstance(item, tuple):
                self._filled.append((copy, contents_of(copy)))
        if copy is not item:
            self._originals[id(copy)] = item, copy
        return copy

    def write_back(self) -> None:
        """Give each original container the contents of its copy, if those have changed."""
        for copy, contents in self._filled:
            getattr(self._originals[id(copy)][0], "__dict__", {}).update(getattr(copy, "__dict__", ()))
            if not holds(copy, contents):
                originals = [self._originals.get(id(item), (item,))[0] for item in contents_of(copy)]
                refill(self._originals[id(copy)][0], originals)


def _rebuilt(container: Any, children: list[Any]) -> Any:
    """Return a container like another, with other children."""
    if type(container) in (tuple, list):
        return type(container)(children)
    return unflatten(_visit_container(container, lambda _: False, []), children)

"""Nested tuples, lists and dicts, taken apart into leaves and put together again (internal)."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

# None for a leaf; for a container, its type, a dict's keys, and its children's structures. Before the keys
# come the dict's factory and their types, since 1 equals 1.0.
Structure: TypeAlias = "tuple[type[Any], tuple[Any, ...] | None, tuple[Structure, ...]] | None"


def is_container(value: Any) -> bool:
    """Tell whether a value is one that `unflatten` can build again."""
    return isinstance(value, tuple) or (isinstance(value, list | dict) and not getattr(value, "__dict__", None))


def flatten(value: Any, opens: Callable[[Any], bool] = is_container) -> tuple[list[Any], Structure]:
    """Return the leaves of a value, and a hashable record of the containers around them."""
    leaves: list[Any] = []
    return leaves, _visit(value, opens, leaves)


# As a closure this would be a reference cycle, which would keep the leaves' memory until the collector runs.
def _visit(item: Any, opens: Callable[[Any], bool], leaves: list[Any]) -> Structure:
    if not opens(item):
        leaves.append(item)
        return None
    children = tuple([_visit(child, opens, leaves) for child in (item.values() if isinstance(item, dict) else item)])
    if not isinstance(item, dict):
        return type(item), None, children
    factory = item.default_factory if isinstance(item, defaultdict) else None
    return type(item), ((factory, *map(type, item)), *item), children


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

"""Nested tuples, lists and dicts, taken apart into leaves and put together again (internal)."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

# None for a leaf; for a container, its type, its keys if it is a dict, and its children's structures.
Structure: TypeAlias = "tuple[type, tuple[Any, ...] | None, tuple[Structure, ...]] | None"


def is_container(value: Any) -> bool:
    """Tell whether a value is one that `unflatten` can build again."""
    return isinstance(value, tuple) or type(value) in (list, dict, OrderedDict)


def flatten(value: Any, opens: Callable[[Any], bool] = is_container) -> tuple[list[Any], Structure]:
    """Return the leaves of a value, and a hashable record of the containers around them."""
    leaves: list[Any] = []

    def visit(item: Any) -> Structure:
        if not opens(item):
            leaves.append(item)
            return None
        if isinstance(item, dict):
            return type(item), tuple(item), tuple(map(visit, item.values()))
        return type(item), None, tuple(map(visit, item))

    return leaves, visit(value)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """Put leaves into the containers that `flatten` recorded."""
    return _build(structure, iter(leaves))


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    items = [_build(child, leaves) for child in children]
    if keys is not None:
        return kind(zip(keys, items, strict=True))
    return tuple.__new__(kind, items) if issubclass(kind, tuple) else items


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Return the same containers with `function` applied to each leaf."""
    leaves, structure = flatten(value)
    return unflatten(structure, map(function, leaves))

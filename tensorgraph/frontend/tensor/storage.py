"""What is known of the memory behind a tensor: whether its data has changed, and who else can reach it.

Several arrays can be views of one block of memory. NumPy, and our GPU arrays too, give each view the block as its
`base`, so that object stands for the memory here.
"""

from collections.abc import Hashable, Iterable, Sequence
from sys import getrefcount
from typing import Any

import numpy as np

from ...kernels.backend import Array, is_own_memory
from ...kernels.interrupts import WeakTable
from .transposed import pending


class Storage:
    """The history of one tensor's elements. A tensor gets it when it is first needed, since most never need one."""

    __slots__ = ("__weakref__", "derived", "exports", "has_warned", "is_foreign", "version", "watch")

    def __init__(self) -> None:
        self.version = 0  # Rises with every write.
        self.watch: object = None  # The entry in `_watched` that this version began with.
        # What compiled functions keep of work on these elements: what each holds for, and a list with its array.
        self.derived: dict[Hashable, tuple[Any, list[Array]]] = {}
        self.is_foreign = False  # Whether the memory is another library's, and so must stay on its device.
        self.has_warned = False  # Of a write to a copy of some of the elements.
        self.exports: dict[int, Any] = {}  # The GPU arrays whose addresses other libraries have, by their ids.

    def forget_derived(self) -> None:
        """Free what compiled functions keep of work on the elements."""
        while self.derived:
            self.derived.popitem()[1][1].clear()


class Stored:
    """The state of a tensor. Only this package reads it directly.

    `_value` is an array in C order, or a node while a recording follows the tensor. A write replaces the array, and
    does not change its elements unless `is_unique` shows that nobody could tell.
    """

    __slots__ = ("__weakref__", "_source", "_storage", "_value")
    _source: Any  # A weak reference to the tensor of which this would be a view, if views were on.
    _storage: Storage
    _value: Any


def storage_of(tensor: Stored) -> Storage:
    """Return a tensor's Storage."""
    try:
        return tensor._storage
    except AttributeError:
        tensor._storage = Storage()
        return tensor._storage


def is_foreign(tensor: Stored) -> bool:
    """Tell whether a tensor shares another library's memory."""
    return hasattr(tensor, "_storage") and tensor._storage.is_foreign


def store(tensor: Stored, value: Any) -> None:
    """Give a tensor other elements."""
    tensor._value = value
    storage_of(tensor).version += 1


def store_each(targets: Iterable[tuple[Stored, Storage, int]], values: Sequence[Any]) -> None:
    """Do `store` for each tensor, given with its Storage and its value's number. A small step would feel the calls."""
    for tensor, storage, number in targets:
        tensor._value = values[number]
        storage.version += 1


def _reference_counts(tensor: Stored) -> tuple[int, int]:
    return getrefcount(tensor._value), getrefcount(tensor._value.base)


# What `getrefcount` adds of its own depends on the version of Python, so it is measured on a known case.
_sample = Stored()
_sample._value = np.empty(2)[1:]
_ONLY_THE_TENSOR, _ONLY_THE_VIEW = _reference_counts(_sample)


def unique_among(numbered: Iterable[tuple[int, Stored]], held: int = 0) -> set[int]:
    """Return the numbers of the tensors that alone can reach their memory.

    The caller may have `held` references of its own to each array.
    """
    expected, unique = _ONLY_THE_TENSOR + held, set()
    for number, tensor in numbered:
        if getrefcount(tensor._value) == expected and (tensor._value.base is None or _is_only_view(tensor)):
            unique.add(number)
            if _lent:
                _lent.pop(_memory_id(tensor._value), None)
    return unique


def _is_only_view(tensor: Stored) -> bool:
    return getrefcount(tensor._value.base) == _ONLY_THE_VIEW and is_own_memory(tensor._value.base)


def is_unique(tensor: Stored) -> bool:
    """Tell whether nothing but the tensor can reach its memory."""
    return bool(unique_among([(0, tensor)]))


# The memory that has a version, and has not been lent since. It may be lent through any tensor that shares it.
_watched = WeakTable()
lendings = [0]  # How often such memory has been lent.


def _memory_id(array: Array) -> int:
    return id(array if array.base is None else array.base)


# The memory to which the user may still have an array. Less than `LEAST_WATCHED` bytes is not noted.
_lent = WeakTable()
LEAST_WATCHED = 1 << 13


def may_change(array: Array) -> bool:
    """Tell whether the user could write to an array's memory without `note_lent` hearing of it first."""
    return (
        array.size < LEAST_WATCHED
        or _memory_id(array) in _lent
        or not (array.base is None or is_own_memory(array.base))
    )


def note_lent(array: Array) -> None:
    """Note that the user, or another library, gets an array through which it can write."""
    owner = array if array.base is None else array.base
    if isinstance(owner, np.ndarray) and owner.nbytes >= LEAST_WATCHED:  # A card's memory notes it itself.
        _lent.add(owner)
    if pending and (readers := pending.get(id(owner))):
        for transposed in (readers() or WeakTable()).objects():
            transposed.computed()
    if _watched.pop(id(owner), None) is not None:
        lendings[0] += 1


def version_of(tensor: Stored) -> int | None:
    """Return a number that stays the same as long as the tensor's elements do; or None while they could change unseen.

    So whatever is computed from the elements can be kept for as long as this gives the same number. It does so at least
    while the Storage's own `version` and the count of `lendings` stay the same.
    """
    storage, memory = storage_of(tensor), _memory_id(tensor._value)
    if memory not in _watched:
        if not is_unique(tensor) and may_change(tensor._value):
            return None
        _watched.add(tensor._value if tensor._value.base is None else tensor._value.base)
    if storage.watch is not (watch := _watched.get(memory)):
        storage.watch = watch
        storage.version += 1  # Whoever had an array may have written to it.
    return storage.version

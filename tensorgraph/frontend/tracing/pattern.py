"""What a trace assumes of some leaves, and which of their numbers it leaves open."""

import array
import types
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...kernels.language.sizes import Size, hint
from ..tensor.parameter import is_plain_tensor
from ..tensor.scalars import TracedFloat
from ..tensor.views import View

PLAIN = (bool, int, str, bytes, type(None), np.dtype, type(Ellipsis))
BUFFERS = (set, bytearray, array.array, np.ndarray)  # They are compared by content.


def key_of(value: Any) -> Hashable:
    """Return what a trace may depend on in a leaf. Most objects count by identity, so keep them alive."""
    kind: Any = type(value)
    if kind in PLAIN or isinstance(value, np.dtype):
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


def is_float(leaf: Any) -> bool:
    """Tell whether a leaf is a float of Python's or NumPy's."""
    return isinstance(leaf, float | np.floating)


def outline_of(leaf: Any) -> Hashable:
    """Like `key_of`, but without the numbers that a trace can leave open."""
    if is_plain_tensor(leaf):
        return len(leaf._value.shape), leaf._value.dtype
    return leaf.__class__ if type(leaf) in (int, Size) or is_float(leaf) else key_of(leaf)


def numbers_of(leaf: Any) -> tuple[Any, ...]:
    """Return what `outline_of` leaves out."""
    if is_plain_tensor(leaf):
        return tuple(map(hint, leaf._value.shape))
    if is_float(leaf):
        return (repr(leaf.value if type(leaf) is TracedFloat else leaf),)
    return (hint(leaf),) if type(leaf) in (int, Size) else ()


class Variation:
    """Which numbers of some leaves have changed so far. The leaves keep their outline."""

    def __init__(self, leaves: Sequence[Any]) -> None:
        self.first = list(map(numbers_of, leaves))
        # A view in a place has the axis -1 once it has been replaced. It then counts as a tensor of its own.
        self.axes: list[frozenset[int]] = [frozenset()] * len(leaves)  # A number counts as a shape with one axis.

    def note(self, leaves: Sequence[Any]) -> None:
        """Compare the leaves with the first."""
        for number, (first, leaf) in enumerate(zip(self.first, leaves, strict=True)):
            pairs = enumerate(zip(first, numbers_of(leaf), strict=True))
            self.axes[number] |= {axis for axis, (old, new) in pairs if old != new}


class Found(NamedTuple):
    """What a call has in the places of what a trace has seen."""

    replacements: dict[int, Any]  # Tensors, containers and buffers, by the ids of the trace's.
    sizes: dict[int, int]  # By their variables' numbers.
    floats: dict[int, Any]  # By their numbers on the scalar tape.


class OpenLeaf(NamedTuple):
    """A leaf with open numbers. In `numbers`, ~n stands for the variable n, or for the float n."""

    outline: Hashable
    numbers: tuple[int, ...]

    def fits(self, leaf: Any, found: Found) -> bool:
        """Tell whether a leaf is like this one, and note its numbers."""
        if outline_of(leaf) != self.outline:
            return False
        if is_float(leaf):
            return found.floats.setdefault(~self.numbers[0], leaf) is leaf
        for expected, number in zip(self.numbers, (leaf,) if isinstance(leaf, int) else leaf._value.shape, strict=True):
            if number != (expected if expected >= 0 else found.sizes.setdefault(~expected, number)):
                return False
        return True


def pattern_of(leaves: Sequence[Any], open_leaves: Mapping[int, OpenLeaf]) -> list[Hashable]:
    """Return each leaf's key; or its `OpenLeaf`, if `open_leaves` has one under its id."""
    return [open_leaves.get(id(leaf)) or _key_in_place(leaf) for leaf in leaves]


def _key_in_place(leaf: Any) -> Hashable:
    """Like `key_of`. But a trace has read a view through its base, so no other tensor can take the view's place."""
    return id(leaf) if type(leaf) is View else key_of(leaf)


def fits(pattern: Sequence[Any], leaves: Sequence[Any], found: Found) -> bool:
    """Tell whether as many leaves as a pattern has fit it."""
    return all(
        expected.fits(leaf, found) if type(expected) is OpenLeaf else expected == _key_in_place(leaf)
        for expected, leaf in zip(pattern, leaves, strict=True)
    )

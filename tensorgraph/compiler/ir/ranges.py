"""The positions that a slice picks along an axis: a `range`, or its like where the ends are sizes."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...kernels.language.sizes import Size, map_sizes
from .node import Shape


@dataclass(frozen=True)
class SizedRange:
    """A range whose start or count is a size, which Python's own would pin. `count_of` stands in for `len`."""

    start: int
    count: int
    step: int

    def map_sizes(self, function: Callable[[Any], Any]) -> range:
        """Return the range with a function applied to its sizes."""
        return counted(map_sizes(function, self.start), map_sizes(function, self.count), self.step)

    def __repr__(self) -> str:
        stop = self.start + self.count * self.step
        return f"range({self.start}, {stop}" + (")" if self.step == 1 else f", {self.step})")


def counted(start: int, count: int, step: int = 1) -> range:
    """Return `count` positions from `start` on."""
    if type(start) is Size or type(count) is Size:
        return SizedRange(start, count, step)
    return range(start, start + count * step, step)


def count_of(positions: range) -> int:
    """Return how many positions there are."""
    return positions.count if type(positions) is SizedRange else len(positions)


def between(start: int, stop: int, step: int = 1) -> range:
    """Return `range(start, stop, step)`."""
    if type(start) is not Size and type(stop) is not Size:
        return range(start, stop, step)
    step = operator.index(step)
    return counted(start, max(-((start - stop) // step), 0), step)


def whole(shape: Shape) -> tuple[range, ...]:
    """Return all positions along each axis."""
    return tuple(range(extent) if type(extent) is int else counted(0, extent) for extent in shape)


def only_along(shape: Shape, axis: int, positions: range) -> tuple[range, ...]:
    """Return some positions along one axis, and all along the others."""
    return *whole(shape[:axis]), positions, *whole(shape[axis + 1 :])


def backwards(extent: int) -> range:
    """Return all positions, last first."""
    return counted(extent - 1, extent, -1)


def sliced(extent: int, part: slice) -> range:
    """Return `range(extent)[part]`."""
    if Size not in (type(extent), type(part.start), type(part.stop)):
        return range(extent)[part]
    step = range(0)[:: part.step].step
    lowest, highest = (0, extent) if step > 0 else (-1, extent - 1)

    def place(given: Any, default: int) -> int:
        if given is None:
            return default
        number: Any = given if type(given) is Size else operator.index(given)
        return max(number + extent, lowest) if number < 0 else min(number, highest)

    first, last = (lowest, highest) if step > 0 else (highest, lowest)
    return between(place(part.start, first), place(part.stop, last), step)

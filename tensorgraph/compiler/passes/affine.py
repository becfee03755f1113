"""Affine indices over loop axes that are split and identified as fusion learns more.

Extents, offsets and strides may be sizes. An axis is then split only where one polynomial divides another.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ...kernels.language.sizes import exact_quotient, hint
from ..ir.node import Shape

_serials = itertools.count()


class Axis:
    """A loop. Once it is split, or identified with another loop, `parts` holds what stands for it, outermost first."""

    __slots__ = ("extent", "is_splittable", "parts", "serial")

    def __init__(self, extent: int, is_splittable: bool = True) -> None:
        self.extent, self.is_splittable = extent, is_splittable
        self.parts: tuple[Axis, ...] = ()
        self.serial = next(_serials)

    def split(self, inner_extent: int) -> None:
        """Replace this loop by two."""
        self.parts = Axis(self.extent // inner_extent), Axis(inner_extent)


def current(axes: Iterable[Axis]) -> list[Axis]:
    """Return the loops that stand for these today, outermost first."""
    found, pending = [], list(axes)[::-1]
    while pending:
        axis = pending.pop()
        if axis.parts:
            pending += axis.parts[::-1]
        else:
            found.append(axis)
    return found


@dataclass(frozen=True, slots=True)
class Affine:
    """An offset plus a sum of axes times strides."""

    offset: int = 0
    terms: tuple[tuple[Axis, int], ...] = ()

    def __add__(self, other: Affine | int) -> Affine:
        if not isinstance(other, Affine):
            return Affine(self.offset + other, self.terms)
        return Affine(self.offset + other.offset, self.terms + other.terms)

    def __mul__(self, factor: int) -> Affine:
        return Affine(
            self.offset * factor, tuple((axis, stride * factor) for axis, stride in self.terms if factor != 0)
        )

    def strides(self) -> dict[Axis, int]:
        """Return the stride of each current axis that the value depends on."""
        strides: dict[Axis, int] = {}
        for axis, stride in self.terms:
            for part in reversed(current([axis])) if axis.parts else (axis,):
                strides[part] = strides.get(part, 0) + stride
                stride *= part.extent
        return {axis: stride for axis, stride in strides.items() if stride != 0}

    def normalized(self) -> Affine:
        """Return the one form that equal indices share, until an axis next changes."""
        return Affine(self.offset, tuple(sorted(self.strides().items(), key=lambda term: term[0].serial)))

    def divide(self, divisor: int) -> tuple[Affine, Affine] | None:
        """Return the quotient and remainder, splitting axes to keep them affine; or None if no split does."""
        for axis, stride in self.strides().items():
            steps = exact_quotient(divisor, abs(stride))
            if axis.is_splittable and steps not in (None, 1) and exact_quotient(axis.extent, steps) not in (None, 1):
                axis.split(steps)
        strides = self.strides()
        quotients = {axis: exact_quotient(stride, divisor) for axis, stride in strides.items()}
        high = tuple((axis, quotient) for axis, quotient in quotients.items() if quotient is not None)
        low = tuple((axis, stride) for axis, stride in strides.items() if quotients[axis] is None)
        lowest = self.offset + sum(stride * (axis.extent - 1) for axis, stride in low if stride < 0)
        highest = self.offset + sum(stride * (axis.extent - 1) for axis, stride in low if stride > 0)
        carry = lowest // divisor
        room = (carry + 1) * divisor - highest
        if hint(room) <= 0 or room <= 0:  # Giving up is always right, so only going on needs a guard.
            return None
        return Affine(carry, high), Affine(self.offset - carry * divisor, low)


# An element of a tensor, as the digits of its place in C order: each digit's value and its extent.
# The digits need not follow the tensor's own axes, so a reshape costs nothing until a view needs them to.
Position: TypeAlias = tuple[tuple[Affine, int], ...]


def new_loop(extent: int, is_splittable: bool = True) -> tuple[list[Axis], Affine]:
    """Return the axes of a new loop, which are none if it has one step, and its counter."""
    axes = [Axis(extent, is_splittable)] if extent != 1 else []
    return axes, Affine(0, tuple((axis, 1) for axis in axes))


def position_of(coordinates: Sequence[Affine], shape: Shape) -> Position:
    """Return the element at these coordinates."""
    return tuple((value, extent) for value, extent in zip(coordinates, shape, strict=True) if extent != 1)


def offset_of(position: Position) -> Affine:
    """Return an element's place in C order."""
    total = Affine()
    for value, extent in position:
        total = total * extent + value
    return total


def coordinates_of(position: Position, shape: Shape) -> list[Affine] | None:
    """Return an element's coordinates along the axes of `shape`, or None if they are not affine."""
    digits, coordinates = list(position), []
    for wanted in reversed(shape):
        value, extent = Affine(), 1
        while exact_quotient(extent, wanted) is None:
            digit, size = digits.pop()
            value, extent = digit * extent + value, extent * size
        if extent != wanted:
            if (parts := value.divide(wanted)) is None:
                return None
            digits.append((parts[0], extent // wanted))
            value = parts[1]
        coordinates.append(value)
    return coordinates[::-1]


def paired_axes(first: Affine, second: Affine) -> list[tuple[Axis, Axis]] | None:
    """Pair the axes of two indices so that they step through memory alike, splitting some; or return None."""
    while True:
        ones, others = (sorted(x.strides().items(), key=lambda term: abs(hint(term[1]))) for x in (first, second))
        for (one, stride), (other, other_stride) in zip(ones, others, strict=False):
            shorter, longer = sorted((one, other), key=lambda axis: hint(axis.extent))
            if stride != other_stride or exact_quotient(longer.extent, shorter.extent) is None:
                return None
            if longer.extent != shorter.extent:
                longer.split(shorter.extent)
                break
        else:
            return (
                [(one, other) for (one, _), (other, _) in zip(ones, others, strict=True)]
                if len(ones) == len(others)
                else None
            )

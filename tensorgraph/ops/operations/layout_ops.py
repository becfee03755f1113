"""Making tensors, and cutting, padding and rearranging them, as classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import Axes, either, flag, integer, integers, one_axis, one_of, pairs, positive
from ...operators.shape import arranging, creation, movement
from ...operators.shape import paddings as borders
from .._built_in import BuiltIn
from ._from_table import TensorShape


class Meshgrid(BuiltIn):
    """Spread each vector along an axis of its own."""

    def __init__(self, indexing: str = "xy") -> None:
        self.indexing = one_of(indexing, "indexing", "xy", "ij")

    def __call__(self, inputs: Sequence[Operand]) -> tuple[Tensor, ...]:
        """Return a grid for each vector."""
        return creation.meshgrid(*inputs, indexing=self.indexing)


class SplitV(BuiltIn):
    """Cut into `num_split` pieces of the listed sizes, of which one may be -1."""

    def __init__(self, size_splits: Sequence[int], split_dim: int, num_split: int) -> None:
        self.size_splits = integers(size_splits, "size_splits")
        self.split_dim = integer(split_dim, "split_dim")
        self.num_split = positive(num_split, "num_split")
        if len(self.size_splits) != num_split or self.size_splits.count(-1) > 1:
            raise operator_error(ValueError, f"size_splits must hold {num_split} sizes, at most one of them -1")

    def __call__(self, x: Operand) -> tuple[Tensor, ...]:
        """Return the pieces."""
        shape = as_tensor(x).shape
        rest = shape[one_axis(self.split_dim, shape)] - sum(size for size in self.size_splits if size != -1)
        return movement.split(x, [rest if size == -1 else size for size in self.size_splits], self.split_dim)


class Roll(BuiltIn):
    """Shift along axes. What leaves at one end enters at the other."""

    def __init__(self, shifts: Any = None, dims: Axes = None, *, shift: Any = None, axis: Axes = None) -> None:
        # MindSpore 1.7 calls them shift and axis.
        self.shifts = integers(either(shifts=shifts, shift=shift), "shifts")
        self.dims = either(dims=dims, axis=axis)

    def __call__(self, x: Operand) -> Tensor:
        """Return the shifted tensor."""
        return arranging.roll(x, self.shifts, self.dims)


class Pad(BuiltIn):
    """Add (before, after) zeros to each axis."""

    def __init__(self, paddings: Sequence[Sequence[int]]) -> None:
        self.paddings = pairs(paddings, "paddings")

    def __call__(self, x: Operand) -> Tensor:
        """Return the padded tensor."""
        return borders.pad_axes(as_tensor(x), self.paddings)


class PadV3(BuiltIn):
    """Pad as `pad` does. Unless the paddings are contiguous, all the befores come ahead of all the afters."""

    def __init__(self, mode: str = "constant", paddings_contiguous: bool = True) -> None:
        self.mode = one_of(mode, "mode", "constant", "reflect", "edge", "circular")
        self.paddings_contiguous = flag(paddings_contiguous, "paddings_contiguous")

    def __call__(self, x: Operand, paddings: Any, constant_value: Operand | None = None) -> Tensor:
        """Return the padded tensor."""
        widths = integers(paddings, "paddings")
        if not self.paddings_contiguous and len(widths) % 2 == 0:
            half = len(widths) // 2
            widths = tuple(width for place in range(half) for width in widths[place::half])
        return borders.pad(x, widths, "replicate" if self.mode == "edge" else self.mode, constant_value)


DynamicShape = TensorShape

__all__ = ["DynamicShape", "Meshgrid", "Pad", "PadV3", "Roll", "SplitV"]

"""Making tensors, and cutting, padding and rearranging them, as classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import dtype as dtypes
from ..._tensor import Tensor
from ...errors import operator_error
from ...functions import arranging, borders, creation, diagonals, gathering, movement, queries
from ...functions.arguments import Axes, either, flag, integer, integers, one_axis
from ...functions.options import at_least, one_of, pairs, positive
from ...functions.promotion import Operand, as_tensor
from ..primitive import Primitive, _Direct


class Eye(_Direct):
    """Return n rows of m columns, with ones on the diagonal and zeros elsewhere."""

    _function = staticmethod(creation.eye)


class LinSpace(_Direct):
    """Return `steps` evenly spaced numbers, from start to end inclusive."""

    _function = staticmethod(creation.linspace)


class Fills(_Direct):
    """Return one value everywhere, in the input's shape and dtype."""

    _function = staticmethod(creation.fills)


class FillV2(_Direct):
    """Return a tensor that holds one value everywhere."""

    _function = staticmethod(creation.full)


class ScalarToTensor(_Direct):
    """Return a number as a 0-d tensor."""

    _function = staticmethod(creation.scalar_to_tensor)


class ScalarToArray(_Direct):
    """Return a number as a 0-d tensor: int32 for an integer, and else float32."""

    _function = staticmethod(creation.scalar_to_array)


class TupleToArray(_Direct):
    """Return numbers as a tensor: int32 if they are all integers, and else float32."""

    _function = staticmethod(creation.tuple_to_array)


class TensorShape(_Direct):
    """Return a tensor's shape as an int64 tensor."""

    _function = staticmethod(creation.dyn_shape)


class Rank(_Direct):
    """Return the number of a tensor's axes."""

    _function = staticmethod(queries.rank)


class Size(_Direct):
    """Return the number of a tensor's elements."""

    _function = staticmethod(queries.size)


class Diag(_Direct):
    """Return a tensor of twice the rank, with input[i...] at [i..., i...]."""

    _function = staticmethod(diagonals.diag)


class DiagPart(_Direct):
    """Undo `diag`: return input[i..., i...] for each i."""

    _function = staticmethod(diagonals.diag_part)


class MatrixBandPart(_Direct):
    """Keep `lower` diagonals below the main one and `upper` above it. A negative count keeps that whole side."""

    _function = staticmethod(diagonals.matrix_band_part)


class Slice(_Direct):
    """Return the block of a size that starts at `begin`. A size of -1 reaches to the end."""

    _function = staticmethod(arranging.slice_)


class Expand(_Direct):
    """Repeat along new leading axes and axes of extent 1. An entry of -1 keeps the input's extent."""

    _function = staticmethod(arranging.expand)


class LogSpace(Primitive):
    """Make powers of a base, whose exponents are evenly spaced."""

    def __init__(self, steps: int = 10, base: int = 10, dtype: dtypes.Type = dtypes.float32) -> None:
        self.steps = at_least(steps, "steps", 0)
        self.base = base
        self.dtype = dtype

    def __call__(self, start: Operand, end: Operand) -> Tensor:
        """Return the powers."""
        return creation.logspace(start, end, self.steps, self.base, dtype=self.dtype)


class Range(Primitive):
    """Count in steps, up to `maxlen` numbers."""

    def __init__(self, maxlen: int = 1000000) -> None:
        self.maxlen = positive(maxlen, "maxlen")

    def __call__(self, start: Operand, end: Operand, step: Operand) -> Tensor:
        """Return start, start + step, ... short of end."""
        return creation.range_(start, end, step, self.maxlen)


class Meshgrid(Primitive):
    """Spread each vector along an axis of its own."""

    def __init__(self, indexing: str = "xy") -> None:
        self.indexing = one_of(indexing, "indexing", "xy", "ij")

    def __call__(self, inputs: Sequence[Operand]) -> tuple[Tensor, ...]:
        """Return a grid for each vector."""
        return creation.meshgrid(*inputs, indexing=self.indexing)


class OneHot(Primitive):
    """Mark each index along a new axis. One outside range(depth) marks nothing."""

    def __init__(self, axis: int = -1) -> None:
        self.axis = integer(axis, "axis")

    def __call__(self, indices: Operand, depth: int, on_value: Operand, off_value: Operand) -> Tensor:
        """Return `on_value` at the marks, and `off_value` elsewhere."""
        return creation.one_hot(indices, depth, on_value, off_value, self.axis)


class _Triangle(Primitive):
    def __init__(self, diagonal: int = 0) -> None:
        self.diagonal = integer(diagonal, "diagonal")


class _TriangleIndices(Primitive):
    def __init__(self, row: int, col: int, offset: int = 0, dtype: dtypes.Type = dtypes.int32) -> None:
        self.row, self.col = at_least(row, "row", 0), at_least(col, "col", 0)
        self.offset = integer(offset, "offset")
        self.dtype = dtype


class Tril(_Triangle):
    """Zero what lies above a diagonal of the last two axes."""

    def __call__(self, x: Operand) -> Tensor:
        """Return the triangle."""
        return diagonals.tril(x, self.diagonal)


class TrilIndices(_TriangleIndices):
    """List the places on and below a diagonal."""

    def __call__(self) -> Tensor:
        """Return their rows, and under them their columns."""
        return diagonals.tril_indices(self.row, self.col, self.offset, dtype=self.dtype)


class Triu(_Triangle):
    """Zero what lies below a diagonal of the last two axes."""

    def __call__(self, x: Operand) -> Tensor:
        """Return the triangle."""
        return diagonals.triu(x, self.diagonal)


class TriuIndices(_TriangleIndices):
    """List the places on and above a diagonal."""

    def __call__(self) -> Tensor:
        """Return their rows, and under them their columns."""
        return diagonals.triu_indices(self.row, self.col, self.offset, dtype=self.dtype)


class FillDiagonal(Primitive):
    """Put a value where all coordinates are equal."""

    def __init__(self, fill_value: float, wrap: bool = False) -> None:
        self.fill_value = fill_value
        self.wrap = flag(wrap, "wrap")

    def __call__(self, x: Operand) -> Tensor:
        """Return the filled copy."""
        return diagonals.fill_diagonal(x, self.fill_value, self.wrap)


class StridedSlice(Primitive):
    """Slice with steps. The masks are those of `strided_slice`."""

    def __init__(
        self,
        begin_mask: int = 0,
        end_mask: int = 0,
        ellipsis_mask: int = 0,
        new_axis_mask: int = 0,
        shrink_axis_mask: int = 0,
    ) -> None:
        self.begin_mask = at_least(begin_mask, "begin_mask", 0)
        self.end_mask = at_least(end_mask, "end_mask", 0)
        self.ellipsis_mask = at_least(ellipsis_mask, "ellipsis_mask", 0)
        self.new_axis_mask = at_least(new_axis_mask, "new_axis_mask", 0)
        self.shrink_axis_mask = at_least(shrink_axis_mask, "shrink_axis_mask", 0)

    def __call__(self, input_x: Operand, begin: Sequence[int], end: Sequence[int], strides: Sequence[int]) -> Tensor:
        """Return the slice."""
        masks = self.begin_mask, self.end_mask, self.ellipsis_mask, self.new_axis_mask, self.shrink_axis_mask
        return arranging.strided_slice(input_x, begin, end, strides, *masks)


class SplitV(Primitive):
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


class Roll(Primitive):
    """Shift along axes. What leaves at one end enters at the other."""

    def __init__(self, shifts: Any = None, dims: Axes = None, *, shift: Any = None, axis: Axes = None) -> None:
        # MindSpore 1.7 calls them shift and axis.
        self.shifts = integers(either(shifts=shifts, shift=shift), "shifts")
        self.dims = either(dims=dims, axis=axis)

    def __call__(self, x: Operand) -> Tensor:
        """Return the shifted tensor."""
        return arranging.roll(x, self.shifts, self.dims)


class ReverseV2(Primitive):
    """Reverse the order along some axes."""

    def __init__(self, axis: Sequence[int]) -> None:
        self.axis = integers(axis, "axis")

    def __call__(self, x: Operand) -> Tensor:
        """Return the reversed tensor."""
        return movement.flip(x, self.axis)


class ReverseSequence(Primitive):
    """Reverse the start of each sequence of a batch."""

    def __init__(self, seq_dim: int, batch_dim: int = 0) -> None:
        self.seq_dim = integer(seq_dim, "seq_dim")
        self.batch_dim = integer(batch_dim, "batch_dim")

    def __call__(self, x: Operand, seq_lengths: Operand) -> Tensor:
        """Return x with the first seq_lengths[i] positions of sequence i reversed."""
        return gathering.reverse_sequence(x, seq_lengths, self.seq_dim, self.batch_dim)


class Pad(Primitive):
    """Add (before, after) zeros to each axis."""

    def __init__(self, paddings: Sequence[Sequence[int]]) -> None:
        self.paddings = pairs(paddings, "paddings")

    def __call__(self, x: Operand) -> Tensor:
        """Return the padded tensor."""
        return borders.pad_axes(as_tensor(x), self.paddings)


class MirrorPad(Primitive):
    """Mirror elements at the ends of each axis. "SYMMETRIC" repeats the edge; "REFLECT" does not."""

    def __init__(self, mode: str = "REFLECT") -> None:
        self.mode = one_of(mode, "mode", "REFLECT", "SYMMETRIC")

    def __call__(self, x: Operand, paddings: Any) -> Tensor:
        """Return x with (before, after) more elements along each axis."""
        return borders.mirror_pad(x, paddings, self.mode)


class PadV3(Primitive):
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


class Padding(Primitive):
    """Extend a last axis of extent 1 with zeros."""

    def __init__(self, pad_dim_size: int = 8) -> None:
        self.pad_dim_size = positive(pad_dim_size, "pad_dim_size")

    def __call__(self, x: Operand) -> Tensor:
        """Return the padded tensor."""
        return borders.padding(x, self.pad_dim_size)


DynamicShape = TensorShape

# fmt: off
__all__ = [
    "Diag", "DiagPart", "DynamicShape", "Expand", "Eye", "FillDiagonal", "FillV2", "Fills", "LinSpace", "LogSpace",
    "MatrixBandPart", "Meshgrid", "MirrorPad", "OneHot", "Pad", "PadV3", "Padding", "Range", "Rank", "ReverseSequence",
    "ReverseV2", "Roll", "ScalarToArray", "ScalarToTensor", "Size", "Slice", "SplitV", "StridedSlice", "TensorShape",
    "Tril", "TrilIndices", "Triu", "TriuIndices", "TupleToArray",
]
# fmt: on

"""Reductions, running totals, sorting and counting, as classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from ...compiler.ir import primitives
from ...dtype import int32, int64
from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import Axes, flag, integer, one_axis
from ...operators.composition import strong_zeros
from ...operators.linalg import norms
from ...operators.math import cumulative, reductions, sorting, statistics
from ...operators.shape import creation
from .._built_in import BuiltIn


def _each_once(x: Operand, axis: Axes) -> Axes:
    """Return the axes without repeats, which MindSpore 1.7's classes allow."""
    if not isinstance(axis, tuple | list) or len(axis) < 2:
        return axis
    return tuple({one_axis(number, as_tensor(x).shape) for number in axis})


class _Reduction(BuiltIn):
    def __init__(self, keep_dims: bool = False) -> None:
        self.keep_dims = flag(keep_dims, "keep_dims")


class ReduceSum(_Reduction):
    """Sum in the input's own dtype. With `skip_mode`, an empty tuple of axes means none instead of all."""

    def __init__(self, keep_dims: bool = False, skip_mode: bool = False) -> None:
        super().__init__(keep_dims)
        self.skip_mode = flag(skip_mode, "skip_mode")

    def __call__(self, x: Operand, axis: Axes = ()) -> Tensor:
        """Reduce along the axes, by default all."""
        if self.skip_mode and axis in ((), []):
            return as_tensor(x).copy()
        return reductions.reduce(primitives.sum_, as_tensor(x), _each_once(x, axis), self.keep_dims)


class ReduceProd(_Reduction):
    """Multiply in the input's own dtype."""

    @strong_zeros
    def __call__(self, x: Operand, axis: Axes = ()) -> Tensor:
        """Reduce along the axes, by default all."""
        return reductions.reduce(primitives.prod, as_tensor(x), _each_once(x, axis), self.keep_dims)


class ReduceMean(_Reduction):
    """Average in the input's own dtype."""

    def __call__(self, x: Operand, axis: Axes = ()) -> Tensor:
        """Reduce along the axes, by default all."""
        return reductions.mean(x, _each_once(x, axis), self.keep_dims)


class ReduceMax(_Reduction):
    """Find the largest element."""

    def __call__(self, x: Operand, axis: Axes = ()) -> Tensor:
        """Reduce along the axes, by default all."""
        return reductions.amax(x, _each_once(x, axis), self.keep_dims)


class ReduceMin(_Reduction):
    """Find the smallest element."""

    def __call__(self, x: Operand, axis: Axes = ()) -> Tensor:
        """Reduce along the axes, by default all."""
        return reductions.amin(x, _each_once(x, axis), self.keep_dims)


class ReduceAll(_Reduction):
    """Tell whether every element is true."""

    def __call__(self, x: Operand, axis: Axes = ()) -> Tensor:
        """Reduce along the axes, by default all."""
        return reductions.all(x, _each_once(x, axis), self.keep_dims)


class ReduceAny(_Reduction):
    """Tell whether some element is true."""

    def __call__(self, x: Operand, axis: Axes = ()) -> Tensor:
        """Reduce along the axes, by default all."""
        return reductions.any(x, _each_once(x, axis), self.keep_dims)


class EuclideanNorm(_Reduction):
    """Find the square root of the sum of squares."""

    def __call__(self, x: Operand, axes: Axes = ()) -> Tensor:
        """Reduce along the axes, by default all."""
        return creation.cast(norms.vector_norm(x, 2, axes, self.keep_dims), as_tensor(x).dtype)


class ReduceStd(BuiltIn):
    """Find the standard deviation and the mean along the axes, by default all."""

    def __init__(self, axis: Axes = (), unbiased: bool = True, keep_dims: bool = False) -> None:
        self.axis = axis
        self.unbiased = flag(unbiased, "unbiased")
        self.keep_dims = flag(keep_dims, "keep_dims")

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return the standard deviation and the mean."""
        return statistics.std_mean(x, self.axis, int(self.unbiased), self.keep_dims)


class _Running(BuiltIn):
    _combine: ClassVar[str]

    def __init__(self, exclusive: bool = False, reverse: bool = False) -> None:
        self.exclusive = flag(exclusive, "exclusive")
        self.reverse = flag(reverse, "reverse")

    def __call__(self, x: Operand, axis: int) -> Tensor:
        """Accumulate along an axis, in the dtype of x."""
        return cumulative.running(x, axis, self._combine, self.exclusive, self.reverse)


class CumSum(_Running):
    """Running sums. `exclusive` leaves each element out of its own, and `reverse` starts at the end."""

    _combine = "add"


class CumProd(_Running):
    """Running products. `exclusive` leaves each element out of its own, and `reverse` starts at the end."""

    _combine = "mul"


class CumulativeLogsumexp(_Running):
    """Running log-sum-exps. `exclusive` leaves each element out of its own, and `reverse` starts at the end."""

    _combine = "logaddexp"


class Median(BuiltIn):
    """Find the lower median along an axis, or of all elements."""

    def __init__(
        self, global_median: bool = False, axis: int = 0, keep_dims: bool = False, ignore_nan: bool = False
    ) -> None:
        self.global_median = flag(global_median, "global_median")
        self.axis = integer(axis, "axis")
        self.keep_dims = flag(keep_dims, "keep_dims")
        self.ignore_nan = flag(ignore_nan, "ignore_nan")
        if global_median and (axis or keep_dims):
            raise operator_error(ValueError, "global_median takes neither an axis nor keep_dims")

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return the median and its position."""
        find = sorting.nanmedian if self.ignore_nan else sorting.median
        return find(as_tensor(x).ravel()) if self.global_median else find(x, self.axis, self.keep_dims)


class Quantile(BuiltIn):
    """Interpolate between the sorted elements of an axis, by default of the whole tensor."""

    def __init__(self, dim: int | None = None, keep_dims: bool = False, ignore_nan: bool = False) -> None:
        self.dim = dim
        self.keep_dims = flag(keep_dims, "keep_dims")
        self.ignore_nan = flag(ignore_nan, "ignore_nan")

    def __call__(self, input: Operand, q: Operand) -> Tensor:
        """Return the quantiles at the levels q."""
        return (sorting.nanquantile if self.ignore_nan else sorting.quantile)(input, q, self.dim, self.keep_dims)


class SearchSorted(BuiltIn):
    """Find where values belong in sorted rows. The first setting is `dtype`, or MindSpore 1.7's `out_int32`."""

    def __init__(self, dtype: Any = int64, right: bool = False, *, out_int32: bool = False) -> None:
        if isinstance(dtype, bool):
            dtype, out_int32 = int64, dtype
        if dtype not in (int32, int64):
            raise operator_error(TypeError, f"dtype must be int32 or int64, not {dtype}")
        self.out_int32 = flag(out_int32, "out_int32") or dtype is int32
        self.right = flag(right, "right")

    def __call__(self, sorted_sequence: Operand, values: Operand, sorter: Operand | None = None) -> Tensor:
        """Return a position for each value."""
        return sorting.searchsorted(sorted_sequence, values, out_int32=self.out_int32, right=self.right, sorter=sorter)


class Bucketize(BuiltIn):
    """Count the boundaries that each element has reached."""

    def __init__(self, boundaries: Sequence[float]) -> None:
        self.boundaries = boundaries

    def __call__(self, input: Operand) -> Tensor:
        """Return the int32 counts."""
        return sorting.bucketize(input, self.boundaries, out_int32=True, right=True)


class HistogramFixedWidth(BuiltIn):
    """Count the elements in equal parts of a range. Those outside go to the nearest part."""

    def __init__(self, nbins: int, dtype: str = "int32") -> None:
        self.nbins = integer(nbins, "nbins")
        self.dtype = dtype

    def __call__(self, x: Operand, range: Operand) -> Tensor:
        """Return the counts."""
        return creation.cast(statistics.histogram_fixed_width(x, range, self.nbins), self.dtype)


# fmt: off
__all__ = [
    "Bucketize", "CumProd", "CumSum", "CumulativeLogsumexp", "EuclideanNorm", "HistogramFixedWidth", "Median",
    "Quantile", "ReduceAll", "ReduceAny", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceStd",
    "ReduceSum", "SearchSorted",
]
# fmt: on

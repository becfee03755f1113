"""Reductions, running totals, sorting and counting, as classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from ..._tensor import Tensor
from ...dtype import int32, int64
from ...errors import operator_error
from ...functions import creation, cumulative, norms, reductions, sorting, statistics
from ...functions.arguments import Axes, flag, integer, one_axis
from ...functions.pointwise import real
from ...functions.promotion import Operand, as_tensor
from ...ir import primitives
from ..primitive import Primitive, _Direct


def _each_once(x: Operand, axis: Axes) -> Axes:
    """Return the axes without repeats, which MindSpore 1.7's classes allow."""
    if not isinstance(axis, tuple | list) or len(axis) < 2:
        return axis
    return tuple({one_axis(number, as_tensor(x).shape) for number in axis})


class _Reduction(Primitive):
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


class ReduceStd(Primitive):
    """Find the standard deviation and the mean along the axes, by default all."""

    def __init__(self, axis: Axes = (), unbiased: bool = True, keep_dims: bool = False) -> None:
        self.axis = axis
        self.unbiased = flag(unbiased, "unbiased")
        self.keep_dims = flag(keep_dims, "keep_dims")

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return the standard deviation and the mean."""
        return statistics.std_mean(x, self.axis, int(self.unbiased), self.keep_dims)


class EqualCount(_Direct):
    """Count the places where two tensors agree, as a vector of one element."""

    _function = staticmethod(statistics.equal_count)


class FloatStatus(_Direct):
    """Return [1.0] if some element is infinite or NaN, and else [0.0]."""

    _function = staticmethod(statistics.float_status)


class SquareSumAll(_Direct):
    """Return the sum of the squares of each of two tensors."""

    _function = staticmethod(statistics.square_sum_all)


class _Running(Primitive):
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


class Cummax(Primitive):
    """Find the largest element so far along an axis."""

    def __init__(self, axis: int) -> None:
        self.axis = integer(axis, "axis")

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return the elements and their positions."""
        return cumulative.cummax(x, self.axis)


class Cummin(Primitive):
    """Find the smallest element so far along an axis."""

    def __init__(self, axis: int) -> None:
        self.axis = integer(axis, "axis")

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return the elements and their positions."""
        return cumulative.cummin(x, self.axis)


class Sort(Primitive):
    """Sort an axis stably."""

    def __init__(self, axis: int = -1, descending: bool = False) -> None:
        self.axis = integer(axis, "axis")
        self.descending = flag(descending, "descending")

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return the elements, and their int32 positions in x."""
        return sorting.sort(x, self.axis, self.descending)


class TopK(Primitive):
    """Find the largest elements of the last axis: in descending order if `sorted`, and else in the input's."""

    def __init__(self, sorted: bool = True) -> None:
        self.sorted = flag(sorted, "sorted")

    def __call__(self, input_x: Operand, k: int) -> tuple[Tensor, Tensor]:
        """Return k elements and their int32 positions."""
        return sorting.top_k(input_x, k, self.sorted)


class InTopK(Primitive):
    """Tell whether targets are among the k largest scores of their rows."""

    def __init__(self, k: int) -> None:
        self.k = integer(k, "k")

    def __call__(self, x1: Operand, x2: Operand) -> Tensor:
        """Return a bool for each row of x1 and its target in x2."""
        return sorting.intopk(x1, x2, self.k)


class Median(Primitive):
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


class Quantile(Primitive):
    """Interpolate between the sorted elements of an axis, by default of the whole tensor."""

    def __init__(self, dim: int | None = None, keep_dims: bool = False, ignore_nan: bool = False) -> None:
        self.dim = dim
        self.keep_dims = flag(keep_dims, "keep_dims")
        self.ignore_nan = flag(ignore_nan, "ignore_nan")

    def __call__(self, input: Operand, q: Operand) -> Tensor:
        """Return the quantiles at the levels q."""
        return (sorting.nanquantile if self.ignore_nan else sorting.quantile)(input, q, self.dim, self.keep_dims)


class SearchSorted(Primitive):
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


class Bucketize(Primitive):
    """Count the boundaries that each element has reached."""

    def __init__(self, boundaries: Sequence[float]) -> None:
        self.boundaries = boundaries

    def __call__(self, input: Operand) -> Tensor:
        """Return the int32 counts."""
        return sorting.bucketize(input, self.boundaries, out_int32=True, right=True)


class Histogram(Primitive):
    """Count the elements in equal parts of [min, max], or of the data's range if those two are equal."""

    def __init__(self, bins: int = 100, min: float = 0.0, max: float = 0.0) -> None:
        self.bins = integer(bins, "bins")
        self.min = real(min, "min")
        self.max = real(max, "max")

    def __call__(self, x: Operand) -> Tensor:
        """Return the counts."""
        return statistics.histc(x, self.bins, self.min, self.max)


class HistogramFixedWidth(Primitive):
    """Count the elements in equal parts of a range. Those outside go to the nearest part."""

    def __init__(self, nbins: int, dtype: str = "int32") -> None:
        self.nbins = integer(nbins, "nbins")
        self.dtype = dtype

    def __call__(self, x: Operand, range: Operand) -> Tensor:
        """Return the counts."""
        return creation.cast(statistics.histogram_fixed_width(x, range, self.nbins), self.dtype)


# fmt: off
__all__ = [
    "Bucketize", "CumProd", "CumSum", "Cummax", "Cummin", "CumulativeLogsumexp", "EqualCount", "EuclideanNorm",
    "FloatStatus", "Histogram", "HistogramFixedWidth", "InTopK", "Median", "Quantile", "ReduceAll", "ReduceAny",
    "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceStd", "ReduceSum", "SearchSorted", "Sort",
    "SquareSumAll", "TopK",
]
# fmt: on

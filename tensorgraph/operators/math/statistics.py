"""Statistics that build on the reductions: pairs of them, NaN-skipping ones, counts and covariances."""

from __future__ import annotations

from typing import Any

from ...dtype import _to_numpy, int32
from ...errors import operator_error
from ...frontend.tensor.promotion import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Operand,
    as_float,
    as_tensor,
    constant,
    convert,
    promote,
    working,
)
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_floating, is_integral
from ..arguments import Axes, axis_options, extent, integer
from ..assignment import stop_gradient
from ..composition import operator, strong_zeros
from ..host import require
from ..index.indexing import scatter_along
from ..linalg.matrix_product import matmul
from ..shape.creation import ones, zeros
from ..shape.movement import reshape
from . import arithmetic, reductions
from .arithmetic import clamp
from .logic import isfinite, isnan, select


@operator
def var_mean(input: Operand, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return the variance and the mean."""
    return reductions.var(input, axis, ddof, keepdims), reductions.mean(as_float(input), axis, keepdims)


@operator
def std_mean(input: Operand, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return the standard deviation and the mean."""
    return reductions.std(input, axis, ddof, keepdims), reductions.mean(as_float(input), axis, keepdims)


@operator
def aminmax(input: Operand, *, axis: Axes = 0, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return the smallest element and the largest."""
    return reductions.amin(input, axis, keepdims), reductions.amax(input, axis, keepdims)


@operator
def ptp(input: Operand, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return the largest element less the smallest."""
    return reductions.amax(input, axis, keepdims) - reductions.amin(input, axis, keepdims)


@operator
def nansum(input: Operand, axis: Axes = None, keepdims: bool = False, *, dtype: Any = None, **aliases: Any) -> Tensor:
    """Return the sum of the elements that are no NaN, in the input's dtype; bools add up as int64."""
    x = as_tensor(input)
    wanted = x.dtype if dtype is None and dtype_of(x) != BOOL else dtype
    return reductions.sum(select(isnan(x), False, x), axis, keepdims, dtype=wanted, **aliases)


@operator
@strong_zeros
def nanmean(input: Operand, axis: Axes = None, keepdims: bool = False, *, dtype: Any = None) -> Tensor:
    """Return the mean of the elements that are no NaN."""
    x, result = working(input if dtype is None else convert(as_tensor(input), _to_numpy(dtype)))
    return convert(nansum(x, axis, keepdims) / reductions.sum(~isnan(x), axis, keepdims), result)


@operator
def count_nonzero(x: Operand, axis: Axes = (), keep_dims: bool = False, dtype: Any = int32) -> Tensor:
    """Count the elements that are not zero."""
    count = reductions.sum(convert(as_tensor(x), BOOL), *axis_options(axis, keep_dims, {}))
    return convert(count, INT32 if dtype is None else _to_numpy(dtype))


@operator
def equal_count(x: Operand, y: Operand) -> Tensor:
    """Count the places where two tensors of one shape agree, as a vector of one element in their dtype."""
    first, second = promote(x, y)
    if first.shape != second.shape:
        raise operator_error(ValueError, f"shapes {first.shape} and {second.shape} differ")
    return reshape(count_nonzero(first == second, dtype=first.dtype), 1)


@operator
def float_status(x: Operand) -> Tensor:
    """Return [1.0] if some element is infinite or NaN, and else [0.0]."""
    return reshape(convert(reductions.any(~isfinite(x)), FLOAT32), 1)


@operator
@strong_zeros
def square_sum_all(x: Operand, y: Operand) -> tuple[Tensor, Tensor]:
    """Return the sum of the squares of x, and that of y."""
    first, second = (convert(reductions.sum(each * each), dtype) for each, dtype in map(working, (x, y)))
    return first, second


def _tally(bins: Tensor, length: int, weights: Tensor | None = None) -> Tensor:
    """Add up the weights, or count, by int64 bin. A bin out of range is left out."""
    amounts = ones(bins.shape, INT64) if weights is None else weights
    return scatter_along(zeros(length, amounts.dtype), bins, amounts, 0, "add")


@operator
def bincount(input: Operand, weights: Operand | None = None, minlength: int = 0) -> Tensor:
    """Count each value of a vector of integers, or add up its weights, as floats. The length depends on the data."""
    return as_float(occurrences(input, weights, minlength))


def occurrences(input: Operand, weights: Operand | None, minlength: int) -> Tensor:
    """Like `bincount`, but without weights the counts are int64."""
    x = as_tensor(input)
    if not is_integral(dtype_of(x)):
        raise operator_error(TypeError, f"needs an integer dtype, not {dtype_of(x)}")
    amounts, dtype = (None, INT64) if weights is None else working(weights)
    if x.ndim != 1 or (amounts is not None and amounts.shape != x.shape):
        raise operator_error(ValueError, f"needs a vector, with a weight for each element if any; got shape {x.shape}")
    if extent(minlength, "minlength") < 0:
        raise operator_error(ValueError, f"minlength must not be negative, but is {minlength}")
    bins = convert(x, INT64)
    require(bins >= 0, ValueError, "cannot count the negative value {}", bins)
    # With the minimum applied first, a plan serves all inputs that stay below it.
    length = int(reductions.amax(bins, initial=minlength - 1)) + 1
    return convert(_tally(bins, length, amounts), dtype)


def _equal_bins(x: Tensor, low: Tensor, high: Tensor, bins: int) -> Tensor:
    """Return the nearest of `bins` equal parts of a range for each float64 element, and -1 for NaN."""
    if integer(bins, "the number of bins") < 1:
        raise operator_error(ValueError, f"needs at least one bin, not {bins}")
    nearest = clamp(arithmetic.floor((x - low) * bins / (high - low)), 0, bins - 1)
    return convert(select(isnan(nearest), -1, nearest), INT64)


@operator
def histc(input: Operand, bins: int = 100, min: float = 0.0, max: float = 0.0) -> Tensor:
    """Count the elements in equal parts of [min, max], or of the data's range if those two are equal."""
    original = as_tensor(input)
    if min > max:
        raise operator_error(ValueError, f"min {min} is above max {max}")
    x = stop_gradient(convert(reshape(original, original.size), FLOAT64))
    if min == max and x.size:
        low, high = aminmax(x)
        require(isfinite(low) & isfinite(high), ValueError, "the data's range is not finite; give min and max")
    else:  # Rounded like the elements, so that an element given as the same number counts.
        own = dtype_of(original) if is_floating(dtype_of(original)) else FLOAT64
        low, high = (convert(constant(end, own), FLOAT64) for end in (min, max))
    margin = convert(low == high, FLOAT64)
    found = select((x >= low) & (x <= high), _equal_bins(x, low - margin, high + margin, bins), -1)
    return convert(_tally(found, bins), dtype_of(original))


def histogram_fixed_width(x: Operand, range: Operand, nbins: int) -> Tensor:
    """Count the elements in equal parts of a range, as int32. Those outside go to the nearest part."""
    values, ends = (stop_gradient(convert(as_tensor(each), FLOAT64)) for each in (x, range))
    if ends.shape != (2,):
        raise operator_error(ValueError, f"range must have shape (2,), not {ends.shape}")
    require(ends[0] < ends[1], ValueError, "the range must end above its start, {}", ends[0])
    return convert(_tally(_equal_bins(reshape(values, values.size), ends[0], ends[1], nbins), nbins), INT32)


def _observation_weights(value: Operand | None, name: str, rows: Tensor) -> Tensor:
    if value is None:
        return ones(rows.shape[1:], rows.dtype)
    weights = as_tensor(value)
    if name == "fweights" and not is_integral(dtype_of(weights)):
        raise operator_error(TypeError, f"fweights must be integers, not {dtype_of(weights)}")
    if weights.shape != rows.shape[1:]:
        raise operator_error(ValueError, f"{name} must have shape {rows.shape[1:]}, not {weights.shape}")
    require(weights >= 0, ValueError, name + " holds the negative weight {}", weights)
    return convert(weights, dtype_of(rows))


@operator
@strong_zeros
def cov(
    input: Operand, *, correction: int = 1, fweights: Operand | None = None, aweights: Operand | None = None
) -> Tensor:
    """Return the covariances of the rows. A column is an observation, with a frequency and a relative weight."""
    x, dtype = working(input)
    if x.ndim > 2:
        raise operator_error(ValueError, f"needs at most two axes, not shape {x.shape}")
    rows = x if x.ndim == 2 else reshape(x, (1, x.size))
    reliabilities = _observation_weights(aweights, "aweights", rows)
    weights = _observation_weights(fweights, "fweights", rows) * reliabilities
    total = reductions.sum(weights)
    deviations = rows - reductions.sum(rows * weights, 1, True) / total
    freedom = total - integer(correction, "correction") * reductions.sum(weights * reliabilities) / total
    result = convert(matmul(deviations * weights, deviations.T) / clamp(freedom, 0), dtype)
    return reshape(result, ()) if len(rows) == 1 else result

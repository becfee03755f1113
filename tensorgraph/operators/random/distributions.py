"""From a stream's uniform draws to other distributions. The functions and the operator classes share these.

No loop runs until a draw is accepted: a rejection method makes a fixed number of attempts side by side, so many
that all of them fail less than once in 10**9 draws.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Shape
from ...dtype import _to_numpy
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import BOOL, FLOAT32, FLOAT64, INT32, INT64, Operand, as_tensor, convert, in_dtype
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import float_limits, is_floating, is_integral, kind_of
from ..arguments import flag, positive, sizes
from ..assignment import stop_gradient
from ..host import require
from ..index.indexing import checked_index, scatter_along, take, take_along
from ..math.arithmetic import floor, maximum, minimum
from ..math.elementary import exp, log, rsqrt, sqrt
from ..math.logic import isfinite, select
from ..math.reductions import amax, argmax, sum
from ..shape.creation import arange, counting, zeros
from ..shape.movement import reshape, stack
from ..shape.paddings import pad
from .generator import UINT64, Stream

_GAMMA_ATTEMPTS, _POISSON_ATTEMPTS = 8, 16
_SMALL_RATE, _SMALL_RATE_TERMS = 10, 40


def dtype_of_kind(dtype: Any, default: np.dtype, kinds: str) -> np.dtype:
    """Return the dtype of a draw, which must be floating ("f") or an integer ("iu")."""
    found = default if dtype is None else _to_numpy(dtype)
    if kind_of(found) not in kinds:
        raise operator_error(ValueError, f"needs {'a floating' if kinds == 'f' else 'an integer'} dtype, not {found}")
    return found


def shape_with(shape: Any, *parameters: Tensor) -> Shape:
    """Return the shape of a draw, broadcast against its parameters so that each element gets a draw of its own."""
    shapes = [sizes(shape), *(parameter.shape for parameter in parameters)]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise operator_error(ValueError, f"shapes {', '.join(map(str, shapes))} do not broadcast") from None


def between(stream: Stream, shape: Any, low: Operand, high: Operand, dtype: np.dtype) -> Tensor:
    """Draw integers from low up to, but without, high."""
    if isinstance(low, int) and isinstance(high, int):
        if not np.iinfo(dtype).min <= low < high <= np.iinfo(dtype).max + 1:
            raise operator_error(ValueError, f"the range from {low} to {high} is empty, or does not fit {dtype}")
    elif any(not is_integral(dtype_of(as_tensor(bound))) for bound in (low, high)):
        raise operator_error(TypeError, "the bounds of random integers must be integers")
    else:
        require(as_tensor(low) < high, ValueError, "the lower bound must be less than the upper one")
    start, stop = in_dtype(low, UINT64), in_dtype(high, UINT64)  # Their difference is right although they wrap.
    return convert(start + stream.long_words(shape_with(shape, start, stop)) % (stop - start), dtype)


def laplace(stream: Stream, shape: Shape, dtype: np.dtype = FLOAT32) -> Tensor:
    """Draw from the Laplace distribution of scale 1."""
    doubled = 2 * stream.uniform(shape, dtype, is_open=True)
    size = log(minimum(doubled, 2 - doubled))
    return select(doubled < 1, size, -size)


def _first_accepted(attempts: Tensor, is_accepted: Tensor, fallback: Tensor) -> Tensor:
    is_first = counting(attempts.shape[0], attempts.ndim - 1) == argmax(convert(is_accepted, INT32), 0, True)
    return sum(select(is_first, select(is_accepted, attempts, fallback), 0), 0)


def gamma(stream: Stream, shape: Any, concentration: Operand) -> Tensor:
    """Draw float64 from the gamma distribution of scale 1, by Marsaglia and Tsang's method."""
    alpha = stop_gradient(in_dtype(concentration, FLOAT64))
    require(alpha > 0, ValueError, "alpha must be positive, not {}", alpha)
    shape = shape_with(shape, alpha)
    center = select(alpha < 1, alpha + 1, alpha) - 1 / 3
    normal = convert(stream.normal((_GAMMA_ATTEMPTS, *shape)), FLOAT64)
    root = 1 + normal * rsqrt(9 * center)
    cube = root * root * root
    threshold = -convert(stream.exponential(normal.shape), FLOAT64)
    is_accepted = threshold < normal * normal / 2 + center * (1 - cube + log(cube))  # False where cube <= 0.
    draws = _first_accepted(center * cube, is_accepted, center)
    return select(alpha < 1, draws * exp(-stream.exponential(shape, FLOAT64) / alpha), draws)


def _log_factorial(k: Tensor) -> Tensor:
    """Return Stirling's series, whose error is below 1e-8 from k = 5 on. Smaller counts are rare where it is used."""
    z = k + 1
    correction = (1 / 12 - (1 / 360 - 1 / (1260 * z * z)) / (z * z)) / z
    return (z - 0.5) * log(z) - z + math.log(2 * math.pi) / 2 + correction


def _poisson_by_rejection(stream: Stream, shape: Shape, rate: Tensor) -> Tensor:
    """Draw by Hörmann's transformed rejection, whose constants hold for rates from 10 on."""
    b = 0.931 + 2.53 * sqrt(rate)
    a = -0.059 + 0.02483 * b
    offset = stream.uniform((_POISSON_ATTEMPTS, *shape), FLOAT64, is_open=True) - 0.5
    margin = 0.5 - abs(offset)
    k = floor((2 * a / margin + b) * offset + rate + 0.43)
    height = stream.uniform(k.shape, FLOAT64) * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)
    return _first_accepted(k, (k >= 0) & (log(height) <= k * log(rate) - rate - _log_factorial(k)), floor(rate))


def poisson(stream: Stream, shape: Any, mean: Operand) -> Tensor:
    """Draw counts from the Poisson distribution, as float64."""
    rate = stop_gradient(in_dtype(mean, FLOAT64))
    require((rate >= 0) & isfinite(rate), ValueError, "the rate must be finite and at least 0, not {}", rate)
    shape = shape_with(shape, rate)
    counts = counting(_SMALL_RATE_TERMS, len(shape), FLOAT64)
    masses = apply(p.scan, select(counts == 0, exp(-rate), rate / counts), axis=0, combine="mul")
    is_passed = apply(p.scan, masses, axis=0, combine="add") <= stream.uniform(shape, FLOAT64)
    large = _poisson_by_rejection(stream, shape, maximum(rate, _SMALL_RATE))
    return select(rate < _SMALL_RATE, sum(convert(is_passed, FLOAT64), 0), large)


def permutation(stream: Stream, count: int, is_last: Tensor | None = None) -> Tensor:
    """Draw an order of range(count), in which the marked positions follow all others."""
    keys = stream.uniform((count,), FLOAT64)
    return apply(p.argsort, keys if is_last is None else select(is_last, 1, keys), axis=0)


def exact_dtype(dtype: Any, count: int) -> np.dtype:
    """Return a dtype that must tell apart all of range(count)."""
    found = _to_numpy(dtype)
    if is_floating(found):
        largest = 2 ** (float_limits(found).nmant + 1)
    else:
        largest = 1 if found == BOOL else np.iinfo(found).max
    if count - 1 > largest:
        raise operator_error(ValueError, f"{found} cannot hold every position up to {count - 1}")
    return found


def weighted(stream: Stream, probabilities: Operand, num_samples: Any, replacement: bool = True) -> Tensor:
    """Draw positions along the last axis, in proportion to weights that need not add up to 1."""
    weights, count = stop_gradient(in_dtype(probabilities, FLOAT64)), positive(num_samples, "num_samples")
    if weights.ndim not in (1, 2) or not weights.shape[-1]:
        raise operator_error(ValueError, f"needs a vector or a matrix of weights, not shape {weights.shape}")
    axis, classes = weights.ndim - 1, weights.shape[-1]
    require((weights >= 0) & isfinite(weights), ValueError, "weights must be finite and at least 0")
    require(amax(weights, axis) > 0, ValueError, "a row's weights are all 0")
    if not replacement:
        if count > classes:
            raise operator_error(ValueError, f"cannot draw {count} of {classes} classes without replacement")
        # The classes race, each with an exponential time whose rate is its weight.
        return apply(p.argsort, stream.exponential(weights.shape, FLOAT64) / weights, axis=axis)[..., :count]
    totals = apply(p.scan, weights, axis=axis, combine="add")
    targets = stream.uniform((*weights.shape[:-1], count), FLOAT64) * totals[..., -1:]
    found = zeros(targets.shape, INT64)
    for bit in reversed(range((classes - 1).bit_length())):  # A binary search for the first total above the target.
        further = found + 2**bit
        found = select((further < classes) & (take_along(totals, further - 1, axis) <= targets), further, found)
    return found


def categorical(stream: Stream, logits: Operand, num_sample: Any) -> Tensor:
    """Draw classes for each row of logits."""
    x = in_dtype(logits, FLOAT64)
    if x.ndim != 2:
        raise operator_error(ValueError, f"logits must be a matrix, not of shape {x.shape}")
    return weighted(stream, exp(x - amax(x, 1, True)), num_sample)


def true_coordinates(stream: Stream, mask: Operand, count: int) -> tuple[Tensor, Tensor]:
    """Draw the coordinates of `count` true elements, padded with zeros, and tell which of them are no padding."""
    x = as_tensor(mask)
    if dtype_of(x) != BOOL:
        raise operator_error(TypeError, f"needs a bool tensor, not {dtype_of(x)}")
    if not x.ndim:
        raise operator_error(ValueError, "needs a tensor with at least one axis")
    order = permutation(stream, x.size, ~reshape(x, (x.size,)))[:count]
    is_drawn = arange(count) < sum(convert(x, INT64))
    flat = select(is_drawn, pad(order, (0, count - order.size)), 0)
    coordinates = [flat // math.prod(x.shape[axis + 1 :]) % extent for axis, extent in enumerate(x.shape)]
    return convert(stack(coordinates, 1), INT32), is_drawn


def candidates(
    stream: Stream, true_classes: Operand, num_true: int, count: int, unique: bool, range_max: int, avoids_true: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Draw classes uniformly. Also return how often each true class, and each drawn one, is expected in a draw."""
    true, count, range_max = as_tensor(true_classes), positive(count, "num_sampled"), positive(range_max, "range_max")
    if kind_of(dtype_of(true)) != "i":
        raise operator_error(TypeError, f"true_classes must be signed integers, not {dtype_of(true)}")
    if true.shape[1:] != (num_true,):
        raise operator_error(ValueError, f"true_classes must have shape (batch, {num_true}), not {true.shape}")
    if flag(unique, "unique") and count > range_max:
        raise operator_error(ValueError, f"cannot draw {count} distinct classes out of {range_max}")
    if flag(avoids_true, "remove_accidental_hits"):
        hits = checked_index(reshape(true, (true.size,)), range_max, negative=False)
        is_hit = scatter_along(zeros(range_max, INT32), hits, zeros(true.size, INT32) + 1, 0, "set") > 0
        allowed, order = range_max - sum(convert(is_hit, INT64)), permutation(stream, range_max, is_hit)
        require(allowed >= (count if unique else 1), ValueError, "only {} classes are not true ones", allowed)
        drawn = order[:count] if unique else take(order, between(stream, count, 0, allowed, INT64), 0)
    else:
        drawn = permutation(stream, range_max)[:count] if unique else between(stream, count, 0, range_max, INT64)
    return convert(drawn, dtype_of(true)), zeros(true.shape) + count / range_max, zeros(count) + count / range_max

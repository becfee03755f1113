"""Sampled functions and polynomials: differences, integrals, interpolation and convolution."""

from __future__ import annotations

import math
from typing import Any

from ..errors import operator_error
from ..frontend.tensor.promotion import BOOL, as_float, convert
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..operators.arguments import Axes, at_least, check_rank, distinct_axes, one_axis, one_of
from ..operators.composition import strong_zeros
from ..operators.index import indexing
from ..operators.linalg import products
from ..operators.math import cumulative
from ..operators.math.logic import select
from ..operators.shape import movement, paddings
from ..operators.shape.creation import counting
from ..operators.shape.movement import slice_along
from .creating import zeros, zeros_like
from .operands import ArrayLike, _common, asarray
from .selecting import searchsorted


def diff(a: ArrayLike, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None) -> Tensor:
    """Take the differences of neighbours n times, after extending the axis at either end. Bools tell if they differ."""
    x = asarray(a)
    if not at_least(n, "n", 0):
        return x
    before, after = (None if end is None else _common(x, end)[1] for end in (prepend, append))
    if all(piece is None or dtype_of(piece) == BOOL for piece in (before, x, after)):
        return cumulative.diff(asarray(x, "uint8"), n, axis, before, after) % 2 == 1
    return cumulative.diff(asarray(x, "uint8") if dtype_of(x) == BOOL else x, n, axis, before, after)


def ediff1d(ary: ArrayLike, to_end: ArrayLike = None, to_begin: ArrayLike = None) -> Tensor:
    """Return the differences of neighbours in the flattened tensor, between `to_begin` and `to_end`."""
    steps = diff(asarray(ary).ravel())
    return movement.concat(
        [asarray(part, steps.dtype).ravel() for part in (to_begin, steps, to_end) if part is not None]
    )


def _slopes(x: Tensor, axis: int, edge_order: int) -> Tensor:
    if x.shape[axis] <= edge_order:
        raise operator_error(ValueError, f"axis {axis} of shape {x.shape} is too short for edge_order {edge_order}")
    steps = diff(x, axis=axis)
    head, tail = slice_along(steps, axis, 0, 1), slice_along(steps, axis, -1)
    if edge_order == 2:
        head, tail = (3 * head - slice_along(steps, axis, 1, 2)) / 2, (3 * tail - slice_along(steps, axis, -2, -1)) / 2
    return movement.concat([head, (slice_along(x, axis, 2) - slice_along(x, axis, 0, -2)) / 2, tail], axis)


@strong_zeros
def gradient(f: ArrayLike, *varargs: Any, axis: Axes = None, edge_order: int = 1) -> Any:
    """Estimate the slope along each axis by central differences, at one even spacing or one for each axis."""
    x = as_float(asarray(f))
    axes = range(x.ndim) if axis is None else distinct_axes(axis, x.shape)
    if edge_order not in (1, 2):
        raise operator_error(ValueError, f"edge_order must be 1 or 2, not {edge_order!r}")
    spacings = varargs if len(varargs) > 1 else (varargs or (1,)) * len(axes)
    if len(spacings) != len(axes):
        raise operator_error(TypeError, f"got {len(spacings)} spacings for {len(axes)} axes")
    if any(asarray(spacing).ndim for spacing in spacings):
        raise operator_error(NotImplementedError, "a spacing must be a scalar; coordinates are not supported")
    slopes = [_slopes(x, number, edge_order) / spacing for number, spacing in zip(axes, spacings, strict=True)]
    return slopes[0] if len(slopes) == 1 else slopes


def trapz(y: ArrayLike, x: ArrayLike = None, dx: float = 1.0, axis: int = -1) -> Tensor:
    """Integrate by the trapezoidal rule, over the points x or at a spacing of dx."""
    return cumulative.trapz(asarray(y), None if x is None else asarray(x), dx=dx, dim=axis)


def unwrap(p: ArrayLike, discont: float = math.pi, axis: int = -1) -> Tensor:
    """Add multiples of 2 pi to angles, so that none is further than `discont`, and pi, from the one before."""
    x = as_float(asarray(p))
    axis = one_axis(axis, x.shape)
    steps = diff(x, axis=axis, prepend=slice_along(x, axis, 0, 1))
    turns = steps.sign() * ((steps.abs() - math.pi) / math.tau).ceil()
    return x - math.tau * cumulative.cumsum(select(steps.abs() < discont, 0, turns), axis)


@strong_zeros
def interp(x: ArrayLike, xp: ArrayLike, fp: ArrayLike, left: ArrayLike = None, right: ArrayLike = None) -> Tensor:
    """Interpolate linearly between the points (xp, fp), of which xp rises. Beyond them, take `left` and `right`."""
    x, knots, values = _common(x, xp, fp, floating=True)
    if knots.ndim != 1 or knots.shape != values.shape or not knots.size:
        raise operator_error(ValueError, f"xp and fp must be vectors of one length: {knots.shape}, {values.shape}")
    after = searchsorted(knots, x, "right")
    ends = [indexing.checked_index((after - back).clamp(0, knots.size - 1), knots.size) for back in (1, 0)]
    (x0, x1), (y0, y1) = ([indexing.take(table, end, 0) for end in ends] for table in (knots, values))
    is_between = x1 > x0
    result = y0 + select(is_between, x - x0, 0) / select(is_between, x1 - x0, 1) * select(is_between, y1 - y0, 0)
    result = result if left is None else select(x < knots[0], asarray(left, x.dtype), result)
    result = result if right is None else select(x > knots[-1], asarray(right, x.dtype), result)
    return select(x.isnan(), x, result)


def _vectors(*values: ArrayLike) -> list[Tensor]:
    tensors = _common(*values)
    for x in tensors:
        check_rank(x.shape, "each operand", 0, 1)
    return [x.ravel() for x in tensors]


def _convolved(x: Tensor, y: Tensor, mode: str, leans_late: bool = False) -> Tensor:
    """With a kernel of even length the middle of the result is ambiguous, and `leans_late` decides."""
    signal, kernel = (x, y) if x.size >= y.size else (y, x)
    if not kernel.size:
        raise operator_error(ValueError, "neither operand may be empty")
    reach = kernel.size - 1
    start, length = {
        "full": (0, signal.size + reach),
        "same": ((reach + leans_late) // 2, signal.size),
        "valid": (reach, signal.size - reach),
    }[one_of(mode, "mode", "full", "same", "valid")]
    # A place outside the signal reads 0.
    return products.dot(indexing.take(signal, counting(length, 1) + start - counting(kernel.size), 0), kernel)


def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> Tensor:
    """Convolve two vectors: at every overlap, at as many as the longer has elements, or at the complete ones."""
    x, y = _vectors(a, v)
    return _convolved(x, y, mode)


def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> Tensor:
    """Slide v along a, and sum their products. The modes are those of `convolve`."""
    x, y = _vectors(a, v)
    return _convolved(x, y[::-1].conj(), mode, leans_late=y.size > x.size)


@strong_zeros
def polyval(p: ArrayLike, x: ArrayLike) -> Tensor:
    """Evaluate a polynomial, whose first coefficient is that of the highest power, in a floating dtype."""
    coefficients, points = _common(p, x, floating=True)
    check_rank(coefficients.shape, "p", 1, math.inf)
    result = zeros_like(points)
    for coefficient in movement.unstack(coefficients):
        result = result * points + coefficient
    return result


def _aligned(first: ArrayLike, second: ArrayLike) -> list[Tensor]:
    vectors = _vectors(first, second)
    return [paddings.pad(x, (max(vector.size for vector in vectors) - x.size, 0)) for x in vectors]


def polyadd(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """Return the coefficients of the sum of two polynomials."""
    x, y = _aligned(a1, a2)
    return x + y


def polysub(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """Return the coefficients of the difference of two polynomials."""
    x, y = _aligned(a1, a2)
    return x - y


def polymul(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """Return the coefficients of the product of two polynomials."""
    return convolve(a1, a2)


def _powers(coefficients: Tensor) -> Tensor:
    return convert(coefficients.size - counting(coefficients.size), dtype_of(coefficients))


def polyder(p: ArrayLike, m: int = 1) -> Tensor:
    """Return the coefficients of a polynomial's m-th derivative."""
    x = _vectors(p)[0]
    for _ in range(at_least(m, "m", 0)):
        x = x[:-1] * _powers(x[:-1])
    return x


def polyint(p: ArrayLike, m: int = 1, k: ArrayLike = None) -> Tensor:
    """Return the coefficients of a polynomial's m-th antiderivative. `k` holds one constant, or one for each step."""
    x, count = as_float(_vectors(p)[0]), at_least(m, "m", 0)
    constants = zeros(1, x.dtype) if k is None else asarray(k, x.dtype).ravel()
    if constants.size != 1 and constants.size < count:
        raise operator_error(ValueError, f"k must hold 1 or {count} constants, not {constants.size}")
    for step in range(count):
        x = movement.concat([x / _powers(x), constants[step % constants.size, None]])
    return x

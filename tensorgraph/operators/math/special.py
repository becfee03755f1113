"""Special functions. Those built on series work in float64, since their terms cancel."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...errors import operator_error
from ...frontend.tensor.promotion import FLOAT64, Operand, as_float, constant, convert, promote, working
from ...frontend.tensor.tensor import Tensor, dtype_of
from ..arguments import integer
from ..assignment import stop_gradient
from ..composition import operator, strong_zeros
from . import arithmetic
from .elementary import cos, erf, erfc, exp, log, log1p, sin, sqrt
from .logic import isinf, select

_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6, 16: -3617 / 510}
_SHIFT = 10  # From here on the asymptotic series are exact in float64, and a recurrence leads here.


def _precise(value: Operand) -> tuple[Tensor, np.dtype]:
    x = as_float(value)
    return convert(x, FLOAT64), dtype_of(x)


def _polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """Evaluate by Horner's rule; the constant term comes first."""
    total = constant(coefficients[-1], dtype_of(x))
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


@operator
@strong_zeros
def erfinv(input: Operand) -> Tensor:
    """Return the inverse of the error function."""
    x, dtype = working(input)
    sign = select(x < 0, constant(-1, dtype_of(x)), 1)
    is_inside = sign * x < 1
    size = select(is_inside, sign * x, 0)
    # Winitzki's approximation has three digits, and each of Halley's steps triples them.
    logarithm = -log1p(-stop_gradient(size * size))
    middle = 2 / (math.pi * 0.147) - logarithm / 2
    root = sqrt(logarithm / 0.147 / (sqrt(middle * middle + logarithm / 0.147) + middle))
    for _ in range(3 if dtype == FLOAT64 else 2):
        excess = select(size < 0.5, erf(root) - size, (1 - size) - erfc(root))
        step = excess * exp(root * root) * (math.sqrt(math.pi) / 2)
        root = root - step / (1 + root * step)
    return convert(sign * select(is_inside, root, select(sign * x == 1, constant(math.inf, dtype), math.nan)), dtype)


def _reflection(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return where x is negative, 1 - x there and x elsewhere, and pi * x there, less whole half turns."""
    is_negative = x < 0
    return is_negative, select(is_negative, 1 - x, x), select(is_negative, x - arithmetic.round(x), 0.5) * math.pi


@operator
@strong_zeros
def lgamma(input: Operand) -> Tensor:
    """Return the logarithm of the size of the gamma function."""
    x, dtype = _precise(input)
    is_negative, z, angle = _reflection(x)
    is_small = z < _SHIFT
    small, far = select(is_small, z, 1), select(is_small, z + _SHIFT, z)
    rising = math.prod((small + step for step in range(1, _SHIFT)), start=small)
    series = _polynomial(1 / (far * far), [number / (order * (order - 1)) for order, number in _BERNOULLI.items()])
    stirling = (far - 0.5) * (log(far) - 1) + (math.log(2 * math.pi) - 1) / 2 + series / far
    value = stirling - select(is_small, log(rising), 0)
    value = value - select((z == 1) | (z == 2), stop_gradient(value), 0)  # The two zeros are exact.
    value = select(is_negative, math.log(math.pi) - log(abs(sin(angle))) - value, value)
    return convert(select(isinf(x), math.inf, value), dtype)


@operator
def mvlgamma(input: Operand, p: int) -> Tensor:
    """Return the logarithm of the multivariate gamma function of dimension p."""
    if integer(p, "p") < 1:
        raise operator_error(ValueError, f"p must be at least 1, not {p}")
    x, dtype = _precise(input)
    total = arithmetic.addn([lgamma(x - step / 2) for step in range(p)]) + p * (p - 1) / 4 * math.log(math.pi)
    return convert(select(x > (p - 1) / 2, total, math.nan), dtype)


@operator
@strong_zeros
def digamma(input: Operand) -> Tensor:
    """Return the derivative of `lgamma`."""
    x, dtype = _precise(input)
    is_negative, z, angle = _reflection(x)
    far = z + _SHIFT
    series = _polynomial(1 / (far * far), [0, *(number / order for order, number in _BERNOULLI.items())])
    value = log(far) - 0.5 / far - series - arithmetic.addn([1 / (z + step) for step in range(_SHIFT)])
    reflected = select(angle == 0, math.nan, value - math.pi * cos(angle) / sin(angle))
    return convert(select(is_negative, reflected, value), dtype)


def _hurwitz(power: Tensor | int, offset: Tensor) -> Tensor:
    """Sum (offset + k) ** -power over all k: the first terms one by one, and the rest by Euler and Maclaurin."""
    far = offset + _SHIFT
    tail, term = far / (power - 1) + 0.5, power / far
    for order, number in _BERNOULLI.items():
        tail = tail + term * (number / math.factorial(order))
        term = term * ((power + order - 1) * (power + order)) / (far * far)
    return arithmetic.addn([(offset + step) ** -power for step in range(_SHIFT)]) + tail * far**-power


@operator
@strong_zeros
def zeta(input: Operand, other: Operand) -> Tensor:
    """Return Hurwitz's zeta function: the sum of (other + k) ** -input over all k, for a positive `other`."""
    power, offset = promote(input, other, floating=True)
    value = _hurwitz(convert(power, FLOAT64), convert(offset, FLOAT64))
    return convert(select((power < 1) | (offset < 0), math.nan, value), dtype_of(power))


@operator
@strong_zeros
def polygamma(n: int | Tensor, input: Operand) -> Tensor:
    """Return the n-th derivative of `digamma`."""
    if (order := integer(n, "n")) < 0:
        raise operator_error(ValueError, f"n must not be negative, but is {order}")
    if order == 0:
        return digamma(input)
    x, dtype = _precise(input)
    is_negative, z, angle = _reflection(x)
    value = _hurwitz(order + 1, z) * float(math.factorial(order))
    # Each derivative of the cotangent is a polynomial in the cotangent.
    derivative = np.polynomial.Polynomial([0, 1])
    for _ in range(order):
        derivative = derivative.deriv() * np.polynomial.Polynomial([-1, 0, -1])
    poles = _polynomial(cos(angle) / sin(angle), derivative.coef.real.tolist()) * math.pi ** (order + 1)
    return convert(select(is_negative, -value - poles, value if order % 2 else -value), dtype)


@strong_zeros
def _modified_bessel(value: Operand, order: int, is_scaled: bool) -> Tensor:
    """Return I0 or I1, times exp(-|x|) if scaled: by the power series up to 20, and the asymptotic one beyond."""
    x, dtype = _precise(value)
    is_near = abs(x) <= 20
    near, far = select(is_near, x, 0), select(is_near, 20, abs(x))
    series = _polynomial(near * near / 4, [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(36)])
    ratios = [((2 * k - 1) ** 2 - 4 * order) / (8 * k) for k in range(1, 20)]
    asymptote = _polynomial(1 / far, np.cumprod([1, *ratios]).tolist()) / sqrt(2 * math.pi * far)
    if order:
        series, asymptote = series * near / 2, select(x < 0, -asymptote, asymptote)
    if is_scaled:
        return convert(select(is_near, series * exp(-abs(near)), asymptote), dtype)
    growth = exp(far / 2)
    return convert(select(is_near, series, asymptote * growth * growth), dtype)


def i0(input: Operand) -> Tensor:
    """Return the modified Bessel function of the first kind and order 0."""
    return bessel_i0(input)


@operator
def bessel_i0(x: Operand) -> Tensor:
    """Return the modified Bessel function of the first kind and order 0."""
    return _modified_bessel(x, 0, is_scaled=False)


@operator
def bessel_i0e(x: Operand) -> Tensor:
    """Return bessel_i0(x) * exp(-|x|)."""
    return _modified_bessel(x, 0, is_scaled=True)


@operator
def bessel_i1(x: Operand) -> Tensor:
    """Return the modified Bessel function of the first kind and order 1."""
    return _modified_bessel(x, 1, is_scaled=False)


@operator
def bessel_i1e(x: Operand) -> Tensor:
    """Return bessel_i1(x) * exp(-|x|)."""
    return _modified_bessel(x, 1, is_scaled=True)

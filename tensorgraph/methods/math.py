"""The methods that compute: the elementwise ones here, and the others by inheritance."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..errors import operator_error
from ..functions import activations, arithmetic, elementary, logic, normalization, pointwise, random, special
from ..functions.promotion import Operand
from .in_place import InPlaceMethods
from .linear import LinearMethods
from .reductions import ReductionMethods

if TYPE_CHECKING:
    from .._tensor import Tensor


class MathMethods(ReductionMethods, LinearMethods, InPlaceMethods):
    """A part of Tensor. A method is written out only where its arguments differ from its function's."""

    __slots__ = ()

    fmod = arithmetic.fmod
    sign = sgn = arithmetic.sign
    square = arithmetic.square
    reciprocal = arithmetic.reciprocal
    maximum = arithmetic.maximum
    minimum = arithmetic.minimum
    clamp = clip = arithmetic.clamp
    floor = arithmetic.floor
    ceil = arithmetic.ceil
    trunc = arithmetic.trunc
    equal = eq = logic.equal
    not_equal = ne = logic.not_equal
    logical_and = logic.logical_and
    logical_or = logic.logical_or
    logical_xor = logic.logical_xor
    isnan = logic.isnan
    isinf = logic.isinf
    isfinite = logic.isfinite
    masked_fill = logic.masked_fill
    sqrt = elementary.sqrt
    rsqrt = elementary.rsqrt
    exp = elementary.exp
    expm1 = elementary.expm1
    log = elementary.log
    log1p = elementary.log1p
    log2 = elementary.log2
    log10 = elementary.log10
    sin = elementary.sin
    cos = elementary.cos
    tan = elementary.tan
    asin = arcsin = elementary.asin
    acos = arccos = elementary.acos
    atan = arctan = elementary.atan
    atan2 = arctan2 = elementary.atan2
    sinh = elementary.sinh
    cosh = elementary.cosh
    tanh = elementary.tanh
    asinh = arcsinh = elementary.asinh
    acosh = arccosh = elementary.acosh
    atanh = arctanh = elementary.atanh
    erf = elementary.erf
    erfc = elementary.erfc
    sigmoid = activations.sigmoid
    hardshrink = activations.hardshrink
    softmax = normalization.softmax
    bitwise_not = invert = logic.invert
    bitwise_left_shift = logic.bitwise_left_shift
    bitwise_right_shift = logic.bitwise_right_shift
    isneginf = logic.isneginf
    isposinf = logic.isposinf
    isreal = logic.isreal
    signbit = logic.signbit
    addcdiv = pointwise.addcdiv
    addcmul = pointwise.addcmul
    approximate_equal = pointwise.approximate_equal
    copysign = pointwise.copysign
    deg2rad = pointwise.deg2rad
    fmax = pointwise.fmax
    fmin = pointwise.fmin
    frac = pointwise.frac
    gcd = pointwise.gcd
    heaviside = pointwise.heaviside
    hypot = pointwise.hypot
    inv = pointwise.inv
    isclose = pointwise.isclose
    lcm = pointwise.lcm
    ldexp = pointwise.ldexp
    lerp = pointwise.lerp
    logaddexp = pointwise.logaddexp
    logaddexp2 = pointwise.logaddexp2
    logit = pointwise.logit
    nan_to_num = pointwise.nan_to_num
    positive = pointwise.positive
    rad2deg = pointwise.rad2deg
    sinc = pointwise.sinc
    xdivy = pointwise.xdivy
    xlogy = pointwise.xlogy
    digamma = special.digamma
    erfinv = special.erfinv
    i0 = special.i0
    lgamma = special.lgamma
    mvlgamma = special.mvlgamma
    multinomial = random.multinomial
    random_categorical = random.random_categorical

    def bernoulli(self: Any, *, generator: Any = None) -> Tensor:
        """Draw ones with this tensor's elements as their probabilities, and else zeros."""
        if generator is not None:
            raise operator_error(NotImplementedError, "does not support a generator; seed it with set_seed")
        return random.bernoulli(self, self)

    def where(self: Any, condition: Operand, y: Operand) -> Tensor:
        """Take this tensor where the condition holds, and y elsewhere."""
        return logic.select(condition, self, y)

    def round(self: Any, decimals: int = 0) -> Tensor:
        """Round to the nearest number with so many decimals, and to the even one at a tie."""
        return arithmetic.round(self, decimals=decimals)

    def float_power(self: Any, other: Operand) -> Tensor:
        """Return self ** other in float64."""
        return pointwise.float_power(self, other)

    def allclose(self: Any, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
        """Tell whether `isclose` holds everywhere."""
        return bool(pointwise.isclose(self, other, rtol, atol, equal_nan).all())

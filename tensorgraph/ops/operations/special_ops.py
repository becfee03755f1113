"""Composite elementwise operators and special functions, as classes."""

from ..._tensor import Tensor
from ...functions import arithmetic, logic, pointwise, special
from ...functions.arguments import flag, integer
from ...functions.pointwise import real
from ...functions.promotion import Operand
from ..primitive import Primitive, _Direct


class AccumulateNV2(_Direct):
    """Add up tensors of one shape."""

    _function = staticmethod(arithmetic.addn)


class Addcdiv(_Direct):
    """Return input + value * tensor1 / tensor2."""

    _function = staticmethod(pointwise.addcdiv)


class Addcmul(_Direct):
    """Return input + value * tensor1 * tensor2."""

    _function = staticmethod(pointwise.addcmul)


class TruncateDiv(_Direct):
    """Return the quotient, rounded toward zero."""

    _function = staticmethod(arithmetic.truncate_div)


class TruncateMod(_Direct):
    """Return the remainder that has the dividend's sign."""

    _function = staticmethod(arithmetic.truncate_mod)


class Inv(_Direct):
    """Return 1 / x in the dtype of x."""

    _function = staticmethod(pointwise.inv)


class MulNoNan(_Direct):
    """Return x * y, with 0 wherever y is 0."""

    _function = staticmethod(pointwise.mul_no_nan)


class Xdivy(_Direct):
    """Return x / y, with 0 wherever x is 0."""

    _function = staticmethod(pointwise.xdivy)


class Xlogy(_Direct):
    """Return x * log(y), with 0 wherever x is 0."""

    _function = staticmethod(pointwise.xlogy)


class Lerp(_Direct):
    """Return start + weight * (end - start)."""

    _function = staticmethod(pointwise.lerp)


class Hypot(_Direct):
    """Return sqrt(x ** 2 + y ** 2), without overflow."""

    _function = staticmethod(pointwise.hypot)


class Heaviside(_Direct):
    """Return 0 for negative inputs, 1 for positive ones, and the second operand for zeros."""

    _function = staticmethod(pointwise.heaviside)


class Fmax(_Direct):
    """Return the larger, ignoring a NaN."""

    _function = staticmethod(pointwise.fmax)


class Fmin(_Direct):
    """Return the smaller, ignoring a NaN."""

    _function = staticmethod(pointwise.fmin)


class Eps(_Direct):
    """Return the distance from 1 to the next number of the dtype, in the input's shape."""

    _function = staticmethod(pointwise.eps)


class Sinc(_Direct):
    """Return sin(pi * x) / (pi * x)."""

    _function = staticmethod(pointwise.sinc)


class Gcd(_Direct):
    """Return the greatest common divisor."""

    _function = staticmethod(pointwise.gcd)


class Lcm(_Direct):
    """Return the least common multiple."""

    _function = staticmethod(pointwise.lcm)


class LeftShift(_Direct):
    """Move the bits of integers up."""

    _function = staticmethod(logic.bitwise_left_shift)


class RightShift(_Direct):
    """Move the bits of integers down, keeping the sign."""

    _function = staticmethod(logic.bitwise_right_shift)


class PopulationCount(_Direct):
    """Return the number of bits that are set, as uint8."""

    _function = staticmethod(pointwise.population_count)


class Erfinv(_Direct):
    """Return the inverse of the error function."""

    _function = staticmethod(special.erfinv)


class Lgamma(_Direct):
    """Return the logarithm of the size of the gamma function."""

    _function = staticmethod(special.lgamma)


class Digamma(_Direct):
    """Return the derivative of Lgamma."""

    _function = staticmethod(special.digamma)


class Polygamma(_Direct):
    """Return the n-th derivative of Digamma; n comes first."""

    _function = staticmethod(special.polygamma)


class Zeta(_Direct):
    """Return Hurwitz's zeta function."""

    _function = staticmethod(special.zeta)


class BesselI0(_Direct):
    """Return the modified Bessel function of the first kind and order 0."""

    _function = staticmethod(special.bessel_i0)


class BesselI0e(_Direct):
    """Return BesselI0 times exp(-|x|)."""

    _function = staticmethod(special.bessel_i0e)


class BesselI1(_Direct):
    """Return the modified Bessel function of the first kind and order 1."""

    _function = staticmethod(special.bessel_i1)


class BesselI1e(_Direct):
    """Return BesselI1 times exp(-|x|)."""

    _function = staticmethod(special.bessel_i1e)


class Mvlgamma(Primitive):
    """The logarithm of the multivariate gamma function of dimension p."""

    def __init__(self, p: int) -> None:
        self.p = integer(p, "p")

    def __call__(self, x: Operand) -> Tensor:
        """Apply it to each element."""
        return special.mvlgamma(x, self.p)


class Logit(Primitive):
    """log(x / (1 - x)), with x limited to [eps, 1 - eps] unless eps is negative."""

    def __init__(self, eps: float = -1.0) -> None:
        self.eps = real(eps, "eps")

    def __call__(self, x: Operand) -> Tensor:
        """Apply it to each element."""
        return pointwise.logit(x, self.eps)


class NanToNum(Primitive):
    """Replace NaN and the infinities, by default with 0 and the ends of the dtype's range."""

    def __init__(self, nan: float | None = None, posinf: float | None = None, neginf: float | None = None) -> None:
        self.nan = nan
        self.posinf = posinf
        self.neginf = neginf

    def __call__(self, x: Operand) -> Tensor:
        """Return x with the replacements."""
        return pointwise.nan_to_num(x, self.nan, self.posinf, self.neginf)


class IsClose(Primitive):
    """Compare with an absolute tolerance and one relative to the second operand."""

    def __init__(self, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> None:
        self.rtol = real(rtol, "rtol")
        self.atol = real(atol, "atol")
        self.equal_nan = flag(equal_nan, "equal_nan")

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        """Return where x is close to y."""
        return pointwise.isclose(x, y, self.rtol, self.atol, self.equal_nan)


class ApproximateEqual(Primitive):
    """Compare with an absolute tolerance."""

    def __init__(self, tolerance: float = 1e-5) -> None:
        self.tolerance = real(tolerance, "tolerance")

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        """Return where |x - y| < tolerance."""
        return pointwise.approximate_equal(x, y, self.tolerance)


# fmt: off
__all__ = [
    "AccumulateNV2", "Addcdiv", "Addcmul", "ApproximateEqual", "BesselI0", "BesselI0e", "BesselI1", "BesselI1e",
    "Digamma", "Eps", "Erfinv", "Fmax", "Fmin", "Gcd", "Heaviside", "Hypot", "Inv", "IsClose", "Lcm", "LeftShift",
    "Lerp", "Lgamma", "Logit", "MulNoNan", "Mvlgamma", "NanToNum", "Polygamma", "PopulationCount", "RightShift", "Sinc",
    "TruncateDiv", "TruncateMod", "Xdivy", "Xlogy", "Zeta",
]
# fmt: on

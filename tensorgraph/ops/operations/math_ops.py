"""Arithmetic, logic and elementary functions, as classes."""
# ruff: noqa: F403, F405

from ...functions import arithmetic, elementary, logic, state
from ..primitive import _Direct

# MindSpore keeps these in this module too, and programs import them from it.
from .linalg_ops import *
from .reduction_ops import *
from .special_ops import *


class Add(_Direct):
    """Return input + other."""

    _function = staticmethod(arithmetic.add)


class Sub(_Direct):
    """Return input - other."""

    _function = staticmethod(arithmetic.sub)


class Mul(_Direct):
    """Return input * other."""

    _function = staticmethod(arithmetic.mul)


class RealDiv(_Direct):
    """Divide in the operands' dtype: integers round toward zero, and give 0 for a zero divisor."""

    _function = staticmethod(arithmetic.real_div)


class Div(_Direct):
    """Divide in the operands' dtype: integers round toward zero, and give 0 for a zero divisor."""

    _function = staticmethod(arithmetic.real_div)


class DivNoNan(_Direct):
    """Divide, with 0 wherever the divisor is 0."""

    _function = staticmethod(arithmetic.div_no_nan)


class FloorDiv(_Direct):
    """Return x // y."""

    _function = staticmethod(arithmetic.floor_div)


class Mod(_Direct):
    """Return the remainder that has the dividend's sign."""

    _function = staticmethod(arithmetic.fmod)


class FloorMod(_Direct):
    """Return x % y, which has the divisor's sign."""

    _function = staticmethod(arithmetic.floor_mod)


class Pow(_Direct):
    """Return input ** exponent. Small constant exponents become multiplications or a square root."""

    _function = staticmethod(arithmetic.pow)


class Neg(_Direct):
    """Return -input."""

    _function = staticmethod(arithmetic.neg)


class Abs(_Direct):
    """Return the absolute value."""

    _function = staticmethod(arithmetic.abs)


class Sign(_Direct):
    """Return -1, 0 or 1; NaN for NaN."""

    _function = staticmethod(arithmetic.sign)


class Square(_Direct):
    """Return input * input."""

    _function = staticmethod(arithmetic.square)


class SquaredDifference(_Direct):
    """Return (x - y) ** 2."""

    _function = staticmethod(arithmetic.squared_difference)


class Reciprocal(_Direct):
    """Return 1 / input."""

    _function = staticmethod(arithmetic.reciprocal)


class AddN(_Direct):
    """Add up tensors of one shape."""

    _function = staticmethod(arithmetic.addn)


class Maximum(_Direct):
    """Return the larger; NaN if either is NaN."""

    _function = staticmethod(arithmetic.maximum)


class Minimum(_Direct):
    """Return the smaller; NaN if either is NaN."""

    _function = staticmethod(arithmetic.minimum)


class Floor(_Direct):
    """Round down."""

    _function = staticmethod(arithmetic.floor)


class Ceil(_Direct):
    """Round up."""

    _function = staticmethod(arithmetic.ceil)


class Round(_Direct):
    """Round to the nearest whole number, and to the even one at a tie."""

    _function = staticmethod(arithmetic.round)


class Rint(_Direct):
    """Round to the nearest whole number, and to the even one at a tie."""

    _function = staticmethod(arithmetic.round)


class Trunc(_Direct):
    """Round toward zero."""

    _function = staticmethod(arithmetic.trunc)


class Equal(_Direct):
    """Return where input == other."""

    _function = staticmethod(logic.equal)


class NotEqual(_Direct):
    """Return where input != other."""

    _function = staticmethod(logic.not_equal)


class Less(_Direct):
    """Return where input < other."""

    _function = staticmethod(logic.less)


class LessEqual(_Direct):
    """Return where input <= other."""

    _function = staticmethod(logic.less_equal)


class Greater(_Direct):
    """Return where input > other."""

    _function = staticmethod(logic.greater)


class GreaterEqual(_Direct):
    """Return where input >= other."""

    _function = staticmethod(logic.greater_equal)


class LogicalAnd(_Direct):
    """Return where both are nonzero."""

    _function = staticmethod(logic.logical_and)


class LogicalOr(_Direct):
    """Return where either is nonzero."""

    _function = staticmethod(logic.logical_or)


class LogicalXor(_Direct):
    """Return where exactly one is nonzero."""

    _function = staticmethod(logic.logical_xor)


class LogicalNot(_Direct):
    """Return where the input is zero."""

    _function = staticmethod(logic.logical_not)


class BitwiseAnd(_Direct):
    """Return the bits that both have."""

    _function = staticmethod(logic.bitwise_and)


class BitwiseOr(_Direct):
    """Return the bits that either has."""

    _function = staticmethod(logic.bitwise_or)


class BitwiseXor(_Direct):
    """Return the bits that exactly one has."""

    _function = staticmethod(logic.bitwise_xor)


class Invert(_Direct):
    """Flip every bit."""

    _function = staticmethod(logic.invert)


class IsNan(_Direct):
    """Return where the input is NaN."""

    _function = staticmethod(logic.isnan)


class IsInf(_Direct):
    """Return where the input is infinite."""

    _function = staticmethod(logic.isinf)


class IsFinite(_Direct):
    """Return where the input is neither infinite nor NaN."""

    _function = staticmethod(logic.isfinite)


class Sqrt(_Direct):
    """Return the square root."""

    _function = staticmethod(elementary.sqrt)


class Rsqrt(_Direct):
    """Return 1 / sqrt(input)."""

    _function = staticmethod(elementary.rsqrt)


class Exp(_Direct):
    """Return e ** input."""

    _function = staticmethod(elementary.exp)


class Expm1(_Direct):
    """Return e ** input - 1, accurately near zero."""

    _function = staticmethod(elementary.expm1)


class Log(_Direct):
    """Return the natural logarithm."""

    _function = staticmethod(elementary.log)


class Log1p(_Direct):
    """Return log(1 + input), accurately near zero."""

    _function = staticmethod(elementary.log1p)


class Sin(_Direct):
    """Return the sine."""

    _function = staticmethod(elementary.sin)


class Cos(_Direct):
    """Return the cosine."""

    _function = staticmethod(elementary.cos)


class Tan(_Direct):
    """Return the tangent."""

    _function = staticmethod(elementary.tan)


class Asin(_Direct):
    """Return the inverse sine."""

    _function = staticmethod(elementary.asin)


class ACos(_Direct):
    """Return the inverse cosine."""

    _function = staticmethod(elementary.acos)


class Atan(_Direct):
    """Return the inverse tangent."""

    _function = staticmethod(elementary.atan)


class Atan2(_Direct):
    """Return the angle of the point (other, input)."""

    _function = staticmethod(elementary.atan2)


class Sinh(_Direct):
    """Return the hyperbolic sine."""

    _function = staticmethod(elementary.sinh)


class Cosh(_Direct):
    """Return the hyperbolic cosine."""

    _function = staticmethod(elementary.cosh)


class Asinh(_Direct):
    """Return the inverse hyperbolic sine."""

    _function = staticmethod(elementary.asinh)


class Acosh(_Direct):
    """Return the inverse hyperbolic cosine."""

    _function = staticmethod(elementary.acosh)


class Atanh(_Direct):
    """Return the inverse hyperbolic tangent."""

    _function = staticmethod(elementary.atanh)


class Erf(_Direct):
    """Return the error function."""

    _function = staticmethod(elementary.erf)


class Erfc(_Direct):
    """Return 1 - erf(input), accurately for large inputs."""

    _function = staticmethod(elementary.erfc)


class AssignAdd(_Direct):
    """Add a value to a Parameter, and return the sum."""

    _function = staticmethod(state.assign_add)


class AssignSub(_Direct):
    """Subtract a value from a Parameter, and return the difference."""

    _function = staticmethod(state.assign_sub)


TensorAdd = Add


# fmt: off
__all__ = [
    "ACos", "Abs", "AccumulateNV2", "Acosh", "Add", "AddN", "Addcdiv", "Addcmul", "ApproximateEqual", "Asin", "Asinh",
    "AssignAdd", "AssignSub", "Atan", "Atan2", "Atanh", "BesselI0", "BesselI0e", "BesselI1", "BesselI1e", "BitwiseAnd",
    "BitwiseOr", "BitwiseXor", "Ceil", "Cos", "Cosh", "Digamma", "Div", "DivNoNan", "Eps", "Equal", "Erf", "Erfc",
    "Erfinv", "Exp", "Expm1", "Floor", "FloorDiv", "FloorMod", "Fmax", "Fmin", "Gcd", "Greater", "GreaterEqual",
    "Heaviside", "Hypot", "Inv", "Invert", "IsClose", "IsFinite", "IsInf", "IsNan", "Lcm", "LeftShift", "Lerp", "Less",
    "LessEqual", "Lgamma", "Log", "Log1p", "LogicalAnd", "LogicalNot", "LogicalOr", "LogicalXor", "Logit", "Maximum",
    "Minimum", "Mod", "Mul", "MulNoNan", "Mvlgamma", "NanToNum", "Neg", "NotEqual", "Polygamma", "PopulationCount",
    "Pow", "RealDiv", "Reciprocal", "RightShift", "Rint", "Round", "Rsqrt", "Sign", "Sin", "Sinc", "Sinh", "Sqrt",
    "Square", "SquaredDifference", "Sub", "Tan", "TensorAdd", "Trunc", "TruncateDiv", "TruncateMod", "Xdivy", "Xlogy",
    "Zeta",
]
# fmt: on

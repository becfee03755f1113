"""Arithmetic, logic, elementary functions and reductions, as classes."""

from ..._tensor import Tensor
from ...errors import operator_error
from ...functions import arithmetic, elementary, linear, logic, reductions, state
from ...functions.arguments import Axes, flag
from ...functions.promotion import Operand, as_tensor
from ...ir import primitives
from ..primitive import Primitive, _Direct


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
        return reductions.reduce(primitives.sum_, as_tensor(x), axis, self.keep_dims)


class ReduceProd(_Reduction):
    """Multiply in the input's own dtype."""

    def __call__(self, x: Operand, axis: Axes = ()) -> Tensor:
        """Reduce along the axes, by default all."""
        return reductions.reduce(primitives.prod, as_tensor(x), axis, self.keep_dims)


class ReduceMean(_Reduction):
    """Average in the input's own dtype."""

    def __call__(self, x: Operand, axis: Axes = ()) -> Tensor:
        """Reduce along the axes, by default all."""
        return reductions.mean(x, axis, self.keep_dims)


class ReduceMax(_Reduction):
    """Find the largest element."""

    def __call__(self, x: Operand, axis: Axes = ()) -> Tensor:
        """Reduce along the axes, by default all."""
        return reductions.amax(x, axis, self.keep_dims)


class ReduceMin(_Reduction):
    """Find the smallest element."""

    def __call__(self, x: Operand, axis: Axes = ()) -> Tensor:
        """Reduce along the axes, by default all."""
        return reductions.amin(x, axis, self.keep_dims)


class ReduceAll(_Reduction):
    """Tell whether every element is true."""

    def __call__(self, x: Operand, axis: Axes = ()) -> Tensor:
        """Reduce along the axes, by default all."""
        return reductions.all(x, axis, self.keep_dims)


class ReduceAny(_Reduction):
    """Tell whether some element is true."""

    def __call__(self, x: Operand, axis: Axes = ()) -> Tensor:
        """Reduce along the axes, by default all."""
        return reductions.any(x, axis, self.keep_dims)


class BatchMatMul(Primitive):
    """Multiply the last two axes as matrices, either of which may be transposed first."""

    def __init__(self, transpose_a: bool = False, transpose_b: bool = False) -> None:
        self.transpose_a = flag(transpose_a, "transpose_a")
        self.transpose_b = flag(transpose_b, "transpose_b")

    def __call__(self, a: Operand, b: Operand) -> Tensor:
        """Return the product."""
        x, y = as_tensor(a), as_tensor(b)
        if min(x.ndim, y.ndim) < 2 or (isinstance(self, MatMul) and max(x.ndim, y.ndim) > 2):
            raise operator_error(ValueError, f"needs matrices, not shapes {x.shape} and {y.shape}")
        return linear.matmul(
            x.swapaxes(-1, -2) if self.transpose_a else x, y.swapaxes(-1, -2) if self.transpose_b else y
        )


class MatMul(BatchMatMul):
    """Multiply two matrices, either of which may be transposed first."""


# fmt: off
__all__ = [
    "ACos", "Abs", "Acosh", "Add", "AddN", "Asin", "Asinh", "AssignAdd", "AssignSub", "Atan", "Atan2", "Atanh",
    "BatchMatMul", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Ceil", "Cos", "Cosh", "Div", "DivNoNan", "Equal", "Erf",
    "Erfc", "Exp", "Expm1", "Floor", "FloorDiv", "FloorMod", "Greater", "GreaterEqual", "Invert", "IsFinite", "IsInf",
    "IsNan", "Less", "LessEqual", "Log", "Log1p", "LogicalAnd", "LogicalNot", "LogicalOr", "LogicalXor", "MatMul",
    "Maximum", "Minimum", "Mod", "Mul", "Neg", "NotEqual", "Pow", "RealDiv", "Reciprocal", "ReduceAll", "ReduceAny",
    "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "Rint", "Round", "Rsqrt", "Sign", "Sin", "Sinh",
    "Sqrt", "Square", "SquaredDifference", "Sub", "Tan", "TensorAdd", "Trunc",
]
# fmt: on

"""The elementwise functions. Each converts its result to `dtype`, if that is given."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..errors import wrapper
from ..frontend.tensor.promotion import convert, promote, working
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..kernels.language.dtypes import is_floating, kind_of
from ..operators.composition import strong_zeros
from ..operators.linalg import matrix_product
from ..operators.math import arithmetic, elementary, logic, pointwise
from ..operators.shape import creation
from .operands import ArrayLike, _common, _finished, _operands, asarray


def _renamed(function: Callable[..., Tensor], name: str) -> Callable[..., Tensor]:
    """Return an operator under NumPy's name for it."""
    renamed = functools.partial(function)
    vars(renamed).update(__name__=name, __doc__=function.__doc__)
    return renamed


def _unary(name: str, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    function = _renamed(function, name)

    def apply(x: ArrayLike, dtype: Any = None) -> Tensor:
        return _finished(function(asarray(x)), dtype)

    return _in_place_of(function, apply)


def _binary(name: str, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    function = _renamed(function, name)

    def apply(x1: ArrayLike, x2: ArrayLike, dtype: Any = None) -> Tensor:
        return _finished(function(*_operands(x1, x2)), dtype)

    return _in_place_of(function, apply)


def _in_place_of(function: Any, apply: Callable[..., Tensor]) -> Callable[..., Tensor]:
    apply.__name__, apply.__qualname__, apply.__doc__ = function.__name__, function.__name__, function.__doc__
    return wrapper(apply)


def _magnitude(x: Tensor) -> Tensor:
    """Return the absolute value."""
    return creation.cast(x, x.dtype) if kind_of(dtype_of(x)) == "b" else arithmetic.abs(x)


@strong_zeros
def _cube_root(value: Tensor) -> Tensor:
    """Return the real cube root."""
    x, dtype = working(value)
    return convert(pointwise.copysign(x.abs() ** (1 / 3), x), dtype)


def _floating_power(base: Any, exponent: Any) -> Tensor:
    """Return x1 ** x2 in a floating dtype."""
    return arithmetic.pow(*promote(base, exponent, floating=True))


absolute = _unary("absolute", _magnitude)
sign = _unary("sign", arithmetic.sign)
square = _unary("square", arithmetic.square)
reciprocal = _unary("reciprocal", arithmetic.reciprocal)
floor = _unary("floor", arithmetic.floor)
ceil = _unary("ceil", arithmetic.ceil)
trunc = _unary("trunc", arithmetic.trunc)
rint = _unary("rint", arithmetic.round)
cbrt = _unary("cbrt", _cube_root)
sqrt = _unary("sqrt", elementary.sqrt)
exp = _unary("exp", elementary.exp)
expm1 = _unary("expm1", elementary.expm1)
log = _unary("log", elementary.log)
log1p = _unary("log1p", elementary.log1p)
log2 = _unary("log2", elementary.log2)
log10 = _unary("log10", elementary.log10)
sin = _unary("sin", elementary.sin)
cos = _unary("cos", elementary.cos)
tan = _unary("tan", elementary.tan)
sinh = _unary("sinh", elementary.sinh)
cosh = _unary("cosh", elementary.cosh)
tanh = _unary("tanh", elementary.tanh)
arcsin = _unary("arcsin", elementary.asin)
arccos = _unary("arccos", elementary.acos)
arctan = _unary("arctan", elementary.atan)
arcsinh = _unary("arcsinh", elementary.asinh)
arccosh = _unary("arccosh", elementary.acosh)
arctanh = _unary("arctanh", elementary.atanh)
exp2 = _unary("exp2", pointwise.exp2)
deg2rad = _unary("deg2rad", pointwise.deg2rad)
radians = _unary("radians", pointwise.deg2rad)
rad2deg = _unary("rad2deg", pointwise.rad2deg)
invert = _unary("invert", logic.invert)
bitwise_not = _unary("bitwise_not", logic.invert)
isnan = _unary("isnan", logic.isnan)
isinf = _unary("isinf", logic.isinf)
isfinite = _unary("isfinite", logic.isfinite)
isposinf = _unary("isposinf", logic.isposinf)
isneginf = _unary("isneginf", logic.isneginf)
signbit = _unary("signbit", logic.signbit)
abs = _unary("abs", _magnitude)
fabs = _unary("fabs", _magnitude)
fix = _unary("fix", arithmetic.trunc)

add = _binary("add", arithmetic.add)
subtract = _binary("subtract", arithmetic.sub)
multiply = _binary("multiply", arithmetic.mul)
divide = _binary("divide", arithmetic.true_divide)
true_divide = _binary("true_divide", arithmetic.true_divide)
floor_divide = _binary("floor_divide", arithmetic.floor_divide)
remainder = _binary("remainder", arithmetic.remainder)
mod = _binary("mod", arithmetic.remainder)
fmod = _binary("fmod", arithmetic.fmod)
power = _binary("power", arithmetic.pow)
float_power = _binary("float_power", _floating_power)
maximum = _binary("maximum", arithmetic.maximum)
minimum = _binary("minimum", arithmetic.minimum)
arctan2 = _binary("arctan2", elementary.atan2)
copysign = _binary("copysign", pointwise.copysign)
heaviside = _binary("heaviside", pointwise.heaviside)
hypot = _binary("hypot", pointwise.hypot)
logaddexp = _binary("logaddexp", pointwise.logaddexp)
logaddexp2 = _binary("logaddexp2", pointwise.logaddexp2)
gcd = _binary("gcd", pointwise.gcd)
lcm = _binary("lcm", pointwise.lcm)
equal = _binary("equal", logic.equal)
not_equal = _binary("not_equal", logic.not_equal)
less = _binary("less", logic.less)
less_equal = _binary("less_equal", logic.less_equal)
greater = _binary("greater", logic.greater)
greater_equal = _binary("greater_equal", logic.greater_equal)
logical_and = _binary("logical_and", logic.logical_and)
logical_or = _binary("logical_or", logic.logical_or)
logical_xor = _binary("logical_xor", logic.logical_xor)
bitwise_and = _binary("bitwise_and", logic.bitwise_and)
bitwise_or = _binary("bitwise_or", logic.bitwise_or)
bitwise_xor = _binary("bitwise_xor", logic.bitwise_xor)
matmul = _binary("matmul", matrix_product.matmul)


def positive(a: ArrayLike, dtype: Any = None) -> Tensor:
    """Return +a."""
    return _finished(pointwise.positive(asarray(a)), dtype)


def negative(a: ArrayLike, dtype: Any = None) -> Tensor:
    """Return -a."""
    return _finished(arithmetic.neg(asarray(a)), dtype)


def logical_not(a: ArrayLike, dtype: Any = None) -> Tensor:
    """Return where `a` is zero."""
    return _finished(logic.logical_not(asarray(a)), dtype)


def divmod(x1: ArrayLike, x2: ArrayLike, dtype: Any = None) -> tuple[Tensor, Tensor]:
    """Return the quotient, rounded down, and the remainder."""
    return floor_divide(x1, x2, dtype), remainder(x1, x2, dtype)


def around(a: ArrayLike, decimals: int = 0) -> Tensor:
    """Round to the nearest number with so many decimals, and to the even one at a tie."""
    return arithmetic.round(asarray(a), decimals=decimals)


round = around


def clip(x: ArrayLike, xmin: ArrayLike, xmax: ArrayLike, dtype: Any = None) -> Tensor:
    """Limit to a range, of which one end may be None."""
    x = asarray(x)
    low, high = (None if bound is None else _operands(x, bound)[1] for bound in (xmin, xmax))
    return _finished(arithmetic.clamp(x, low, high), dtype)


def isclose(a: ArrayLike, b: ArrayLike, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> Tensor:
    """Return where |a - b| <= atol + rtol * |b|."""
    x, y = _common(a, b)
    return pointwise.isclose(x, y, rtol, atol, equal_nan)


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> Tensor:
    """Tell whether two tensors have the same shape and elements."""
    x, y = _common(a1, a2)
    if x.shape != y.shape:
        return asarray(False)
    return ((x == y) | (isnan(x) & isnan(y)) if equal_nan and is_floating(dtype_of(x)) else x == y).all()


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """Tell whether two tensors broadcast against each other, and then have the same elements."""
    x, y = _common(a1, a2)
    if any(1 not in pair and pair[0] != pair[1] for pair in zip(x.shape[::-1], y.shape[::-1], strict=False)):
        return asarray(False)
    return (x == y).all()

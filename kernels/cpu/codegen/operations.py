"""The vector code of each elementwise operation. None of it can trap."""

import functools
import math
import operator
from collections.abc import Callable

import numpy as np

from ...language.dtypes import is_floating, kind_of
from ...language.kernel import COMBINING_OPERATIONS
from . import elementary
from .conversions import cast
from .vector import FLOAT32, FLOAT64, INT32, INT64, WORD, Vector, loop, variable


def _maximum(x: Vector, y: Vector) -> Vector:
    larger = (x > y).select(x, y)
    return x.compare("!=", x).select(x, larger) if is_floating(x.dtype) else larger


def _minimum(x: Vector, y: Vector) -> Vector:
    smaller = (x < y).select(x, y)
    return x.compare("!=", x).select(x, smaller) if is_floating(x.dtype) else smaller


def _divide(x: Vector, y: Vector) -> Vector:
    """Integers round toward zero, and give 0 for a zero divisor."""
    if is_floating(x.dtype):
        return x / y
    is_zero = y.compare("==", 0)
    if x.dtype.itemsize < 8:
        # No processor divides integer vectors, but a float with twice the bits gives the exact quotient.
        real, whole = (FLOAT32, INT32) if x.dtype.itemsize < 4 else (FLOAT64, INT64)
        quotient = cast((cast(x, real) / cast(is_zero.select(1, y), real)).converted("fptosi", whole), x.dtype)
    elif kind_of(x.dtype) == "i":
        negates = y.compare("==", -1)
        quotient = negates.select(-x, x / (is_zero | negates).select(1, y))
    else:
        quotient = x / is_zero.select(1, y)
    return is_zero.select(0, quotient)


def _mod(x: Vector, y: Vector) -> Vector:
    """Return the remainder that has the dividend's sign."""
    if not is_floating(x.dtype):
        return y.compare("==", 0).select(0, x - _divide(x, y) * y)
    dividend, divisor = abs(x), abs(y)
    quotient = (dividend / divisor).intrinsic("trunc")
    # Exact while the quotient is, though rounding may have made that one too large.
    remainder = quotient.intrinsic("fma", -divisor, dividend)
    remainder = (remainder < 0).select(remainder + divisor, remainder).intrinsic("copysign", x)
    is_extreme = (quotient >= 2.0 ** np.finfo(x.dtype).nmant) | divisor.compare("==", math.inf)
    return remainder.except_where(is_extreme, lambda: elementary.from_c_library("fmod", x, y))


def _rounded_up(remainder: Vector, divisor: Vector) -> Vector:
    """Tell where a quotient that was rounded toward zero lies above its floor."""
    return remainder.compare("!=", 0) & ((remainder < 0) ^ (divisor < 0))


def _floor_mod(x: Vector, y: Vector) -> Vector:
    remainder = _mod(x, y)
    result = _rounded_up(remainder, y).select(remainder + y, remainder)
    return result.intrinsic("copysign", y) if is_floating(x.dtype) else result


def _floor_divide(x: Vector, y: Vector) -> Vector:
    remainder = _mod(x, y)
    if not is_floating(x.dtype):
        return _divide(x, y) - cast(_rounded_up(remainder, y), x.dtype)
    # floor(x / y) would be wrong where the division rounds up to a whole number, as in 1 // 0.1.
    quotient = (x - remainder) / y - cast(_rounded_up(remainder, y), x.dtype)
    floor = quotient.intrinsic("floor")
    nearest = (quotient - floor > 0.5).select(floor + 1, floor)
    plain = x / y
    return y.compare("==", 0).select(plain, nearest.intrinsic("copysign", plain))


def _power(base: Vector, exponent: Vector) -> Vector:
    """Integers wrap, and a negative exponent gives the true power rounded toward zero."""
    if is_floating(base.dtype):
        return elementary.power(base, exponent)
    builder = base.builder
    base, exponent = (base.wrap(value) for value in base.matched(exponent))
    slot = variable(builder, base.value.type)
    builder.store(base.like(1).value, slot)
    width = 8 * base.dtype.itemsize
    with loop(builder, WORD(0), WORD(width)) as turn:
        shift = cast(Vector.of_scalar(builder, builder.sub(WORD(width - 1), turn), INT64), base.dtype)
        leading = exponent >> shift
        with builder.if_then(leading.compare("!=", 0).any()):
            partial = base.wrap(builder.load(slot, typ=base.value.type))
            builder.store((partial * partial * (leading & 1).compare("!=", 0).select(base, 1)).value, slot)
    result = base.wrap(builder.load(slot, typ=base.value.type))
    return ((exponent < 0) & abs(base).compare("!=", 1)).select(0, result)


def _shift(shift: Callable[[Vector, Vector], Vector], x: Vector, count: Vector) -> Vector:
    """Shift. LLVM leaves a count outside the width undefined, where NumPy shifts every bit out."""
    most = 8 * x.dtype.itemsize - 1
    is_beyond = count.view(np.dtype(f"u{count.dtype.itemsize}")) > most
    if shift is operator.rshift and kind_of(x.dtype) == "i":
        return x >> is_beyond.select(most, count)
    return is_beyond.select(0, shift(x, count))


OPERATIONS: dict[str, Callable[..., Vector]] = {
    "add": operator.add,
    "term": Vector.term,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": _divide,
    "floor_div": _floor_divide,
    "mod": _mod,
    "floor_mod": _floor_mod,
    "pow": _power,
    "neg": operator.neg,
    "abs": abs,
    "maximum": _maximum,
    "minimum": _minimum,
    "equal": lambda x, y: x.compare("==", y),
    "not_equal": lambda x, y: x.compare("!=", y),
    "less": operator.lt,
    "less_equal": operator.le,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "shift_left": functools.partial(_shift, operator.lshift),
    "shift_right": functools.partial(_shift, operator.rshift),
    "select": Vector.select,
    "floor": lambda x: x.intrinsic("floor"),
    "round": lambda x: x.intrinsic("rint"),
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "exp": elementary.exp,
    "expm1": elementary.expm1,
    "log": elementary.log,
    "log1p": elementary.log1p,
    "log2": functools.partial(elementary.log_to_base, 2),
    "log10": functools.partial(elementary.log_to_base, 10),
    "tanh": elementary.tanh,
    "sigmoid": elementary.sigmoid,
    "erf": elementary.erf,
    "sin": elementary.sin,
    "cos": elementary.cos,
    "erfc": functools.partial(elementary.from_c_library, "erfc"),
    "atan2": functools.partial(elementary.from_c_library, "atan2"),
}

# How each reduction joins two partial results.
COMBINERS = {reduction: OPERATIONS[operation] for reduction, operation in COMBINING_OPERATIONS.items()}

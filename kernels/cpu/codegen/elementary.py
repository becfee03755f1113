"""Vector exp, log, tanh, erf, sin, cos and their kin, for float32 and float64.

Each reduces its argument to a short interval and evaluates a polynomial there. In float32 the results
are within 4 ulp for every input (examples/accuracy/all_float32.py checks them all).
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np
from llvmlite import ir

from ...language import polynomials
from ..runtime.native import host
from .vector import FLOAT32, FLOAT64, LANE, WORD, Operand, Vector, call, loop, variable

_LOG_2 = Fraction("0.693147180559945309417232121458176568075500134360255")


def _multiply_add(x: Vector, factor: Operand, addend: Operand) -> Vector:
    return x.intrinsic("fmuladd", factor, addend)


def _polynomial(x: Vector, table: Mapping[np.dtype, Sequence[float]]) -> Vector:
    *lower, highest = table[x.dtype]
    result = x.like(highest)
    for coefficient in reversed(lower):
        result = _multiply_add(result, x, coefficient)
    return result


def _at_most(x: Vector, limit: float) -> Vector:
    return (x > limit).select(limit, x)  # In this order a NaN passes through.


def _mantissa_bits(x: Vector) -> int:
    return int(np.finfo(x.dtype).nmant)


def _nearest_multiple(x: Vector, unit: Fraction) -> tuple[Vector, Vector]:
    """Round x / unit to a whole number, and return it both as a float and as an integer."""
    # Adding this pushes the fraction out of the mantissa, and leaves the whole number in the low bits.
    shifter = x.like(1.5 * 2.0 ** _mantissa_bits(x))
    shifted = _multiply_add(x, float(1 / unit), shifter)
    return shifted - shifter, shifted.bits() - shifter.bits()


def _log_2_parts(x: Vector) -> tuple[float, float]:
    """Split log(2) into a head so short that its product with any exponent is exact, and the rest."""
    scale = 2 ** (_mantissa_bits(x) - 11)
    head = Fraction(round(_LOG_2 * scale), scale)
    return float(head), float(_LOG_2 - head)


def _power_of_two(exponent: Vector, dtype: np.dtype) -> Vector:
    limits = np.finfo(dtype)
    return ((exponent + (limits.maxexp - 1)) << limits.nmant).view(dtype)


def _scale(x: Vector, whole: Vector, exponent: Vector) -> Vector:
    """Return x * 2**exponent, overflowing and underflowing as one multiplication would."""
    native = 64 // x.dtype.itemsize
    if host().has_avx512 and x.lanes > native:
        halves = range(x.lanes // 2), range(x.lanes // 2, x.lanes)
        low, high = (_scale(x.shuffle(half), whole.shuffle(half), exponent.shuffle(half)) for half in halves)
        return low.shuffle(range(x.lanes), high)
    if host().has_avx512 and x.lanes == native:
        name = f"llvm.x86.avx512.mask.scalef.{'ps' if x.dtype == FLOAT32 else 'pd'}.512"
        every_lane, current_rounding = ir.IntType(native)(-1), LANE(4)
        return x.wrap(call(x.builder, name, x.value.type, x.value, whole.value, x.value, every_lane, current_rounding))
    half = exponent >> 1
    return x * _power_of_two(half, x.dtype) * _power_of_two(exponent - half, x.dtype)


def _exp_parts(x: Vector) -> tuple[Vector, Vector, Vector]:
    """Return q and n, the latter as a float and as an integer, such that exp(x) = (1 + q) * 2**n."""
    whole, exponent = _nearest_multiple(x, _LOG_2)
    head, rest = _log_2_parts(x)
    remainder = _multiply_add(whole, -rest, _multiply_add(whole, -head, x))
    fraction = _multiply_add(remainder * remainder, _polynomial(remainder, polynomials.EXPM1), remainder)
    return fraction, whole, exponent


def exp(x: Vector) -> Vector:
    """Return e**x."""
    low, high = (-104.0, 89.0) if x.dtype == FLOAT32 else (-746.0, 710.0)
    # Masked logits land here by the million, and a real underflow stalls many processors.
    vanishes = x < low
    fraction, whole, exponent = _exp_parts(vanishes.select(0, _at_most(x, high)))
    return vanishes.select(0, _scale(fraction + 1, whole, exponent))


def _moderate_exp(x: Vector) -> Vector:
    """Return e**x where that is a normal number."""
    fraction, _, exponent = _exp_parts(x)
    power = _power_of_two(exponent, x.dtype)
    return _multiply_add(power, fraction, power)


def _least_exponent(x: Vector) -> float:
    return math.ceil(math.log(np.finfo(x.dtype).smallest_normal))


def decay(x: Vector) -> Vector:
    """Return e**x for x <= 0, and 0 in place of a subnormal result."""
    return (x < _least_exponent(x)).select(0, _moderate_exp(x))


def _moderate_expm1(x: Vector) -> Vector:
    fraction, _, exponent = _exp_parts(x)
    power = _power_of_two(exponent, x.dtype)
    return _multiply_add(power, fraction, power - 1)


def expm1(x: Vector) -> Vector:
    """Return e**x - 1, accurately near zero."""
    moderate = _moderate_expm1((x < -40).select(-40, _at_most(x, 40)))
    return moderate.except_where(x > 40, lambda: exp(x)).intrinsic("copysign", x)


def tanh(x: Vector) -> Vector:
    """Return the hyperbolic tangent."""
    size = _at_most(abs(x), 20)
    grown = _moderate_expm1(size + size)
    return (grown / (grown + 2)).intrinsic("copysign", x)


def sigmoid(x: Vector) -> Vector:
    """Return 1 / (1 + e**-x), without overflow."""
    decayed = _moderate_exp(falling := -abs(x)).except_where(falling < _least_exponent(x), lambda: exp(falling))
    return (x > 0).select(1, decayed) / (decayed + 1)


def log(x: Vector) -> Vector:
    """Return the natural logarithm."""
    mantissa_bits = _mantissa_bits(x)
    is_subnormal = x < float(np.finfo(x.dtype).smallest_normal)
    bits = is_subnormal.select(x * 2.0**mantissa_bits, x).bits()
    # Counting from sqrt(1/2) leaves a mantissa on both sides of 1, where the logarithm is small.
    exponent = (bits - x.like(math.sqrt(0.5)).bits()) >> mantissa_bits
    excess = (bits - (exponent << mantissa_bits)).view(x.dtype) - 1
    whole = is_subnormal.select(exponent - mantissa_bits, exponent).converted("sitofp", x.dtype)
    ratio = excess / (excess + 2)
    square = ratio * ratio
    # log(1 + excess) = 2 atanh(ratio), and 2 ratio = excess - ratio * excess.
    correction = _multiply_add(square, _polynomial(square, polynomials.LOG), -excess)
    head, rest = _log_2_parts(x)
    result = _multiply_add(whole, head, _multiply_add(ratio, correction, whole * rest) + excess)
    result = (x < math.inf).select(result, x)
    return (x <= 0).select((x < 0).select(math.nan, x.like(-math.inf)), result)


def log_to_base(base: int, x: Vector) -> Vector:
    """Return the logarithm to base 2 or 10, with enough precision that a power of the base gives a whole number."""
    if x.dtype == FLOAT64:
        return from_c_library(f"log{base}", x)
    return (log(x.converted("fpext", FLOAT64)) * (1 / math.log(base))).converted("fptrunc", FLOAT32)


def log1p(x: Vector) -> Vector:
    """Return log(1 + x), accurately near zero."""
    total = x + 1
    lost = ((total > 0) & (total < 2.0**60)).select((x - (total - 1)) / total, 0)
    return total.compare("==", 1).select(x, log(total) + lost)


def erf(x: Vector) -> Vector:
    """Return the error function."""
    near = _multiply_add(x, _polynomial(x * x, polynomials.ERF), x)
    size = _at_most(abs(x), 4 if x.dtype == FLOAT32 else 6)
    far = (1 - _moderate_exp(_polynomial(size - 1, polynomials.ERF_TAIL))).intrinsic("copysign", x)
    return (size > 1).select(far, near)


def _sine(x: Vector, quarter_turns: int, name: str) -> Vector:
    size = abs(x)
    whole, quadrant = _nearest_multiple(size, polynomials.HALF_PI)
    remainder = size
    for part in polynomials.half_pi_parts(x.dtype):
        remainder = whole.intrinsic("fma", -part, remainder)
    square = remainder * remainder
    sine = _multiply_add(remainder * square, _polynomial(square, polynomials.SIN), remainder)
    cosine = _multiply_add(square, _polynomial(square, polynomials.COS), 1)
    quadrant = quadrant + quarter_turns
    sign = quadrant << (8 * x.dtype.itemsize - 2)
    if name == "sin":
        sign = sign ^ x.bits()
    result = ((quadrant & 1).compare("!=", 0).select(cosine, sine).bits() ^ (sign & x.like(-0.0).bits())).view(x.dtype)
    return result.except_where(size > (1e5 if x.dtype == FLOAT32 else 1e9), lambda: from_c_library(name, x))


def sin(x: Vector) -> Vector:
    """Return the sine."""
    return _sine(x, 0, "sin")


def cos(x: Vector) -> Vector:
    """Return the cosine."""
    return _sine(x, 1, "cos")


def power(base: Vector, exponent: Vector) -> Vector:
    """Return base**exponent, with the special cases of C's pow."""
    if base.dtype == FLOAT64:
        return from_c_library("pow", base, exponent)
    base, exponent = (base.wrap(value) for value in base.matched(exponent))
    size = abs(base)
    wide = exp(log(size.converted("fpext", FLOAT64)) * exponent.converted("fpext", FLOAT64))
    result = (exponent.compare("==", 0) | size.compare("==", 1)).select(1, wide.converted("fptrunc", FLOAT32))
    is_whole = exponent.intrinsic("trunc").compare("==", exponent)
    is_odd = is_whole & (exponent * 0.5).intrinsic("trunc").compare("!=", exponent * 0.5)
    result = is_odd.select(result.intrinsic("copysign", base), result)
    return ((base < 0) & (size < math.inf) & ~is_whole).select(math.nan, result)


def from_c_library(name: str, first: Vector, *others: Vector) -> Vector:
    """Call a function of the C library on each lane in turn."""
    builder, values = first.builder, first.matched(*others)
    kind = values[0].type
    result = variable(builder, kind)
    with loop(builder, WORD(0), WORD(kind.count)) as lane:
        elements = [builder.extract_element(value, lane) for value in values]
        answer = call(builder, name + "f" * (first.dtype == FLOAT32), kind.element, *elements)
        builder.store(answer, builder.gep(result, [lane], source_etype=kind.element))
    return first.wrap(builder.load(result, typ=kind))

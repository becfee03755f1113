"""The source of each elementwise operation: an expression, and the device functions that it calls.

As in Numba, a bare literal and the result of an operator on integers have 64 bits, so each of those
is given its type. `add`, `sub` and `mul` are intrinsics that wrap or round to their
operands' type, and that no compiler contracts into a fused multiply-add.
"""

import math
import re
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ...language import polynomials
from ...language.dtypes import compute_dtype, is_floating, is_narrow_float, kind_of, storage_dtype

BOOL, FLOAT16, FLOAT32 = np.dtype(bool), np.dtype(np.float16), np.dtype(np.float32)

# Each has a pair of intrinsics, such as `half_to_float` and `float_to_half`.
_NARROW_FLOATS = {"float16": "half", "bfloat16": "bfloat"}

# Functions of libdevice, by their float64 names. Each float32 name has an f at the end.
MATH = {
    **{name: name for name in ("sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "tanh", "erf", "erfc")},
    **{"sin": "sin", "cos": "cos", "atan2": "atan2", "pow": "pow", "floor": "floor"},
    **{"abs": "fabs", "round": "rint", "mod": "fmod"},
}
_COMPARISONS = {"equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<="}
_BITWISE = {"and": "&", "or": "|", "xor": "^"}

# operation: {kinds of dtype: expression}. T is the type, and f the suffix of its libdevice functions.
_EXPRESSIONS = {
    **{name: {"fiu": name + "({0}, {1})"} for name in ("add", "sub", "mul")},
    **{name: {"fiu": f"{{0}} {sign} {{1}}", "b": f"u8({{0}}) {sign} u8({{1}})"} for name, sign in _COMPARISONS.items()},
    **{name: {"iu": f"{{T}}({{0}} {sign} {{1}})", "b": f"{{0}} {sign} {{1}}"} for name, sign in _BITWISE.items()},
    "not": {"iu": "{T}(~{0})", "b": "not {0}"},
    **{name: {"iu": name + "_{T}({0}, {1})"} for name in ("shift_left", "shift_right")},
    "neg": {"f": "-{0}", "iu": "sub({T}(0), {0})"},
    "abs": {"iu": "select({0} < {T}(0), sub({T}(0), {0}), {0})"},
    "div": {"f": "{0} / {1}", "iu": "div_{T}({0}, {1})"},
    "mod": {"iu": "mod_{T}({0}, {1})"},
    "pow": {"iu": "pow_{T}({0}, {1})"},
    "floor_div": {"fiu": "floor_div_{T}({0}, {1})"},
    "floor_mod": {"fiu": "floor_mod_{T}({0}, {1})"},
    "sigmoid": {"f": "sigmoid_{T}({0})"},
    "select": {"bfiu": "select({0}, {1}, {2})"},
    "maximum": {
        "f": "select(({0} > {1}) | ({0} != {0}), {0}, {1})",
        "iu": "select({0} > {1}, {0}, {1})",
        "b": "{0} | {1}",
    },
    "minimum": {
        "f": "select(({0} < {1}) | ({0} != {0}), {0}, {1})",
        "iu": "select({0} < {1}, {0}, {1})",
        "b": "{0} & {1}",
    },
}

_INTEGER_DIVISION = """
def div_{T}(x, y) -> {T}:
    # Neither a zero divisor nor the least integer over -1 may reach the hardware.
    negates = (y < {T}(0)) & (y == sub({T}(0), {T}(1)))
    quotient = divide(x, select((y == {T}(0)) | negates, {T}(1), y))
    return select(y == {T}(0), {T}(0), select(negates, sub({T}(0), x), quotient))
"""

_SHIFTS = {"shift_left": "<<", "shift_right": ">>"}
_SHIFT = """
def NAME_{T}(x, count) -> {T}:
    # A shift has 64 bits, and a larger count is undefined.
    is_beyond = (count < {T}(0)) | (count > {T}(63))
    shifted = {T}(x SIGN select(is_beyond, {T}(63), count))
    return select(is_beyond, {T}(shifted SIGN {T}(1)), shifted)
"""

# The name of a device function without its type: {kinds of dtype: source}.
_FUNCTIONS = {
    "div": {"iu": _INTEGER_DIVISION},
    "mod": {
        "iu": """
def mod_{T}(x, y) -> {T}:
    return select(y == {T}(0), {T}(0), sub(x, mul(div_{T}(x, y), y)))
"""
    },
    "rounded_up": {
        "fiu": """
def rounded_up_{T}(remainder, divisor) -> boolean:
    return (remainder != {T}(0)) & ((remainder < {T}(0)) ^ (divisor < {T}(0)))
"""
    },
    "floor_mod": {
        "iu": """
def floor_mod_{T}(x, y) -> {T}:
    remainder = mod_{T}(x, y)
    return select(rounded_up_{T}(remainder, y), add(remainder, y), remainder)
""",
        "f": """
def floor_mod_{T}(x, y) -> {T}:
    remainder = libdevice.fmod{f}(x, y)
    return libdevice.copysign{f}(select(rounded_up_{T}(remainder, y), add(remainder, y), remainder), y)
""",
    },
    "floor_div": {
        "iu": """
def floor_div_{T}(x, y) -> {T}:
    return sub(div_{T}(x, y), {T}(rounded_up_{T}(mod_{T}(x, y), y)))
""",
        "f": """
def floor_div_{T}(x, y) -> {T}:
    remainder = libdevice.fmod{f}(x, y)
    quotient = sub(sub(x, remainder) / y, select(rounded_up_{T}(remainder, y), {T}(1), {T}(0)))
    floor = libdevice.floor{f}(quotient)
    nearest = select(sub(quotient, floor) > {T}(0.5), add(floor, {T}(1)), floor)
    return select(y == {T}(0), x / y, libdevice.copysign{f}(nearest, x / y))
""",
    },
    "pow": {
        "iu": """
def pow_{T}(base, exponent) -> {T}:
    result = {T}(1)
    factor = base
    left = u64(select(exponent < {T}(0), {T}(exponent & {T}(1)), exponent))
    while left != u64(0):
        result = select((left & u64(1)) != u64(0), mul(result, factor), result)
        factor = mul(factor, factor)
        left = u64(left >> u64(1))
    return select((exponent < {T}(0)) & (base != {T}(1)) & (base != sub({T}(0), {T}(1))), {T}(0), result)
"""
    },
    **{name: {"iu": _SHIFT.replace("NAME", name).replace("SIGN", sign)} for name, sign in _SHIFTS.items()},
    "sigmoid": {
        "f": """
def sigmoid_{T}(x) -> {T}:
    decayed = libdevice.exp{f}(-libdevice.fabs{f}(x))
    return select(x > {T}(0), {T}(1), decayed) / add(decayed, {T}(1))
"""
    },
}

_SATURATE = """
def {wide}_from_{T}(x) -> {wide}:
    # A NaN or a value out of range would leave the conversion undefined.
    safe = select(x < {T}({bound}), x, {T}(0))
    return select(x >= {T}({bound}), {wide}({most}), {wide}(select(safe < {T}({least}), {T}({least}), safe)))
"""

# libdevice's sinf and cosf use float64 for large arguments, which many cards are slow at.
_SINE = """
def sine_f32(x, quarter_turns) -> f32:
    size = libdevice.fabsf(x)
    whole = libdevice.rintf(mul(select(size < f32(1e5), size, f32(0)), f32({inverse})))
    quadrant = i32(whole)
    rest = libdevice.fmaf(whole, f32({parts[0]}), size)
    rest = libdevice.fmaf(whole, f32({parts[1]}), rest)
    rest = libdevice.fmaf(whole, f32({parts[2]}), rest)
    if size >= f32(1e5):
        # Multiply the mantissa by the 96 bits of 2 / pi that decide the product modulo 4.
        bits = u64(float_bits(size))
        first = u64((bits >> u64(23)) - u64(88))
        word, shift = u64(first >> u64(6)), u64(first & u64(63))
        one = select(word == u64(0), u64(0), select(word == u64(1), u64({words[0]}), u64({words[1]})))
        two = select(word == u64(0), u64({words[0]}), select(word == u64(1), u64({words[1]}), u64({words[2]})))
        three = select(word == u64(0), u64({words[1]}), select(word == u64(1), u64({words[2]}), u64({words[3]})))
        high = u64((one << shift) | ((two >> u64(1)) >> (u64(63) - shift)))
        low = u64((two << shift) | ((three >> u64(1)) >> (u64(63) - shift)))
        mantissa = u64((bits & u64(0x7FFFFF)) | u64(0x800000))
        turns = add(mul(mantissa, high), u64(mul(mantissa, u64(low >> u64(32))) >> u64(32)))
        nearest = u64(add(turns, u64(1 << 61)) >> u64(62))
        quadrant = i32(nearest)
        rest = add(mul(f32(i64(sub(turns, u64(nearest << u64(62))))), f32({unit})), sub(size, size))
    square = mul(rest, rest)
    sine = libdevice.fmaf(mul(rest, square), {sine}, rest)
    cosine = libdevice.fmaf(square, {cosine}, f32(1))
    turned = i32(quadrant + quarter_turns)
    value = select((turned & 1) != 0, cosine, sine)
    return select(((turned & 2) != 0) ^ ((quarter_turns == 0) & (float_bits(x) < 0)), -value, value)
"""


def _sine_source() -> str:
    def horner(coefficients: Sequence[float]) -> str:
        text = f"f32({coefficients[-1]})"
        for coefficient in coefficients[-2::-1]:
            text = f"libdevice.fmaf({text}, square, f32({coefficient}))"
        return text

    bits = math.floor(2**256 / polynomials.HALF_PI)
    return _SINE.format(
        inverse=float(1 / polynomials.HALF_PI),
        parts=[-part for part in polynomials.half_pi_parts(FLOAT32)],
        words=[hex(bits >> shift & (2**64 - 1)) for shift in (192, 128, 64, 0)],
        unit=float(polynomials.HALF_PI * Fraction(1, 2**62)),
        sine=horner(polynomials.SIN[FLOAT32]),
        cosine=horner(polynomials.COS[FLOAT32]),
    )


def type_name(dtype: np.dtype) -> str:
    """Return the type in which values of a dtype are computed. A narrow float is a float32 that it can represent."""
    return "boolean" if dtype == BOOL else f"{kind_of(dtype)}{8 * compute_dtype(dtype).itemsize}"


def memory_type_name(dtype: np.dtype) -> str:
    """Return the type in which values of a dtype are loaded, stored and passed."""
    return type_name(storage_dtype(dtype))


def dtype_named(name: str) -> np.dtype:
    """Return the NumPy dtype of a type in the source."""
    return BOOL if name == "boolean" else np.dtype(f"{name[0]}{int(name[1:]) // 8}")


TYPES = {name: dtype_named(name) for name in "f32 f64 i8 i16 i32 i64 u8 u16 u32 u64".split()}


def literal(number: float, dtype: np.dtype) -> str:
    """Return a typed constant."""
    return str(bool(number)) if dtype == BOOL else f"{type_name(dtype)}({number})"


def from_memory(raw: str, dtype: np.dtype) -> str:
    """Return the value of a loaded element."""
    if dtype == BOOL:
        return f"{raw} != u8(0)"
    return f"{_NARROW_FLOATS[dtype.name]}_to_float({raw})" if is_narrow_float(dtype) else raw


def to_memory(value: str, dtype: np.dtype) -> str:
    """Return the element to store for a value."""
    if dtype == BOOL:
        return f"u8({value})"
    return f"float_to_{_NARROW_FLOATS[dtype.name]}({value})" if is_narrow_float(dtype) else value


def _rounded(value: str, dtype: np.dtype) -> str:
    return from_memory(to_memory(value, dtype), dtype) if is_narrow_float(dtype) else value


def carrier_of(dtype: np.dtype) -> np.dtype:
    """Return the dtype in which values pass between threads. Shuffles and banks of shared memory have 32 or 64 bits."""
    return dtype if is_floating(dtype) else np.dtype(np.int64 if dtype.itemsize == 8 else np.int32)


def cast(value: str, source: np.dtype, target: np.dtype) -> str:
    """Return a conversion as the `cast` primitive does it."""
    if source == target:
        return value
    if target == BOOL:
        return f"{value} != {literal(0, source)}"
    if source == BOOL:
        return f"select({value}, {literal(1, target)}, {literal(0, target)})"
    if is_floating(source) and not is_floating(target):
        wide = "i32" if target.itemsize < 4 else "i64" if target == np.uint32 else type_name(target)
        return f"{type_name(target)}({wide}_from_{type_name(source)}({value}))"
    if type_name(source) == type_name(target) or (is_floating(source) and target == FLOAT16):
        return _rounded(value, target)
    return _rounded(f"{type_name(target)}({value})", target)


def _for_dtype(forms: dict[str, str], dtype: np.dtype, *operands: str) -> str | None:
    name = type_name(dtype)
    texts = (
        text.format(*operands, T=name, f="f" * (name == "f32"))
        for kinds, text in forms.items()
        if kind_of(dtype) in kinds
    )
    return next(texts, None)


def expression(operation: str, operand_dtype: np.dtype, dtype: np.dtype, operands: Sequence[str]) -> str:
    """Return an elementwise operation on variables, the last of which has `operand_dtype`."""
    if operation == "cast":
        return cast(operands[0], operand_dtype, dtype)
    is_single = type_name(operand_dtype) == "f32"
    if operation in ("sin", "cos") and is_single:
        return _rounded(f"sine_f32({operands[0]}, {int(operation == 'cos')})", dtype)
    text = _for_dtype(_EXPRESSIONS.get(operation, {}), operand_dtype, *operands)
    text = text or f"libdevice.{MATH[operation]}{'f' * is_single}({', '.join(operands)})"
    return text if operation in ("select", "maximum", "minimum", "neg", "abs") else _rounded(text, dtype)


def _function(stem: str, type_: str) -> str:
    if stem == "sine":
        return _sine_source()
    if stem.endswith("_from"):
        limits = np.iinfo(dtype_named(stem[:3]))
        return _SATURATE.format(
            wide=stem[:3], T=type_, bound=float(limits.max + 1), most=limits.max, least=float(limits.min)
        )
    return str(_for_dtype(_FUNCTIONS[stem], dtype_named(type_)))


def functions_called_by(text: str) -> list[str]:
    """Return the source of the device functions that a text calls, directly or not, each after those it calls."""
    sources: dict[str, None] = {}
    for stem, type_ in dict.fromkeys(re.findall(r"(?<!def )\b(\w+)_([fiu]\d+)\(", text)):
        source = _function(stem, type_).lstrip()
        sources.update(dict.fromkeys([*functions_called_by(source), source]))
    return list(sources)

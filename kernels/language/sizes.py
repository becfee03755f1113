"""Sizes: ints that differ from call to call, so that one trace, plan or schedule serves many shapes.

A size is a polynomial in the variables of its `Symbols`, and knows its present value. Arithmetic on it stays symbolic.
A comparison answers by the present value, and leaves a guard. Whatever needs the very int, such as `range`, *pins* the
size to it. So code that was written for ints stays right with sizes, and at worst holds for one shape only.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import operator
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import numpy as np

from . import terms as t
from .symbols import MAXIMUM, MINIMUM, QUOTIENT, Symbols
from .terms import Terms

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
_HIGHEST_POWER = 8


class _Mode(threading.local):
    is_structural = False


_mode = _Mode()


def structurally(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """In this function, sizes are equal only if they always are. That leaves no guard, and hashing does not pin them.

    It suits the compiler's own work, in which two numbers that are not known to be equal just take a more general path.
    It is no context manager, since a Ctrl-C can come between one of those and its block.
    """

    @functools.wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        previous = _mode.is_structural
        try:
            _mode.is_structural = True
            return function(*args, **kwargs)
        finally:
            _mode.is_structural = previous

    return run


class Size:
    """Stands for an int. It is no subclass of int, since C code would read one unnoticed."""

    __slots__ = ("_replaced", "_terms", "symbols", "value")

    def __init__(self, symbols: Symbols, terms: Terms, value: int) -> None:
        self.symbols, self._terms, self.value = symbols, terms, value
        self._replaced = len(symbols.replacements)

    @property
    def terms(self) -> Terms:
        """The polynomial, without the variables that have been replaced."""
        if self._replaced != len(replacements := self.symbols.replacements):
            self._terms, self._replaced = t.substitute(self._terms, replacements), len(replacements)
        return self._terms

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # Lets isinstance(x, int) hold.
        return int

    def __index__(self) -> int:
        if self.symbols.is_open:
            self.symbols.is_zero(t.add(self.terms, t.of_number(-self.value)), 0)
        return self.value

    def __bool__(self) -> bool:
        return not self.symbols.is_zero(self.terms, self.value) if self.symbols.is_open else bool(self.value)

    def __hash__(self) -> int:
        if _mode.is_structural and self.symbols.is_open and not t.is_constant(self.terms):
            return hash(frozenset(self.terms.items()))
        return hash(self.__index__())

    def __repr__(self) -> str:
        return self.symbols.text_of(self.terms) if _mode.is_structural else repr(self.__index__())

    def __format__(self, format_spec: str) -> str:
        return format(self.__index__(), format_spec) if format_spec else repr(self)

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(int, name):
            raise AttributeError(f"'int' object has no attribute {name!r}")
        return getattr(self.__index__(), name)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return int, (self.__index__(),)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.__index__(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(pinned, operands), **options)

    if TYPE_CHECKING:  # The loop at the end of this file defines these, and all other operators.

        def __mul__(self, other: Any) -> Any: ...

        __ge__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __mul__


def _size(symbols: Symbols, terms: Terms, value: int) -> Any:
    return Size(symbols, terms, value) if any(terms) else value


def new_size(symbols: Symbols, name: str, value: int, least: int | None = None) -> Any:
    """Return a size that each call supplies."""
    return Size(symbols, symbols.supplied(name, value, least), value)


def terms_of(number: Any) -> Terms:
    """Return the polynomial of a size or an int."""
    return number.terms if type(number) is Size else t.of_number(int(number))


def hint(number: Any) -> Any:
    """Return a size's present value without a guard, for a choice that only affects speed."""
    return number.value if type(number) is Size else number


def pinned(value: Any) -> Any:
    """Return a size as the int that it is now, and anything else as it is."""
    return value.__index__() if type(value) is Size else value


def is_same(first: Any, second: Any) -> bool:
    """Tell whether two numbers, shapes or ranges are always equal. It leaves no guard, and so suits a shortcut."""
    previous = _mode.is_structural
    try:
        _mode.is_structural = True
        return bool(first == second)
    finally:
        _mode.is_structural = previous


def exact_quotient(dividend: Any, divisor: Any) -> Any:
    """Return the quotient if there is never a remainder, and else None."""
    if type(dividend) is not Size and type(divisor) is not Size:
        return None if dividend % divisor else dividend // divisor
    terms = t.divide(terms_of(dividend), terms_of(divisor))
    symbols = (dividend if type(dividend) is Size else divisor).symbols
    return None if terms is None else _size(symbols, terms, hint(dividend) // hint(divisor))


def known_factor(number: Any) -> int:
    """Return the greatest int that always divides a number."""
    return math.gcd(*terms_of(number).values())


def _extreme(operation: str, choose: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    if type(difference := first - second) is not Size:
        low, high = (first, second) if difference <= 0 else (second, first)
    elif (symbols := difference.symbols).least_of(difference.terms) >= 0:
        low, high = second, first
    elif symbols.least_of(terms_of(-difference)) >= 0:
        low, high = first, second
    else:
        terms = symbols.derived(operation, terms_of(first), terms_of(second))
        return _size(symbols, terms, choose(hint(first), hint(second)))
    return low if choose is min else high


def smaller(first: Any, second: Any) -> Any:
    """Return the smaller of two numbers, whichever that will be. Unlike `min`, it leaves no guard."""
    return _extreme(MINIMUM, min, first, second)


def larger(first: Any, second: Any) -> Any:
    """Return the larger of two numbers, without a guard."""
    return _extreme(MAXIMUM, max, first, second)


# Arithmetic. Each rule gets the symbols and two operands, of which one may be an int.


def _floor_divide(symbols: Symbols, dividend: Any, divisor: Any) -> Any:
    if not divisor:
        raise ZeroDivisionError("integer division or modulo by zero")
    if (exact := exact_quotient(dividend, divisor)) is not None:
        return exact
    terms, value = terms_of(dividend), hint(dividend) // hint(divisor)
    if not t.is_constant(terms_of(divisor)):
        return _size(symbols, symbols.derived(QUOTIENT, terms, divisor.terms), value)
    if (divisor := hint(divisor)) < 0:
        return -dividend // -divisor
    # Whole multiples move out of the quotient, so that equal quotients get one variable.
    whole = {monomial: factor // divisor for monomial, factor in terms.items() if factor // divisor}
    if not t.is_constant(rest := t.add(terms, whole, -divisor)):
        common = math.gcd(divisor, *(factor for monomial, factor in rest.items() if monomial))
        rest = {monomial: factor // common for monomial, factor in rest.items() if factor // common}
        return _size(symbols, t.add(whole, symbols.derived(QUOTIENT, rest, t.of_number(divisor // common))), value)
    return _size(symbols, whole, value)


def _quotient(symbols: Symbols, dividend: Any, divisor: Any) -> Any:
    terms = terms_of(dividend)
    if type(divisor) is int and divisor > 1 and terms and terms[t.leading(terms)] < 0:  # A quotient is rounded up so.
        return -_floor_divide(symbols, divisor - 1 - dividend, divisor)
    return _floor_divide(symbols, dividend, divisor)


def _power(symbols: Symbols, base: Any, exponent: Any) -> Any:
    if type(exponent) is int and 0 <= exponent <= _HIGHEST_POWER:
        return math.prod([base] * exponent)
    return _as_floats(symbols, operator.pow, base, exponent)


def _as_floats(symbols: Symbols, function: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    if symbols.float_step and symbols.is_open:
        return symbols.float_step(function, first, second)
    return function(pinned(first), pinned(second))


def _is_equal(symbols: Symbols, first: Any, second: Any) -> bool:
    if _mode.is_structural:
        return terms_of(first) == terms_of(second)
    return not first - second


def _is_at_least(symbols: Symbols, first: Any, second: Any) -> bool:
    difference = first - second
    return symbols.is_at_least_zero(difference.terms, difference.value) if type(difference) is Size else difference >= 0


_RULES: dict[str, Callable[[Symbols, Any, Any], Any]] = {
    "add": lambda symbols, x, y: _size(symbols, t.add(terms_of(x), terms_of(y)), hint(x) + hint(y)),
    "sub": lambda symbols, x, y: _size(symbols, t.add(terms_of(x), terms_of(y), -1), hint(x) - hint(y)),
    "mul": lambda symbols, x, y: _size(symbols, t.multiply(terms_of(x), terms_of(y)), hint(x) * hint(y)),
    "floordiv": _quotient,
    "mod": lambda symbols, x, y: x - x // y * y,
    "truediv": lambda symbols, x, y: _as_floats(symbols, operator.truediv, x, y),
    "pow": _power,
    "eq": _is_equal,
    "ne": lambda symbols, x, y: not _is_equal(symbols, x, y),
    "ge": _is_at_least,
    "le": lambda symbols, x, y: _is_at_least(symbols, y, x),
    "gt": lambda symbols, x, y: not _is_at_least(symbols, y, x),
    "lt": lambda symbols, x, y: not _is_at_least(symbols, x, y),
}


def _binary(name: str, is_reflected: bool) -> Callable[[Size, Any], Any]:
    function, rule = getattr(operator, f"__{name}__"), _RULES.get(name)
    neutral = {"add": 0, "mul": 1}.get(name)

    def method(self: Size, other: Any) -> Any:
        symbols = self.symbols
        if type(other) is Size and other.symbols is not symbols:
            if not symbols.is_open:
                return function(other, self.value) if is_reflected else function(self.value, other)
            other = other.__index__()
        other = int(other) if type(other) is bool else other
        first, second = (other, self) if is_reflected else (self, other)
        if rule and symbols.is_open and type(other) in (int, Size):
            return self if other is neutral else rule(symbols, first, second)
        if isinstance(other, float):
            return _as_floats(symbols, function, first, second)
        if isinstance(other, int | complex | np.generic | np.ndarray) or hasattr(type(other), "as_integer_ratio"):
            return function(pinned(first), pinned(second))
        return NotImplemented

    return method


for _name in [*_RULES, "and", "or", "xor", "lshift", "rshift"]:
    setattr(Size, f"__{_name}__", _binary(_name, is_reflected=False))
    if hasattr(int, f"__r{_name}__"):
        setattr(Size, f"__r{_name}__", _binary(_name, is_reflected=True))
for _name in ("pos", "floor", "ceil", "trunc", "copy", "deepcopy"):
    setattr(Size, f"__{_name}__", lambda self, *memo: self)
for _name in ("int", "float", "invert", "round"):
    setattr(Size, f"__{_name}__", lambda self, *args, name=f"__{_name}__": getattr(self.__index__(), name)(*args))


# Values that hold sizes


def map_sizes(function: Callable[[Any], Any], value: Value) -> Value:
    """Apply a function to each size in nested tuples, lists, dicts and dataclasses, or in what has `map_sizes`."""
    kind: Any = type(value)
    held: Any = value
    if kind is Size:
        return function(value)
    if kind in (int, bool, str, frozenset) or isinstance(value, np.dtype):
        return value
    if hasattr(kind, "map_sizes"):
        return held.map_sizes(function)
    if kind is list or issubclass(kind, tuple):
        items = [item if type(item) is int else map_sizes(function, item) for item in held]
        if all(map(operator.is_, items, held)):
            return value
        return items if kind is list else tuple.__new__(kind, items)  # type: ignore[return-value]
    if kind is dict:
        return dict(zip(held, map_sizes(function, list(held.values())), strict=True))  # type: ignore[return-value]
    if dataclasses.is_dataclass(kind):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(held) if field.init}
        changes = {name: new for name, old in fields.items() if (new := map_sizes(function, old)) is not old}
        return dataclasses.replace(held, **changes) if changes else value
    return value


def sizes_in(value: Any) -> list[Size]:
    """Return the sizes that a value holds."""
    found: list[Size] = []

    def note(size: Size) -> Size:
        found.append(size)
        return size

    map_sizes(note, value)
    return found


def bound(value: Value, variables: Sequence[Any]) -> Value:
    """Return a value with its sizes as they are for these values of the variables."""
    return map_sizes(lambda size: t.evaluate(size.terms, variables), value)


def evaluator(numbers: Sequence[Any]) -> Callable[[Sequence[int]], Any]:
    """Return a function that does what `bound` does for a list of sizes and ints, but far quicker."""
    if symbols := next((number.symbols for number in numbers if type(number) is Size), None):
        return symbols.function_for(list(map(terms_of, numbers)), checks=False)
    return lambda variables: numbers

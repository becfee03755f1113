"""Python floats that are inputs of a compiled trace (internal).

Arithmetic on such a float stays in Python: a trace notes each step, and every call repeats the steps
on its own arguments, and on its own sizes. Where Python branches on the float or needs the number itself, the outcome
becomes a condition for using the compiled trace.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import Location, user_location
from ...kernels.language.sizes import Size, bound, hint, pinned
from ...kernels.language.symbols import Symbols


class ScalarTape:
    """The steps that a traced function took on its float arguments. Values are numbered, the arguments first."""

    def __init__(self, arguments: Sequence[float]) -> None:
        self.arguments = list(arguments)
        self._steps: list[tuple[Callable[..., Any], tuple[Any, ...]]] = []
        self._conditions: dict[int, Any] = {}
        self.symbols: Symbols | None = None  # Those of the sizes that steps may have as operands.
        self.pinned_at: Location | None = None

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to repeat."""
        return not (self.arguments or self._steps)

    def step_of(self, number: int) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """Return the function and the operands that give a numbered value, which is no argument."""
        return self._steps[number - len(self.arguments)]

    @property
    def has_conditions(self) -> bool:
        """Whether the trace holds only for some values of its steps."""
        return any(number >= len(self.arguments) for number in self._conditions)

    def step(self, function: Callable[..., Any], *operands: Any) -> Any:
        """Note a step, and return its result: a traced float, or anything else as a condition."""
        try:
            result = function(*(x.value if type(x) is TracedFloat else hint(x) for x in operands))
        except Exception:  # The function may catch it, and what it does then holds only for these numbers.
            for operand in operands:
                operand.pinned() if type(operand) is TracedFloat else pinned(operand)
            raise
        operands = tuple(pinned(x) if type(x) is Size and x.symbols is not self.symbols else x for x in operands)
        number = len(self.arguments) + len(self._steps)
        self._steps.append((function, operands))
        if isinstance(result, float | np.floating):
            return TracedFloat(self, number, result, operands if function is operator.truediv else ())
        return self.require(number, result)

    def require(self, number: int, value: Any) -> Any:
        """Make it a condition that a numbered value is this one."""
        self._conditions[number] = value
        return value

    def replay(self, arguments: Sequence[float], variables: Sequence[int] = ()) -> list[Any] | None:
        """Return every numbered value for these arguments, or None if a condition fails."""
        values = list(arguments)
        try:
            for function, operands in self._steps:
                operands = bound(operands, variables) if variables else operands
                values.append(function(*[values[x.number] if type(x) is TracedFloat else x for x in operands]))
        except (ArithmeticError, TypeError):  # A new trace will raise it at the user's line.
            return None
        for number, expected in self._conditions.items():
            found = values[number]
            # Only the text tells -0.0 from 0.0, and finds a NaN equal to itself.
            if not (found == expected and found) and repr(found) != repr(expected):
                return None
        return values


def _binary(function: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[TracedFloat, Any], Any]:
    def method(self: TracedFloat, other: Any) -> Any:
        if type(other) is TracedFloat and other.tape is not self.tape:
            other = other.pinned()
        if isinstance(other, int | float | np.number):
            return self.tape.step(function, *((other, self) if reflected else (self, other)))
        if isinstance(other, np.ndarray | complex):
            return function(other, self.pinned()) if reflected else function(self.pinned(), other)
        return NotImplemented

    return method


def _unary(function: Callable[[Any], Any]) -> Callable[[TracedFloat], Any]:
    return lambda self: self.tape.step(function, self)


def _pinning(name: str) -> Callable[..., Any]:
    return lambda self, *arguments: getattr(self.pinned(), name)(*arguments)


class TracedFloat:
    """Stands for a float while tracing. It is no subclass of float, since C code would read one unnoticed."""

    def __init__(self, tape: ScalarTape, number: int, value: Any, ratio: tuple[Any, ...] = ()) -> None:
        self._ratio = ratio  # If it is a quotient, of what.
        self.tape = tape
        self.number = number
        self.value = value

    def pinned(self) -> Any:
        """Return the number, and tie the compiled trace to it."""
        self.tape.pinned_at = self.tape.pinned_at or user_location()
        return self.tape.require(self.number, self.value)

    # A quotient of sizes that is rounded, as in `math.ceil(height / stride)`, is a size again.

    def _is_of_ints(self) -> bool:
        return bool(self._ratio) and all(isinstance(x, int) and abs(hint(x)) < 1 << 26 for x in self._ratio)

    def __floor__(self) -> int:
        return self._ratio[0] // self._ratio[1] if self._is_of_ints() else math.floor(self.pinned())

    def __ceil__(self) -> int:
        return -(-self._ratio[0] // self._ratio[1]) if self._is_of_ints() else math.ceil(self.pinned())

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # Lets isinstance(x, float) hold.
        return type(self.value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.pinned(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pinned(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        is_ours = all(x.tape is self.tape for x in operands if type(x) is TracedFloat)
        if (
            method == "__call__"
            and is_ours
            and not options
            and all(isinstance(x, int | float | np.number) for x in operands)
        ):
            return self.tape.step(ufunc, *operands)
        return getattr(ufunc, method)(*(x.pinned() if type(x) is TracedFloat else x for x in operands), **options)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(TracedFloat, f"__{_name}__", _binary(getattr(operator, _name)))
    setattr(TracedFloat, f"__r{_name}__", _binary(getattr(operator, _name), reflected=True))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(TracedFloat, f"__{_name}__", _binary(getattr(operator, _name)))
for _name in ("neg", "pos", "abs"):
    setattr(TracedFloat, f"__{_name}__", _unary(getattr(operator, _name)))
for _kind in (bool, int):
    setattr(TracedFloat, f"__{_kind.__name__}__", _unary(_kind))
for _name in ("float", "hash", "repr", "str", "format", "round", "trunc", "divmod", "rdivmod"):
    setattr(TracedFloat, f"__{_name}__", _pinning(f"__{_name}__"))

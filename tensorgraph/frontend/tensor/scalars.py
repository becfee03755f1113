"""Python floats that are inputs of a compiled trace (internal).

Arithmetic on such a float stays in Python: a trace notes each step, and every call repeats the steps
on its own arguments. Where Python branches on the float or needs the number itself, the outcome
becomes a condition for using the compiled trace.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


class ScalarTape:
    """The steps that a traced function took on its float arguments. Values are numbered, the arguments first."""

    def __init__(self, arguments: Sequence[float]) -> None:
        self.arguments = list(arguments)
        self._steps: list[tuple[Callable[..., Any], tuple[Any, ...]]] = []
        self._conditions: dict[int, Any] = {}

    def step(self, function: Callable[..., Any], *operands: Any) -> Any:
        """Note a step, and return its result: a traced float, or anything else as a condition."""
        try:
            result = function(*(operand.value if type(operand) is TracedFloat else operand for operand in operands))
        except Exception:  # The function may catch it, and what it does then holds only for these numbers.
            for operand in operands:
                if type(operand) is TracedFloat:
                    operand.pinned()
            raise
        number = len(self.arguments) + len(self._steps)
        self._steps.append((function, operands))
        if isinstance(result, float | np.floating):
            return TracedFloat(self, number, result)
        return self.require(number, result)

    def require(self, number: int, value: Any) -> Any:
        """Make it a condition that a numbered value is this one."""
        self._conditions[number] = value
        return value

    def replay(self, arguments: Sequence[float]) -> list[Any] | None:
        """Return every numbered value for these arguments, or None if a condition fails."""
        values = list(arguments)
        try:
            for function, operands in self._steps:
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

    def __init__(self, tape: ScalarTape, number: int, value: Any) -> None:
        self.tape = tape
        self.number = number
        self.value = value

    def pinned(self) -> Any:
        """Return the number, and tie the compiled trace to it."""
        return self.tape.require(self.number, self.value)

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
for _name in ("float", "hash", "repr", "str", "format", "round", "floor", "ceil", "trunc", "divmod", "rdivmod"):
    setattr(TracedFloat, f"__{_name}__", _pinning(f"__{_name}__"))

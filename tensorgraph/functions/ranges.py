"""Checking the real-valued settings of optimizers and schedules."""

import math
from typing import Any

from ..errors import operator_error
from .pointwise import real


def within(value: Any, name: str, low: float, high: float, ends: str = "[]") -> float:
    """Return a number that must lie in an interval. `ends` holds its two brackets."""
    number = real(value, name)
    if not (low < number < high or (number == low and ends[0] == "[") or (number == high and ends[1] == "]")):
        raise operator_error(ValueError, f"{name} must lie in {ends[0]}{low}, {high}{ends[1]}, not at {value}")
    return number


def not_negative(value: Any, name: str) -> float:
    """Return a number that must be finite and at least 0."""
    return within(value, name, 0, math.inf, "[)")


def above_zero(value: Any, name: str) -> float:
    """Return a number that must be finite and above 0."""
    return within(value, name, 0, math.inf, "()")


def floating(value: Any, name: str) -> Any:
    """Return an argument for which MindSpore refuses an int."""
    if isinstance(value, int):
        raise operator_error(TypeError, f"{name} must be a float, not {value!r}")
    return value

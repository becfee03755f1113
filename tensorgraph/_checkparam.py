"""MindSpore's private names for argument checks, which programs borrow. `operators.arguments` does the checking."""

import enum
import math
from collections.abc import Callable, Sequence
from typing import Any

from .errors import operator_name
from .operators import arguments


class Rel(enum.Enum):
    """Which ends belong to a range."""

    INC_NEITHER = "()"
    INC_LEFT = "[)"
    INC_RIGHT = "(]"
    INC_BOTH = "[]"


def _checked(check: Callable[..., Any], value: Any, name: str | None, owner: str | None, *details: Any) -> Any:
    """Return the value as it came, if it passes. An error starts with `owner`, and not with the function called."""
    try:
        check(value, name or "the argument", *details)
    except (TypeError, ValueError) as error:
        reason = str(error).removeprefix(f"{operator_name()}: ")
        raise type(error)(f"{owner}: {reason}" if owner else reason) from None
    return value


def _in_range(kind: type, value: Any, low: float, high: float, rel: Rel, name: str | None, owner: str | None) -> Any:
    _checked(arguments.of_type, value, name, owner, kind)
    return _checked(arguments.within, value, name, owner, low, high, rel.value)


class Validator:
    """Checks that return the value, or raise TypeError or ValueError."""

    @staticmethod
    def check_value_type(arg_name: str | None, arg_value: Any, valid_types: Any, prim_name: str | None = None) -> Any:
        """Require one of some types. A bool does not count as an int."""
        kinds = valid_types if isinstance(valid_types, list | tuple) else [valid_types]
        return _checked(arguments.of_type, arg_value, arg_name, prim_name, *kinds)

    @staticmethod
    def check_bool(arg_value: Any, arg_name: str | None = None, prim_name: str | None = None) -> bool:
        """Require a bool."""
        return Validator.check_value_type(arg_name, arg_value, bool, prim_name)

    @staticmethod
    def check_string(
        arg_value: Any, valid_values: Sequence[str], arg_name: str | None = None, prim_name: str | None = None
    ) -> str:
        """Require one of some strings."""
        try:
            return _checked(arguments.one_of, arg_value, arg_name, prim_name, *valid_values)
        except TypeError as error:  # MindSpore raises ValueError also for what is no string.
            raise ValueError(*error.args) from None

    @staticmethod
    def check_int_range(
        arg_value: Any,
        lower_limit: float,
        upper_limit: float,
        rel: Rel,
        arg_name: str | None = None,
        prim_name: str | None = None,
    ) -> int:
        """Require an int in a range."""
        return _in_range(int, arg_value, lower_limit, upper_limit, rel, arg_name, prim_name)

    @staticmethod
    def check_float_range(
        arg_value: Any,
        lower_limit: float,
        upper_limit: float,
        rel: Rel,
        arg_name: str | None = None,
        prim_name: str | None = None,
    ) -> float:
        """Require a float in a range."""
        return _in_range(float, arg_value, lower_limit, upper_limit, rel, arg_name, prim_name)

    @staticmethod
    def check_positive_int(arg_value: Any, arg_name: str | None = None, prim_name: str | None = None) -> int:
        """Require an int above 0."""
        return _in_range(int, arg_value, 0, math.inf, Rel.INC_NEITHER, arg_name, prim_name)

    @staticmethod
    def check_non_negative_int(arg_value: Any, arg_name: str | None = None, prim_name: str | None = None) -> int:
        """Require an int of at least 0."""
        return _in_range(int, arg_value, 0, math.inf, Rel.INC_LEFT, arg_name, prim_name)

    @staticmethod
    def check_positive_float(arg_value: Any, arg_name: str | None = None, prim_name: str | None = None) -> float:
        """Require a finite float above 0."""
        return _in_range(float, arg_value, 0, math.inf, Rel.INC_NEITHER, arg_name, prim_name)

    @staticmethod
    def check_non_negative_float(arg_value: Any, arg_name: str | None = None, prim_name: str | None = None) -> float:
        """Require a finite float of at least 0."""
        return _in_range(float, arg_value, 0, math.inf, Rel.INC_LEFT, arg_name, prim_name)

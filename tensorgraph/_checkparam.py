"""Argument checks under MindSpore's private names, since programs borrow them. `train` and `nn` use them too."""

import enum
import math
from collections.abc import Sequence
from typing import Any


class Rel(enum.Enum):
    """Which ends belong to a range."""

    INC_NEITHER = "()"
    INC_LEFT = "[)"
    INC_RIGHT = "(]"
    INC_BOTH = "[]"


def _subject(arg_name: str | None, prim_name: str | None) -> str:
    return f"{f'{prim_name}: ' if prim_name else ''}{arg_name or 'the argument'}"


def _in_range(kind: type, value: Any, low: float, high: float, rel: Rel, name: str | None, owner: str | None) -> Any:
    Validator.check_value_type(name, value, kind, owner)
    opening, closing = rel.value[0], rel.value[1]
    if not (low < value < high or (value == low and opening == "[") or (value == high and closing == "]")):
        raise ValueError(f"{_subject(name, owner)} must lie in {opening}{low}, {high}{closing}, not at {value}")
    return value


class Validator:
    """Checks that return the value, or raise TypeError or ValueError."""

    @staticmethod
    def check_value_type(arg_name: str | None, arg_value: Any, valid_types: Any, prim_name: str | None = None) -> Any:
        """Require one of some types. A bool does not count as an int."""
        kinds = tuple(valid_types) if isinstance(valid_types, list | tuple) else (valid_types,)
        if not isinstance(arg_value, kinds) or (isinstance(arg_value, bool) and bool not in kinds):
            wanted = " or ".join(kind.__name__ for kind in kinds)
            raise TypeError(f"{_subject(arg_name, prim_name)} must be of type {wanted}, not {arg_value!r}")
        return arg_value

    @staticmethod
    def check_bool(arg_value: Any, arg_name: str | None = None, prim_name: str | None = None) -> bool:
        """Require a bool."""
        return Validator.check_value_type(arg_name, arg_value, bool, prim_name)

    @staticmethod
    def check_string(
        arg_value: Any, valid_values: Sequence[str], arg_name: str | None = None, prim_name: str | None = None
    ) -> str:
        """Require one of some strings."""
        if not isinstance(arg_value, str) or arg_value not in valid_values:
            raise ValueError(f"{_subject(arg_name, prim_name)} must be one of {valid_values}, not {arg_value!r}")
        return arg_value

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

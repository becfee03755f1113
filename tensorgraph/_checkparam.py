"""MindSpore's private names for argument checks, which programs borrow. `operators.arguments` does the checking."""

import enum
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .errors import operator_name
from .operators import arguments


class Rel(enum.Enum):
    """A comparison, or which ends belong to a range."""

    EQ = "=="
    NE = "!="
    LT = "<"
    LE = "<="
    GT = ">"
    GE = ">="
    IN = "in"
    NOT_IN = "not in"
    INC_NEITHER = "()"
    INC_LEFT = "[)"
    INC_RIGHT = "(]"
    INC_BOTH = "[]"


_COMPARISONS: dict[Rel, Callable[[Any, Any], Any]] = {
    Rel.EQ: operator.eq,
    Rel.NE: operator.ne,
    Rel.LT: operator.lt,
    Rel.LE: operator.le,
    Rel.GT: operator.gt,
    Rel.GE: operator.ge,
    Rel.IN: lambda value, others: value in others,
    Rel.NOT_IN: lambda value, others: value not in others,
}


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

    @staticmethod
    def check(
        arg_name: str | None,
        arg_value: Any,
        value_name: str,
        value: Any,
        rel: Rel = Rel.EQ,
        prim_name: str | None = None,
        excp_cls: type[Exception] = ValueError,
    ) -> Any:
        """Require a comparison with another value to hold."""
        if not _COMPARISONS[rel](arg_value, value):
            other = f"{value_name} ({value!r})" if value_name else repr(value)
            reason = f"{arg_name or 'the argument'} must be {rel.value} {other}, not {arg_value!r}"
            raise excp_cls(f"{prim_name}: {reason}" if prim_name else reason)
        return arg_value

    @staticmethod
    def check_number(arg_name: str, arg_value: Any, value: float, rel: Rel, prim_name: str | None) -> Any:
        """Require a comparison with a number to hold."""
        return Validator.check(arg_name, arg_value, "", value, rel, prim_name)

    @staticmethod
    def check_is_int(arg_value: Any, arg_name: str | None = None, prim_name: str | None = None) -> int:
        """Require an int."""
        return Validator.check_value_type(arg_name, arg_value, int, prim_name)

    @staticmethod
    def check_is_float(arg_value: Any, arg_name: str | None = None, prim_name: str | None = None) -> float:
        """Require a finite float."""
        return _in_range(float, arg_value, -math.inf, math.inf, Rel.INC_NEITHER, arg_name, prim_name)

    @staticmethod
    def check_int(
        arg_value: Any, value: Any, rel: Rel, arg_name: str | None = None, prim_name: str | None = None
    ) -> int:
        """Require an int for which a comparison holds."""
        number = Validator.check_is_int(arg_value, arg_name, prim_name)
        return Validator.check(arg_name, number, "", value, rel, prim_name)

    @staticmethod
    def check_float(
        arg_value: Any, value: Any, rel: Rel, arg_name: str | None = None, prim_name: str | None = None
    ) -> float:
        """Require a finite float for which a comparison holds."""
        number = Validator.check_is_float(arg_value, arg_name, prim_name)
        return Validator.check(arg_name, number, "", value, rel, prim_name)

    @staticmethod
    def check_equal_int(arg_value: Any, value: int, arg_name: str | None = None, prim_name: str | None = None) -> int:
        """Require one int."""
        return Validator.check_int(arg_value, value, Rel.EQ, arg_name, prim_name)

    @staticmethod
    def check_isinstance(arg_name: str, arg_value: Any, classes: Any) -> Any:
        """Require an instance of some classes. As in MindSpore, the error is a ValueError."""
        if not isinstance(arg_value, classes):
            raise ValueError(f"{arg_name} must be an instance of {classes}, not {type(arg_value).__name__}")
        return arg_value

    @staticmethod
    def check_type_name(arg_name: str, arg_type: Any, valid_types: Any, prim_name: str | None) -> Any:
        """Require one of some dtypes."""
        kinds = valid_types if isinstance(valid_types, list | tuple) else [valid_types]
        return Validator.check(arg_name, arg_type, "", kinds, Rel.IN, prim_name, TypeError)


def twice(x: Any) -> tuple[int, ...]:
    """Return two positive ints, given one or both."""
    return arguments.per_axis(x, "the argument", 2)


def triple(x: Any) -> tuple[int, ...]:
    """Return three positive ints, given one or all."""
    return arguments.per_axis(x, "the argument", 3)


# MindSpore 2 has the checks and the relations in the module itself.
globals().update({name: getattr(Validator, name) for name in vars(Validator) if name.startswith("check")})
globals().update(Rel.__members__)

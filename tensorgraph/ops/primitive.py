"""The base of the operator classes."""

from collections.abc import Callable
from typing import Any, ClassVar

from ..errors import operator_error


class Primitive:
    """An operator with its settings."""

    @property
    def name(self) -> str:
        """The operator's name."""
        return type(self).__name__

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={value!r}' for key, value in vars(self).items() if key[0] != '_')})"


class _Direct(Primitive):
    """An operator without settings, which is another name for a function."""

    _function: ClassVar[Callable[..., Any]]

    def __call__(self, *operands: Any) -> Any:
        function = type(self)._function
        most = function.__code__.co_argcount
        if not most - len(function.__defaults__ or ()) <= len(operands) <= most:
            raise operator_error(TypeError, f"takes {most} operand{'s' * (most > 1)}, not {len(operands)}")
        return function(*operands)

"""What an exported model assumes of its dynamic axes."""

import sys
from typing import Any

from ...errors import is_ours
from ...kernels.language import sizes
from ...kernels.language import terms as t
from ...kernels.language.symbols import Condition, Symbols
from ...kernels.language.terms import Terms


def _is_asked_by_user() -> bool:
    frame: Any = sys._getframe(2)
    while frame.f_code.co_filename == sizes.__file__:
        frame = frame.f_back
    return not is_ours(frame.f_code)


class ExportedSymbols(Symbols):
    """Sizes for a model that cannot be traced again, and so must also serve extents of 1.

    Where an operator asks whether two numbers differ, it looks for a shortcut or for an axis to broadcast. Its general
    way is right in either case, so that answer leaves no guard.
    """

    def __init__(self, locate: Any) -> None:
        super().__init__(locate)
        self.of_user: list[Condition] = []  # The guards under which the user's own code has taken its branches.

    def supplied(self, name: str, value: int, least: int | None = None) -> Terms:
        """Return a new variable, which is known to be positive."""
        terms = super().supplied(name, value)
        self._least[len(self.values) - 1] = 1
        return terms

    def is_zero(self, terms: Terms, value: int) -> bool:
        """Tell whether a polynomial is 0."""
        is_users, known = _is_asked_by_user(), len(self.guards)
        if is_users or not value:
            super().is_zero(terms, value)
        self.of_user += list(self.guards.values())[known:] if is_users else []
        return not value

    def is_at_least_zero(self, terms: Terms, value: int) -> bool:
        """Tell whether a polynomial is not negative."""
        known = len(self.guards)
        answer = super().is_at_least_zero(terms, value)
        self.of_user += list(self.guards.values())[known:] if _is_asked_by_user() else []
        return answer

    def fixed(self) -> list[int]:
        """Return the supplied variables that have been tied to their values."""
        return [number for number in self.pins if t.is_constant(self.replacements.get(number, {(number,): 1}))]

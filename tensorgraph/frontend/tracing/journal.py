"""Keeping an effect from running twice in one call."""

import threading
from collections.abc import Callable
from typing import Any


class Journal:
    """The results of the host calls that must not run twice, by their place in the program.

    One call of a function that branches on tensors may evaluate a node several times: in a compiled trace, ahead for
    Python while it is traced again, and in the new trace. All three use the same journal.
    """

    __slots__ = ("entries",)

    def __init__(self) -> None:
        self.entries: dict[int, Any] = {}

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a function, with this as the thread's journal. A Ctrl-C could skip the end of a `with` block."""
        outer = running.journal
        try:
            running.journal = self
            return function(*args)
        finally:
            running.journal = outer


class _Running(threading.local):
    journal: Journal | None = None


running = _Running()

"""Putting off Ctrl-C while stopping would leave something half done."""

import _signal  # type: ignore[import-not-found]  # `signal` wraps these in enum look-ups, which take microseconds.
import contextlib
import sys
import time
from types import FrameType
from typing import Any, Self

_PATIENCE_SECONDS = 1.0
_PACKAGE = __name__.partition(".")[0] + "."
_MANAGER = contextlib._GeneratorContextManager
_MANAGER_CODE = _MANAGER.__enter__.__code__, _MANAGER.__exit__.__code__


class Hold:
    """A block that Ctrl-C waits for, unless it is pressed again a second later.

    One that is not `is_on` protects only the context managers inside it, until `start` is called.
    """

    __slots__ = ("_is_on", "_pending_since", "_previous")

    def __init__(self, is_on: bool = True) -> None:
        self._is_on = is_on
        self._pending_since: float | None = None

    def start(self) -> None:
        """Protect the rest of the block."""
        self._is_on = True

    def __enter__(self) -> Self:
        self._previous = _signal.getsignal(_signal.SIGINT)
        try:
            if callable(self._previous):  # A handler that is not Python's raises nothing.
                _signal.signal(_signal.SIGINT, self)
        except ValueError:  # Only the main thread is ever interrupted.
            pass
        return self

    def __call__(self, number: int, frame: FrameType | None) -> None:
        """Handle the signal."""
        since = self._pending_since = self._pending_since or time.monotonic()
        if time.monotonic() - since > _PATIENCE_SECONDS or not (self._is_on or self._is_in_manager(frame)):
            self._pending_since = None
            self._previous(number, frame)

    def _is_in_manager(self, frame: FrameType | None) -> bool:
        """Tell whether this or another of the project's context managers is setting up or cleaning up."""
        while frame:
            if frame.f_code in (Hold.__enter__.__code__, Hold.__exit__.__code__) and frame.f_locals["self"] is self:
                return True
            generator = frame.f_code in _MANAGER_CODE and frame.f_locals["self"].gen.gi_frame
            if generator and generator.f_globals["__name__"].startswith(_PACKAGE):
                return True
            frame = frame.f_back
        return False

    def __exit__(self, *_: Any) -> None:
        if _signal.getsignal(_signal.SIGINT) is self:
            _signal.signal(_signal.SIGINT, self._previous)
        if self._pending_since:
            self._previous(_signal.SIGINT, sys._getframe())

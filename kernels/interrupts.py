"""Putting off Ctrl-C while stopping would leave something half done."""

import _signal  # type: ignore[import-not-found]  # `signal` wraps these in enum look-ups, which take microseconds.
import functools
import sys
import time
import weakref
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, Self, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_PATIENCE_SECONDS = 1.0
_uninterrupted: set[CodeType] = set()


def uninterrupted(function: Function) -> Function:
    """Mark a function that sets something up or cleans it up. Inside any `Hold`, Ctrl-C waits for it."""
    _uninterrupted.add(function.__code__)
    return function


def _is_uninterrupted(frame: FrameType | None) -> bool:
    while frame and frame.f_code not in _uninterrupted:
        frame = frame.f_back
    return frame is not None


class WeakTable(dict[int, weakref.ref[Any]]):
    """Objects by their ids, for as long as they live. Unlike a WeakSet, it has no callback in which Ctrl-C is lost."""

    def add(self, item: object, key: int | None = None) -> None:
        """Note an object, by its id unless another key is given."""
        key = id(item) if key is None else key
        self[key] = weakref.ref(item, functools.partial(self.pop, key))

    def objects(self) -> list[Any]:
        """Return those that are alive."""
        return [item for reference in list(self.values()) if (item := reference()) is not None]


class Hold:
    """A block that Ctrl-C waits for, unless it is pressed again a second later.

    One that is not `is_on` protects only the `uninterrupted` functions inside it, until `start` is called.
    """

    __slots__ = ("_is_on", "_pending_since", "_previous")

    def __init__(self, is_on: bool = True) -> None:
        self._is_on = is_on
        self._pending_since: float | None = None

    def start(self) -> None:
        """Protect the rest of the block."""
        self._is_on = True

    @uninterrupted
    def __enter__(self) -> Self:
        self._previous = _signal.getsignal(_signal.SIGINT)
        try:
            # A handler that is not Python's raises nothing, and a Hold that is on protects this block too.
            if callable(self._previous) and not (type(self._previous) is Hold and self._previous._is_on):
                _signal.signal(_signal.SIGINT, self)
        except ValueError:  # Only the main thread is ever interrupted.
            pass
        return self

    def __call__(self, number: int, frame: FrameType | None) -> None:
        """Handle the signal."""
        since = self._pending_since = self._pending_since or time.monotonic()
        if time.monotonic() - since > _PATIENCE_SECONDS or not (self._is_on or _is_uninterrupted(frame)):
            self._pending_since = None
            self._previous(number, frame)

    @uninterrupted
    def __exit__(self, *_: Any) -> None:
        if _signal.getsignal(_signal.SIGINT) is self:
            _signal.signal(_signal.SIGINT, self._previous)
        if self._pending_since:
            self._previous(_signal.SIGINT, sys._getframe(1))

"""All that a trace changes in the Python interpreter while it runs, and why.

- A lock: a traced Cell's attributes hold tensors without values, which no other trace may meet.
- A profile hook, and the reports of tracked objects: they show which Python state the function reads.
- No garbage collection: its finalizers and callbacks would be taken for the traced function's code.
- Another `print`: what the function prints must be printed on every call.
"""

import gc
import os
import sys
import threading
from typing import Any

from ...kernels.interrupts import uninterrupted
from .. import tracked
from ..tensor.recording import state
from .journal import Journal, running
from .printing import replace_print, restore_print
from .watcher import Watcher

tracing_lock = threading.RLock()
_running: list["Hooks"] = []  # Outermost first. They all belong to the thread that holds the lock.


def restore_profile(hook: Any) -> None:
    """Put back what `sys.getprofile` returned."""
    if hook is None or callable(hook):
        sys.setprofile(hook)
    else:  # cProfile's hook is in C.
        hook.enable()


class Hooks:
    """The block in which a function is traced. Enter it only while holding `tracing_lock`."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    @uninterrupted
    def __enter__(self) -> None:
        self._was_collecting = gc.isenabled()
        self._previous = tracked.tracking.listener, sys.getprofile()
        gc.disable()
        replace_print()
        if not _running:
            tracked.start_reporting()
        _running.append(self)
        tracked.tracking.listener = self._watcher
        sys.setprofile(self._watcher.on_event)

    @uninterrupted
    def __exit__(self, *error: object) -> None:
        tracked.tracking.listener, profile = self._previous
        restore_profile(profile)
        if self in _running:  # After a fork it is not.
            self.undo_for_process()

    def undo_for_process(self) -> None:
        """Undo the changes that all threads see."""
        _running.remove(self)
        if not _running:
            tracked.stop_reporting()
        restore_print()
        if self._was_collecting:
            gc.enable()


class OutsideTheTrace:
    """A block in which operators run at once and nothing is watched, to compute a value for a traced function."""

    def __init__(self, journal: Journal | None, is_rehearsing: bool) -> None:
        self._journal, self._is_rehearsing = journal, is_rehearsing

    @uninterrupted
    def __enter__(self) -> None:
        self._previous = state.recording, state.is_rehearsing, tracked.tracking.listener, running.journal
        self._profile = sys.getprofile()
        if state.recording:
            sys.setprofile(None)
        state.recording, state.is_rehearsing, tracked.tracking.listener = None, self._is_rehearsing, None
        running.journal = self._journal or running.journal

    @uninterrupted
    def __exit__(self, *error: object) -> None:
        state.recording, state.is_rehearsing, tracked.tracking.listener, running.journal = self._previous
        if state.recording:
            sys.setprofile(self._profile)


def _forget_traces() -> None:
    """In a forked child, undo what another thread's trace would have."""
    tracing_lock._at_fork_reinit()  # type: ignore[attr-defined]
    while _running:
        _running[-1].undo_for_process()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_traces)

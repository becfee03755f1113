"""Printing from traced code, which a compiled trace repeats on every call (internal)."""

import builtins
import io
import re
import sys
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...compiler.ir.calls import host
from ..tensor.dispatch import call
from ..tensor.recording import state
from ..tensor.tensor import wrap

STAND_IN = re.compile(r"<traced (\d+)>")


def text_of(array: np.ndarray, format_spec: str = "") -> str:
    """Return a tensor's elements as text."""
    if format_spec and array.size != 1:  # A batch, under vmap.
        return np.array2string(array, formatter={"all": lambda number: format(number, format_spec)})
    return format(array.item(), format_spec) if format_spec else str(array)


@dataclass(frozen=True)
class _Print:
    texts: tuple[str, ...]  # Those around the tensors.
    format_specs: tuple[str, ...]
    file: Any  # A name stands for that stream of `sys`, whatever it is at the time.
    flush: bool
    takes_batches = True

    def __repr__(self) -> str:
        return "print"

    def __call__(self, *arrays: np.ndarray) -> None:
        file = getattr(sys, self.file) if isinstance(self.file, str) else self.file
        if file is not None and not state.is_rehearsing:
            shown = [*map(text_of, arrays, self.format_specs), ""]
            file.write("".join(text + tensor for text, tensor in zip(self.texts, shown, strict=True)))
            if self.flush:
                file.flush()


_plain = builtins.print
_users = 0  # How many traces are running, on any thread.
_lock = threading.Lock()


def _print(*values: Any, sep: Any = " ", end: Any = "\n", file: Any = None, flush: bool = False) -> None:
    recording = state.recording
    if not (recording and recording.is_trace):
        return _plain(*values, sep=sep, end=end, file=file, flush=flush)
    _plain(*values, sep=sep, end=end, file=(buffer := io.StringIO()))
    parts = STAND_IN.split(buffer.getvalue())
    shown = [recording.shown[int(number)] for number in parts[1::2]]
    stream = "stdout" if file is None or file is sys.stdout else "stderr" if file is sys.stderr else file
    step = _Print(tuple(parts[::2]), tuple(format_spec for _, format_spec in shown), stream, flush)
    call(host, [wrap(node) for node, _ in shown], function=step, types=())


def replace_print() -> None:
    """Make `print` in traced code add a step to the graph. Anywhere else it stays the same as before."""
    global _plain, _users
    with _lock:
        if builtins.print is not _print:
            _plain, builtins.print = builtins.print, _print
        _users += 1


def restore_print() -> None:
    """Undo `replace_print`, unless another trace still needs it."""
    global _users
    with _lock:
        _users -= 1
        if not _users and builtins.print is _print:
            builtins.print = _plain

"""Telling the user why a function keeps being traced."""

import inspect
import warnings
from collections.abc import Callable, Hashable
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary

from ...errors import Location, user_location
from .. import tree
from ..tensor.parameter import is_plain_tensor
from ..tracing.bytecode import is_library_file
from ..tracing.guard import Guard
from ..tracing.pattern import key_of
from ..tracing.tracer import Arguments, Traced
from .history import by_name, inner_function

_MOST_TRACES = 32
# For each code, the arguments of the last function that had it, and how many in a row were traced for the same.
_namesakes: WeakKeyDictionary[CodeType, tuple[int, int]] = WeakKeyDictionary()


class Retraces:
    """Counts the traces of one function and its transforms, and warns once when they are many."""

    def __init__(self) -> None:
        self._count = 0
        self._last: dict[str, Hashable] = {}

    def mute(self) -> None:
        """Warn no more."""
        self._count = -1

    def note(self, function: Callable[..., Any], arguments: Arguments, failed: Guard | None, pinned: str) -> None:
        """Count a trace. `failed` is the guard of the latest plan for arguments of these types, if there is one.

        `pinned` tells why the last trace could not leave a number open.
        """
        if self._count < 0:
            return
        self._count += 1
        inner = inner_function(function)
        if self._count == 1 and inspect.isfunction(inner) and not is_library_file(inner.__code__.co_filename):
            last, count = _namesakes.get(inner.__code__, (0, 0))
            count = count + 1 if last == hash(arguments.key) or count >= _MOST_TRACES else 1
            _namesakes[inner.__code__] = hash(arguments.key), count
            if count == _MOST_TRACES:
                _warn(inner, count, "it is defined anew each time, and plans are kept on the function. Define it once")
        if self._count < _MOST_TRACES - 1:
            return
        named = by_name(function, arguments)
        before, self._last = self._last, {name: _key(value, bool(failed)) for name, value in named.items()}
        places = failed.changes() if failed else []
        if failed and pinned and not places and before == self._last:
            places = [(place.name, failed.mention_of(place)) for place in failed.places if place.is_open]
        causes = [f"{name!r}, read at {line}," if line else repr(name) for name, line in places]
        causes = causes or [_cause(name, named[name]) for name, key in self._last.items() if before.get(name) != key]
        # Without a cause, a later trace may tell.
        if self._count >= (_MOST_TRACES if causes else 2 * _MOST_TRACES):
            cause = " and ".join(causes[:3]) or "Python state that it sets"
            advice = pinned or "Keep changing values in tensors"
            _warn(inner, self._count, f"{cause} keeps changing. {advice}", next((at for _, at in places if at), None))
            self.mute()


def why_pinned(traced: Traced) -> str:
    """Return a sentence on where a trace has tied one of its open numbers to a value, if it has."""
    for number, location in traced.symbols.pins.items():
        return f"{traced.symbols.variables[number].name} is pinned to its value" + (
            f" at {location}" if location else ""
        )
    return f"A float is pinned to its value at {traced.scalars.pinned_at}" if traced.scalars.pinned_at else ""


def _warn(function: Callable[..., Any], count: int, reason: str, location: Location | None = None) -> None:
    message = (
        f"{getattr(function, '__name__', type(function).__name__)} has been traced {count} times, because {reason}."
    )
    warnings.warn_explicit(message, UserWarning, *(location or user_location() or Location("", 0)))


def _key(argument: Any, counts_floats: bool) -> Any:
    """A float's value is the cause of a trace only if there was a plan for the arguments' types."""
    leaves, structure = tree.flatten(argument)
    return structure, *(key_of(leaf) for leaf in leaves if counts_floats or not isinstance(leaf, float))


def _cause(name: str, argument: Any) -> str:
    name = name.removeprefix("args[").removesuffix("]") if "[" in name else repr(name)
    return f"the shape or dtype of argument {name}" if is_plain_tensor(argument) else f"argument {name}"

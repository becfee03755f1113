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
from ..tracing.guard import Guard, key_of
from ..tracing.tracer import Arguments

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

    def note(self, function: Callable[..., Any], arguments: Arguments, failed: Guard | None) -> None:
        """Count a trace. `failed` is the guard of the latest plan for arguments of these types, if there is one."""
        if self._count < 0:
            return
        self._count += 1
        inner = inspect.unwrap(getattr(function, "__self__", function) if _is_run(function) else function)
        if self._count == 1 and inspect.isfunction(inner) and not is_library_file(inner.__code__.co_filename):
            last, count = _namesakes.get(inner.__code__, (0, 0))
            count = count + 1 if last == hash(arguments.key) or count >= _MOST_TRACES else 1
            _namesakes[inner.__code__] = hash(arguments.key), count
            if count == _MOST_TRACES:
                _warn(inner, count, "it is defined anew each time, and plans are kept on the function. Define it once")
        if self._count < _MOST_TRACES - 1:
            return
        named = _by_name(getattr(inner, "construct", inner), *tree.unflatten(arguments.structure, arguments.leaves))
        before, self._last = self._last, {name: _key(value, bool(failed)) for name, value in named.items()}
        places = failed.changes() if failed else []
        causes = [f"{name!r}, read at {line}," if line else repr(name) for name, line in places]
        causes = causes or [_cause(name, named[name]) for name, key in self._last.items() if before.get(name) != key]
        # Without a cause, a later trace may tell.
        if self._count >= (_MOST_TRACES if causes else 2 * _MOST_TRACES):
            cause = " and ".join(causes[:3]) or "Python state that it sets"
            advice = "Keep changing values in tensors, and pad to a few shapes"
            _warn(inner, self._count, f"{cause} keeps changing. {advice}", next((at for _, at in places if at), None))
            self.mute()


def _warn(function: Callable[..., Any], count: int, reason: str, location: Location | None = None) -> None:
    message = (
        f"{getattr(function, '__name__', type(function).__name__)} has been traced {count} times, because {reason}."
    )
    warnings.warn_explicit(message, UserWarning, *(location or user_location() or Location("", 0)))


def _is_run(function: Callable[..., Any]) -> bool:
    """Tell whether this is a transform's method, which stands for the function that the transform wraps."""
    return hasattr(getattr(function, "__self__", None), "__wrapped__")


def _by_name(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        parameters = {}.values()
    names = [repr(x.name) for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    names += map(str, range(len(names), len(args)))
    return dict(zip(names, args, strict=False)) | {repr(name): value for name, value in kwargs.items()}


def _key(argument: Any, counts_floats: bool) -> Any:
    """A float's value is the cause of a trace only if there was a plan for the arguments' types."""
    leaves, structure = tree.flatten(argument)
    return structure, *(key_of(leaf) for leaf in leaves if counts_floats or not isinstance(leaf, float))


def _cause(name: str, argument: Any) -> str:
    return f"the shape or dtype of argument {name}" if is_plain_tensor(argument) else f"argument {name}"

"""Telling the user why a function keeps being traced."""

import inspect
import warnings
from collections.abc import Callable, Hashable
from typing import Any

from .. import tree
from ..errors import Location, user_location
from ..parameter import is_plain_tensor
from .reads import is_library_file
from .tracing import Arguments
from .watch import Guard, key_of

_MOST_TRACES = 32


class Retraces:
    """Counts the traces of one function and its transforms, and warns once when they are many."""

    def __init__(self) -> None:
        self._count = 0
        self._last: dict[str, Hashable] = {}

    def note(self, function: Callable[..., Any], arguments: Arguments, failed: Guard | None) -> None:
        """Count a trace. `failed` is the guard of the latest plan for arguments of these types, if there is one."""
        if self._count >= _MOST_TRACES:
            return
        self._count += 1
        if self._count < _MOST_TRACES - 1:
            return
        inner = inspect.unwrap(getattr(function, "__self__", function) if _is_run(function) else function)
        named = _by_name(getattr(inner, "construct", inner), *tree.unflatten(arguments.structure, arguments.leaves))
        before, self._last = self._last, {name: _key(value, bool(failed)) for name, value in named.items()}
        # An eager operator on large tensors is traced for each shape, which the user cannot help.
        if self._count < _MOST_TRACES or (inspect.isfunction(inner) and is_library_file(inner.__code__.co_filename)):
            return
        places = failed.changes() if failed else []
        causes = [f"{name!r}, read at {line}," if line else repr(name) for name, line in places]
        causes = causes or [_cause(name, named[name]) for name, key in self._last.items() if before.get(name) != key]
        if not causes:  # The next trace may tell.
            self._count -= 1
            return
        location = next((line for _, line in places if line), None) or user_location() or Location("", 0)
        message = (
            f"{getattr(inner, '__name__', type(inner).__name__)} has been traced {_MOST_TRACES} times, because "
            f"{' and '.join(causes[:3])} keeps changing. Keep changing values in tensors, and pad to a few shapes."
        )
        warnings.warn_explicit(message, UserWarning, *location)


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

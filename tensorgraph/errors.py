"""Where in the user's program something happened, and errors that name the operator called there (internal).

Both are read off the stack when they are needed, so a call that succeeds pays nothing for them.
"""

import os
import sys
import warnings
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeVar

PACKAGE = os.path.dirname(__file__) + os.sep

Error = TypeVar("Error", bound=Exception)
Function = TypeVar("Function", bound=Callable[..., Any])

_callers: set[CodeType] = set()
_wrappers: set[CodeType] = set()


def calls_for_user(function: Function) -> Function:
    """Mark a function that calls what the user has handed over. An error then names that, and not this function."""
    _callers.add(function.__code__)
    return function


def wrapper(function: Function) -> Function:
    """Mark a closure around one function, whose `__name__` errors then give in place of the closure's."""
    _wrappers.add(function.__code__)
    return function


class Location(NamedTuple):
    """A line of the user's source."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"


class Site(Location):
    """A line, and which operator was called there. Finding that takes time, so it is done only while it `is_wanted`."""

    is_wanted = False
    operator: str
    is_backward: bool


def site(location: Location, operator: str, is_backward: bool = False) -> Site:
    """Return the site of an operator, or of its gradient."""
    made = Site(*location)
    made.operator, made.is_backward = operator, is_backward
    return made


def is_ours(code: CodeType) -> bool:
    """Tell whether some code belongs to this package."""
    return code.co_filename.startswith(PACKAGE)


def user_location() -> Location | None:
    """Return the innermost line on the stack that lies outside this package."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    location = frame and Location(frame.f_code.co_filename, frame.f_lineno)
    if not (location and Site.is_wanted):
        return location
    operator = operator_frame()
    name = name_of_operator(operator)
    # One line may run many layers, so a layer's path in its network is part of its name.
    if path := getattr(_receiver(operator), "_prefix", ""):
        name += f" {path.rstrip('.')!r}"
    return site(location, name)


_warned: dict[Any, Any] = {}


def warn_once(message: str, location: Location | None) -> None:
    """Warn of a line of the user's. By Python's default filter, each text shows once for each line."""
    file, line = location or ("", 0)
    warnings.warn_explicit(message, UserWarning, file, line, registry=_warned.setdefault(file, {}))


def operator_frame() -> FrameType:
    """Return the frame of the operator that the user called, and not that of one of its parts."""
    frame = sys._getframe(1)
    while frame.f_back and is_ours(frame.f_back.f_code) and frame.f_back.f_code not in _callers:
        frame = frame.f_back
    return frame


def _receiver(frame: FrameType) -> Any:
    """Return a frame's first argument, which in a method is the object."""
    code = frame.f_code
    return frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None


def name_of_operator(frame: FrameType) -> str:
    """Return the name by which the user knows the operator that runs in a frame."""
    code = frame.f_code
    if code in _wrappers:
        (wrapped,) = filter(callable, map(frame.f_locals.get, code.co_freevars))
        return wrapped.__name__.strip("_")
    # The user writes an object's class, and not the method that Python or a Cell calls on it.
    if code.co_name in ("__call__", "__init__", "construct") and (receiver := _receiver(frame)) is not None:
        return type(receiver).__name__.strip("_")
    return code.co_name.strip("_")


def operator_name() -> str:
    """Return the name of the operator that the user called."""
    return name_of_operator(operator_frame())


def operator_error(kind: type[Error], message: str) -> Error:
    """Return an error that starts with the name of the operator that the user called."""
    return kind(f"{operator_name()}: {message}")

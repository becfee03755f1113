"""Where in the user's program something happened, and errors that name the operator called there (internal)."""

import os
import sys
from types import FrameType
from typing import NamedTuple, TypeVar

PACKAGE = os.path.dirname(__file__) + os.sep

# The code that runs between a user's call of an operator and a primitive.
_OPERATOR_PARTS = """
    functions methods numpy ops ir debug/_nans _tensor parameter dtype dispatch eager recording
    nn/layer nn/loss nn/optim nn/learning_rate_schedule nn/dynamic_lr
"""
_OPERATOR_CODE = tuple(PACKAGE + os.path.normpath(part) for part in _OPERATOR_PARTS.split())

Error = TypeVar("Error", bound=Exception)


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


def user_location() -> Location | None:
    """Return the innermost line on the stack that lies outside this package."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    location = frame and Location(frame.f_code.co_filename, frame.f_lineno)
    if not (location and Site.is_wanted):
        return location
    path = getattr(operator_frame().f_locals.get("self"), "_prefix", "")  # One line may run many layers.
    return site(location, operator_name() + f" {path.rstrip('.')!r}" * bool(path))


def operator_frame() -> FrameType:
    """Return the frame of the operator that the user called, and not that of one of its parts."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename == __file__:
        frame = frame.f_back
    while frame.f_back and frame.f_back.f_code.co_filename.startswith(_OPERATOR_CODE):
        frame = frame.f_back
    return frame


def name_of_operator(frame: FrameType) -> str:
    """Return the name by which the user knows the operator that runs in a frame."""
    name = frame.f_code.co_name
    if name in ("__call__", "__init__", "construct") and "self" in frame.f_locals:
        name = type(frame.f_locals["self"]).__name__
    return name.strip("_")


def operator_name() -> str:
    """Return the name of the operator that the user called."""
    return name_of_operator(operator_frame())


def operator_error(kind: type[Error], message: str) -> Error:
    """Return an error that starts with the name of the operator that the user called."""
    return kind(f"{operator_name()}: {message}")

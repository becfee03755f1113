"""Where in the user's program something happened, and errors that name the operator called there (internal)."""

import os
import sys
from types import FrameType
from typing import NamedTuple, TypeVar

PACKAGE = os.path.dirname(__file__) + os.sep

# The code that runs between a user's call of an operator and a primitive.
_OPERATOR_PARTS = """
    functions methods numpy ops ir _tensor parameter dtype dispatch eager recording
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


def user_location() -> Location | None:
    """Return the innermost line on the stack that lies outside this package."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno) if frame else None


def operator_name() -> str:
    """Return the name of the operator that the user called.

    It is read off the stack, so a composed operator reports itself rather than its parts.
    """
    frame = sys._getframe(1)
    frame = frame.f_back if frame.f_back and frame.f_code is operator_error.__code__ else frame
    while frame.f_back and frame.f_back.f_code.co_filename.startswith(_OPERATOR_CODE):
        frame = frame.f_back
    name = frame.f_code.co_name
    if name in ("__call__", "__init__", "construct") and "self" in frame.f_locals:
        name = type(frame.f_locals["self"]).__name__
    return name.strip("_")


def operator_error(kind: type[Error], message: str) -> Error:
    """Return an error that starts with the name of the operator that the user called."""
    return kind(f"{operator_name()}: {message}")

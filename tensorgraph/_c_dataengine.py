"""The bases of libraries' own transforms, which in MindSpore choose between Python and its native data engine."""

from typing import Any

from .compat.names import complete_modules as _complete_modules
from .dataset import Implementation


class TensorOperation:
    """A transform. A subclass defines `_execute_py`, and sets `implementation` to `Implementation.PY`."""

    implementation: Implementation | None = None
    device_target = "CPU"

    def __call__(self, *values: Any) -> Any:
        """Transform the values of one row."""
        if self.implementation != Implementation.PY:
            raise NotImplementedError(f"{type(self).__name__} is not supported: it runs in MindSpore's C++ data engine")
        return self._execute_py(*values)

    def _execute_py(self, *values: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _execute_py")


class TextTensorOperation(TensorOperation):
    """A transform of text."""


class PyTensorOperation(TensorOperation):
    """A transform that always runs in Python."""

    implementation = Implementation.PY


_complete_modules()

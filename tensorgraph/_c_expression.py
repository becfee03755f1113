"""The names that programs import from MindSpore's native extension."""

import enum
from collections.abc import Sequence
from typing import Any

from . import dtype, mint
from .common._executor import ParamInfo as ParamInfo
from .compat.names import complete_modules as _complete_modules
from .frontend.tensor.tensor import Tensor as Tensor

TensorPy = Tensor
typing = dtype  # It has the classes of the dtypes.


def pyboost_empty(arguments: Sequence[Any]) -> Tensor:
    """Return `mint.empty` of a list that holds a shape, a dtype and a device."""
    shape, kind, device = arguments
    return mint.empty(shape, dtype=kind, device=device)


def _framework_profiler_step_start() -> None:
    """Mark the start of a step for MindSpore's profiler, which never runs here."""


def _framework_profiler_step_end() -> None:
    """Mark the end of such a step."""


class security:  # noqa: N801
    """Options of MindSpore's hardened build."""

    @staticmethod
    def enable_security() -> bool:
        """Return False: no feature is switched off."""
        return False


class MSContext:
    """The native context, which libraries ask for the kind of their Ascend chip."""

    @classmethod
    def get_instance(cls) -> "MSContext":
        """Return the context."""
        return cls()

    def get_ascend_soc_version(self) -> str:
        """Return "", since there is no such chip."""
        return ""


class AmpLevel(enum.Enum):
    """The levels of mixed precision."""

    AmpO0 = 0
    AmpO1 = 1
    AmpO2 = 2
    AmpO3 = 3
    AmpAuto = 4


_complete_modules()

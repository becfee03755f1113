"""Looking inside the compiler, and finding where a program goes wrong."""

import importlib as _importlib
import typing as _typing

from ._nans import detect_nan
from .report import KernelReport, Report, explain
from .statistics import Stats, stats

if _typing.TYPE_CHECKING:
    from ._gradcheck import gradcheck
    from ._modes import Divergence, compare_modes
    from ._profile import Profile, Timing, profile

# Programs that do not use these do not pay for their import.
_ON_REQUEST = {"_gradcheck": "gradcheck", "_modes": "Divergence compare_modes", "_profile": "Profile Timing profile"}

__all__ = [
    "Divergence",
    "KernelReport",
    "Profile",
    "Report",
    "Stats",
    "Timing",
    "compare_modes",
    "detect_nan",
    "explain",
    "gradcheck",
    "profile",
    "stats",
]


def __getattr__(name: str) -> _typing.Any:
    for module, names in _ON_REQUEST.items():
        if name in names.split():
            return getattr(_importlib.import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

"""Looking inside the compiler, and finding where a program goes wrong."""

from ._gradcheck import gradcheck
from ._modes import Divergence, compare_modes
from ._nans import detect_nan
from ._profile import Profile, Timing, profile
from .report import KernelReport, Report, explain
from .statistics import Stats, stats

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

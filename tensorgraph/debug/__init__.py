"""Looking inside the compiler."""

from .report import KernelReport, Report, explain
from .statistics import Stats, stats

__all__ = ["KernelReport", "Report", "Stats", "explain", "stats"]

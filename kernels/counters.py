"""Process-wide counts of the compiler's work, which `tensorgraph.stats` reports."""

from dataclasses import dataclass


@dataclass(slots=True)
class Counters:
    """How often each costly event has happened."""

    traces: int = 0
    compiles: int = 0
    disk_hits: int = 0
    launches: int = 0


counters = Counters()

"""How much tracing, compiling and launching this process has done."""

import dataclasses

from ..kernels.counters import counters


class Stats(dict[str, int]):
    """Counters, which can be read as items or as attributes."""

    def __getattr__(self, name: str) -> int:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def stats() -> Stats:
    """Return the counts so far of `traces`, `compiles` (kernels made into machine code), `disk_hits` and `launches`."""
    return Stats(dataclasses.asdict(counters))

"""Settings of all datasets."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..operators.arguments import between, flag, positive
from ..operators.random.generator import global_seed, seedings

__all__ = [
    "get_debug_mode",
    "get_enable_shared_mem",
    "get_enable_watchdog",
    "get_num_parallel_workers",
    "get_numa_enable",
    "get_prefetch_size",
    "get_seed",
    "set_debug_mode",
    "set_enable_shared_mem",
    "set_enable_watchdog",
    "set_num_parallel_workers",
    "set_numa_enable",
    "set_prefetch_size",
    "set_seed",
]

_DEFAULT_SEED = 5489


@dataclass(eq=False)
class _Seeding:
    """One act of seeding. Datasets count their epochs from it."""

    seed: int | None
    global_seedings: int
    random: np.random.Generator = field(init=False)  # For transforms that are called outside a pipeline.

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.seed)


_latest = _Seeding(None, 0)
_tuning: dict[str, Any] = {
    "workers": None,
    "prefetch": 16,
    "shared": True,
    "numa": False,
    "watchdog": True,
    "debug": False,
}
# The random numbers of the row that this thread works on, and the file that it came from.
_row: ContextVar[tuple[np.random.Generator | None, str | None]] = ContextVar("row", default=(None, None))


def _seeding() -> _Seeding:
    global _latest
    if _latest.global_seedings != seedings():
        _latest = _Seeding(global_seed(), seedings())
    return _latest


def _random() -> np.random.Generator:
    """Return the generator that a built-in transform draws from, whoever has called it."""
    return _row.get()[0] or _seeding().random


def set_seed(seed: int) -> None:
    """Make shuffles and random transforms repeatable, and send every dataset back to its first epoch."""
    global _latest
    _latest = _Seeding(between(seed, "seed", 0, 2**32 - 1), seedings())


def get_seed() -> int:
    """Return the datasets' seed. Until one is set, this is the seed that only shards use."""
    seed = _seeding().seed
    return _DEFAULT_SEED if seed is None else seed


def set_num_parallel_workers(num: int) -> None:
    """Set the number of workers for the stages that are given none."""
    _tuning["workers"] = positive(num, "num")


def get_num_parallel_workers() -> int:
    """Return the number of workers that was set, or else the most that a stage takes unasked."""
    return _tuning["workers"] or 8


def set_prefetch_size(size: int) -> None:
    """Set how many batches are made ahead at most."""
    _tuning["prefetch"] = positive(size, "size")


def get_prefetch_size() -> int:
    """Return how many batches are made ahead at most."""
    return _tuning["prefetch"]


def set_enable_shared_mem(enable: bool) -> None:
    """Record whether workers share memory."""
    _tuning["shared"] = flag(enable, "enable")


def get_enable_shared_mem() -> bool:
    """Return the recorded choice of shared memory."""
    return bool(_tuning["shared"])


def set_numa_enable(numa_enable: bool) -> None:
    """Record whether workers are bound to NUMA nodes."""
    _tuning["numa"] = flag(numa_enable, "numa_enable")


def get_numa_enable() -> bool:
    """Tell whether workers are bound to NUMA nodes, as recorded."""
    return bool(_tuning["numa"])


def set_enable_watchdog(enable: bool) -> None:
    """Record whether a thread watches the workers."""
    _tuning["watchdog"] = flag(enable, "enable")


def get_enable_watchdog() -> bool:
    """Tell whether a thread watches the workers, as recorded."""
    return bool(_tuning["watchdog"])


def set_debug_mode(debug_mode_flag: bool, debug_hook_list: None = None) -> None:
    """Choose whether pipelines run in the calling thread, without workers."""
    if debug_hook_list:
        raise NotImplementedError("set_debug_mode does not support a debug_hook_list; use map to look at rows")
    _tuning["debug"] = flag(debug_mode_flag, "debug_mode_flag")


def get_debug_mode() -> bool:
    """Tell whether pipelines run in the calling thread."""
    return bool(_tuning["debug"])

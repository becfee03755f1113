"""Settings of all datasets. Only the seed has an effect, because pipelines run in the calling thread."""

from dataclasses import dataclass, field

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
_tuning = {"workers": 8, "prefetch": 16, "shared": True, "numa": False, "watchdog": True, "debug": False}


def _seeding() -> _Seeding:
    global _latest
    if _latest.global_seedings != seedings():
        _latest = _Seeding(global_seed(), seedings())
    return _latest


def set_seed(seed: int) -> None:
    """Make shuffles and random transforms repeatable, and send every dataset back to its first epoch."""
    global _latest
    _latest = _Seeding(between(seed, "seed", 0, 2**32 - 1), seedings())


def get_seed() -> int:
    """Return the datasets' seed. Until one is set, this is the seed that only shards use."""
    seed = _seeding().seed
    return _DEFAULT_SEED if seed is None else seed


def set_num_parallel_workers(num: int) -> None:
    """Record a number of workers."""
    _tuning["workers"] = positive(num, "num")


def get_num_parallel_workers() -> int:
    """Return the recorded number of workers."""
    return _tuning["workers"]


def set_prefetch_size(size: int) -> None:
    """Record a length for the workers' queues."""
    _tuning["prefetch"] = positive(size, "size")


def get_prefetch_size() -> int:
    """Return the recorded length of the workers' queues."""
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
    """Record whether pipelines are to run in the calling thread, as they always do here."""
    if debug_hook_list:
        raise NotImplementedError("set_debug_mode does not support a debug_hook_list; use map to look at rows")
    _tuning["debug"] = flag(debug_mode_flag, "debug_mode_flag")


def get_debug_mode() -> bool:
    """Return the recorded choice of the debug mode."""
    return bool(_tuning["debug"])

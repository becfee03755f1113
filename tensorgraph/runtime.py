"""Control of the device."""

import gc as _gc
from typing import Any as _Any

from .context import set_context as _set_context
from .frontend.settings import settings as _settings


def synchronize() -> None:
    """Wait until the current device has done all its work. Reading a tensor waits by itself."""
    _settings.backend.synchronize()


def empty_cache() -> None:
    """Collect dead tensors. Their memory stays in a pool, which gives it back when an allocation would fail."""
    _gc.collect()


def launch_blocking() -> None:
    """Set the context's `pynative_synchronize`. An error is raised by the call that causes it in any case."""
    _set_context(pynative_synchronize=True)


def set_memory(
    init_size: str = "2GB", increase_size: str = "2GB", max_size: str = "1024GB", optimize_level: str = "O0"
) -> None:
    """Set the context's options for MindSpore's memory pool, which have no effect here."""
    _set_context(mempool_block_size=increase_size, max_device_memory=max_size, memory_optimize_level=optimize_level)


def set_cpu_affinity(enable_affinity: bool, affinity_cpu_list: _Any = None, module_to_cpu_dict: _Any = None) -> None:
    """Accept MindSpore's binding of its launching threads to cores. There are no such threads here."""
    if not isinstance(enable_affinity, bool):
        raise TypeError(f"set_cpu_affinity: enable_affinity must be a bool, not {enable_affinity!r}")

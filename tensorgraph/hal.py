"""Questions about the devices."""

import functools

from .compat.names import complete_modules as _complete_modules
from .context import _backend_for, get_context, set_context
from .operators.arguments import one_of
from .runtime import empty_cache, synchronize

__all__ = ["device_count", "empty_cache", "get_device_capability", "is_available", "synchronize"]


def _target(device_target: str | None) -> str:
    chosen = get_context("device_target") if device_target is None else device_target
    return one_of(chosen, "device_target", "CPU", "GPU", "Ascend")


def device_count(device_target: str | None = None) -> int:
    """Return the number of usable devices of a kind, by default the context's. All cores count as one CPU."""
    if (target := _target(device_target)) != "GPU":
        return int(target == "CPU")
    try:
        backend = _backend_for("GPU", 0)
    except RuntimeError:
        return 0
    return backend.device.driver.get("cuDeviceGetCount")  # type: ignore[attr-defined]


def is_available(device_target: str) -> bool:
    """Tell whether "CPU", "GPU" or "Ascend" can be used."""
    return device_count(device_target) > 0


def get_device_capability(device_id: int, device_target: str | None = None) -> tuple[int, int] | None:
    """Return a GPU's compute capability, or None for another kind of device."""
    if _target(device_target) != "GPU":
        return None
    return _backend_for("GPU", device_id).device.capability  # type: ignore[attr-defined]


# MindSpore's `device_context` has these, in a module for each kind.
_cpu_count, _gpu_count, _ascend_count = (functools.partial(device_count, kind) for kind in ("CPU", "GPU", "Ascend"))
_has_cpu, _has_gpu, _has_ascend = (functools.partial(is_available, kind) for kind in ("CPU", "GPU", "Ascend"))


def _matmul_allow_tf32(value: bool) -> None:
    set_context(gpu_config={"matmul_allow_tf32": value})


def _conv_allow_tf32(value: bool) -> None:
    set_context(gpu_config={"conv_allow_tf32": value})


_complete_modules()

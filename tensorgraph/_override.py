"""The device that `tensorgraph run --device` imposes on a program and its children (internal)."""

import functools
import os
from collections.abc import Callable
from typing import Any

from . import context

VARIABLE = "_TENSORGRAPH_RUN_DEVICE"
_TARGETS = ("Ascend", "CPU", "Davinci", "GPU")  # MindSpore's. Any other stays an error.


def apply_override() -> None:
    """If the environment names a device, choose it, and make `context.set_context` keep to it."""
    if not (device := os.environ.get(VARIABLE)):
        return
    choose: Callable[..., None] = context.set_context

    @functools.wraps(choose)
    def set_context(**options: Any) -> None:
        if options.get("device_target") in _TARGETS:
            options["device_target"] = device
        choose(**options)

    choose(device_target=device)
    context.set_context = set_context

"""Gradient accumulation, which MindSpore keeps among its ways to speed up training."""

from ..compat.names import complete_modules as _complete_modules
from . import grad_accumulation as grad_accumulation
from .grad_accumulation import GradientAccumulation

__all__ = ["GradientAccumulation"]

_complete_modules()

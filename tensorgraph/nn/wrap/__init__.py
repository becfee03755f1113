"""Cells that wrap a network for training."""

from .cell_wrapper import *  # noqa: F403
from .grad_reducer import *  # noqa: F403
from .loss_scale import *  # noqa: F403

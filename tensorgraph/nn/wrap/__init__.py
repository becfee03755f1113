"""Cells that wrap a network for training."""

from .cell_wrapper import *
from .loss_scale import *

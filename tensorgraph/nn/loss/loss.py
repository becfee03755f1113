"""All losses, under the path that MindSpore gives them."""

# ruff: noqa: F403
from .base import LossBase as LossBase
from .classification import *
from .margin import *
from .regression import *

_Loss = LossBase  # Its name before MindSpore 1.3.

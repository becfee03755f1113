"""All losses, under the path that MindSpore gives them."""

# ruff: noqa: F403
from .base import *
from .classification import *
from .margin import *
from .regression import *

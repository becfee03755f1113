"""Transforms for columns of any kind."""

from . import c_transforms as c_transforms
from .transforms import *  # noqa: F403

"""Transforms for columns of any kind."""

from . import c_transforms as c_transforms
from .choices import *  # noqa: F403
from .transforms import *  # noqa: F403

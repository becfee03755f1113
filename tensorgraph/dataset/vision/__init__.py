"""Transforms for images, which are arrays of height x width, or height x width x channels."""

from . import c_transforms as c_transforms
from .transforms import *  # noqa: F403

"""MindSpore 1.7's path to the transforms."""

from .transforms import *  # noqa: F403

"""MindSpore 1.7's path to the transforms."""

from .choices import *  # noqa: F403
from .transforms import *  # noqa: F403

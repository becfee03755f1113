"""The element types, at MindSpore's path."""

from ..dtype import *  # noqa: F403

"""Transforms for images, which are arrays of height x width, or height x width x channels."""

from . import c_transforms as c_transforms
from .colors import *  # noqa: F403
from .decoding import *  # noqa: F403
from .geometry import *  # noqa: F403
from .mixing import *  # noqa: F403
from .policies import *  # noqa: F403
from .transforms import *  # noqa: F403

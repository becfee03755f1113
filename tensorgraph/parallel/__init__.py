"""What libraries import from MindSpore's package for model parallelism, though they run without it."""

from ..compat.names import complete_modules as _complete_modules
from . import _utils as _utils

_complete_modules()

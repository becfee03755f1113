"""Joining the processes of an MPI job, for collective operators and data-parallel training."""

from ..compat.names import complete_modules as _complete_modules
from . import management as management
from .management import *  # noqa: F403
from .management import __all__ as __all__

_complete_modules()

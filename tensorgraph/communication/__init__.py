"""Joining the processes of an MPI job, for collective operators and data-parallel training."""

from . import management as management
from .management import *  # noqa: F403
from .management import __all__ as __all__

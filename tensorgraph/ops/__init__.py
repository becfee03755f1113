"""Operators: every function of `functional`, every class of `operations`, and `GradOperation`."""

from . import composite as composite
from . import functional as functional
from . import operations as operations
from .composite import *  # noqa: F403
from .functional import *  # noqa: F403
from .operations import *  # noqa: F403

"""Operators: every function of `functional` and `composite`, and every class of `operations`."""

import builtins as _builtins

from . import composite as composite
from . import functional as functional
from . import operations as operations
from . import primitive as primitive
from .composite import GradOperation, HyperMap, Map, MultitypeFuncGraph, hyper_add
from .functional import *
from .operations import *
from .primitive import *

# `from tensorgraph.ops import *` leaves Python's own print, range, sum and the like alone.
__all__ = [name for name in dir() if not name.startswith("_") and not hasattr(_builtins, name)]

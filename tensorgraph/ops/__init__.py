"""Operators: every function of `functional`, every class of `operations`, and `GradOperation`."""

from . import composite as composite
from . import functional as functional
from . import operations as operations
from .composite import *
from .functional import *
from .operations import *

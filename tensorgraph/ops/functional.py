"""Operators as functions."""

from .function._from_table import *
from .function.other_func import *

"""Operators as functions."""

from .function.array_func import *
from .function.math_func import *
from .function.nn_func import *
from .function.other_func import *
from .function.random_func import *

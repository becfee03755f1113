"""The paths under which MindSpore programs import the core classes."""

from .._tensor import Tensor
from ..parameter import Parameter, ParameterTuple
from . import api, dtype, parameter, tensor
from .api import jit, ms_function

__all__ = ["Parameter", "ParameterTuple", "Tensor", "api", "dtype", "jit", "ms_function", "parameter", "tensor"]

"""The paths under which MindSpore programs import the core classes."""

from ..parameter import Parameter, ParameterTuple
from ..tensor import Tensor
from . import api, dtype, parameter, tensor
from .api import jit, ms_function

__all__ = ["Parameter", "ParameterTuple", "Tensor", "api", "dtype", "jit", "ms_function", "parameter", "tensor"]

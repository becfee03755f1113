"""The paths under which MindSpore programs import the core classes."""

from .._tensor import Tensor
from ..parameter import Parameter, ParameterTuple
from . import api, dtype, initializer, parameter, seed, tensor
from .api import jit, ms_function
from .seed import get_seed, set_seed

# fmt: off
__all__ = [
    "Parameter", "ParameterTuple", "Tensor", "api", "dtype", "get_seed", "initializer", "jit", "ms_function",
    "parameter", "seed", "set_seed", "tensor",
]
# fmt: on

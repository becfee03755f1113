"""The paths under which MindSpore programs import the core classes."""

from ..frontend.tensor.parameter import Parameter, ParameterTuple
from ..frontend.tensor.tensor import Tensor
from . import api, dtype, initializer, parameter, seed, tensor
from .api import JitConfig, jit, jit_class, lazy_inline, ms_function, mutable
from .seed import get_seed, set_seed

# fmt: off
__all__ = [
    "JitConfig", "Parameter", "ParameterTuple", "Tensor", "api", "dtype", "get_seed", "initializer", "jit",
    "jit_class", "lazy_inline", "ms_function", "mutable", "parameter", "seed", "set_seed", "tensor",
]
# fmt: on

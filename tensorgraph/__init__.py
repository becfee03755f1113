"""A deep-learning compiler with MindSpore's API: Cells and their gradients run as fused, parallel kernels."""

import typing as _typing

from . import methods as _methods  # noqa: F401  # It comes first, since the others make Tensors.

# isort: split
from . import _override
from . import amp as amp
from . import common as common
from . import context as context
from . import debug as debug
from . import dtype as dtype
from . import nn as nn
from . import ops as ops
from . import runtime as runtime
from . import train as train
from .common.api import JitConfig as JitConfig
from .common.api import _no_grad as _no_grad
from .common.api import jit as jit
from .common.api import jit_class as jit_class
from .common.api import lazy_inline as lazy_inline
from .common.api import ms_class as ms_class
from .common.api import ms_function as ms_function
from .common.api import mutable as mutable
from .common.api import set_recursion_limit as set_recursion_limit
from .common.generator import Generator as Generator
from .common.generator import default_generator as default_generator
from .common.generator import get_rng_state as get_rng_state
from .common.generator import initial_seed as initial_seed
from .common.generator import manual_seed as manual_seed
from .common.generator import seed as seed
from .common.generator import set_rng_state as set_rng_state
from .common.seed import get_seed as get_seed
from .common.seed import set_seed as set_seed
from .compat import hints as _hints
from .compat import names as _names
from .context import *  # noqa: F403
from .debug import explain as explain
from .debug import stats as stats
from .dtype import *  # noqa: F403
from .frontend.functional.backward import recompute as recompute
from .frontend.functional.grad import get_grad as get_grad
from .frontend.functional.grad import grad as grad
from .frontend.functional.grad import value_and_grad as value_and_grad
from .frontend.functional.jacobians import jacfwd as jacfwd
from .frontend.functional.jacobians import jacrev as jacrev
from .frontend.functional.jacobians import jvp as jvp
from .frontend.functional.jacobians import vjp as vjp
from .frontend.functional.vmap import vmap as vmap
from .frontend.tensor.parameter import Parameter as Parameter
from .frontend.tensor.parameter import ParameterTuple as ParameterTuple
from .frontend.tensor.tensor import Tensor as Tensor
from .methods.construction import tensor as tensor
from .methods.dlpack import from_dlpack as from_dlpack
from .nn.compression import quantize as quantize
from .train import data_sink as data_sink
from .train.amp import build_train_network as build_train_network
from .train.callback import *  # noqa: F403
from .train.loss_scale_manager import *  # noqa: F403
from .train.metrics import *  # noqa: F403
from .train.model import Model as Model
from .train.serialization import *  # noqa: F403
from .train.summary import SummaryRecord as SummaryRecord

from_numpy = Tensor.from_numpy
is_tensor = ops.is_tensor
constexpr = ops.constexpr

__version__ = "0.1.0"

_override.apply_override()
set_context = context.set_context
_hints.explain_uncaught_habits()
_names.complete_modules()  # This also gives the modules below, which are imported on first use.

if _typing.TYPE_CHECKING:
    from . import communication as communication
    from . import dataset as dataset
    from . import mint as mint
    from . import numpy as numpy
    from . import scipy as scipy

"""What the layers of `mint.nn` share."""

import inspect
import math
from typing import Any

from ....common.initializer import Uniform, initializer
from ....dtype import float32
from ....frontend.tensor.parameter import Parameter
from ....frontend.tensor.tensor import Tensor
from ....nn import Cell


class Layer(Cell):
    """A Cell that keeps its constructor's arguments under their own names."""

    def extend_repr(self) -> str:
        """Return the settings."""
        names = inspect.signature(type(self).__init__).parameters
        settings = {name: vars(self)[name] for name in names if name in vars(self)}
        shown = {name: value for name, value in settings.items() if not isinstance(value, Tensor | Cell)}
        return ", ".join(f"{name}={value!r}" for name, value in shown.items())


def new_parameter(init: Any, shape: tuple[int, ...], dtype: Any, requires_grad: bool = True) -> Parameter:
    """Return a Parameter that `initializer` has filled, in float32 unless a dtype is given."""
    return Parameter(initializer(init, shape, float32 if dtype is None else dtype), requires_grad=requires_grad)


def uniform_for(weight_shape: tuple[int, ...]) -> Uniform:
    """Return the default for a weight and its bias: uniform in ±1 / sqrt(the number of inputs to one output)."""
    return Uniform(1 / math.sqrt(math.prod(weight_shape[1:])))

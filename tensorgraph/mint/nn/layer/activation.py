"""Activations."""

from typing import Any

from ....frontend.tensor.tensor import Tensor
from ....operators.arguments import positive, real
from .. import functional
from ._layer import Layer, new_parameter

# fmt: off
__all__ = [
    "ELU", "GELU", "GLU", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh", "LogSigmoid", "LogSoftmax", "Mish",
    "PReLU", "ReLU", "ReLU6", "SELU", "SiLU", "Sigmoid", "Softmax", "Softshrink", "Tanh", "Threshold",
]
# fmt: on


class ReLU(Layer):
    """max(x, 0)."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.relu(input, self.inplace)


class ReLU6(Layer):
    """Limits to [0, 6]."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.relu6(input, self.inplace)


class Hardtanh(Layer):
    """Limits to [min_val, max_val]."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__()
        self.min_val = min_val
        self.max_val = max_val
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.hardtanh(input, self.min_val, self.max_val, self.inplace)


class ELU(Layer):
    """x where it is positive, and alpha * (e**x - 1) elsewhere."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__()
        self.alpha = alpha
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.elu(input, self.alpha, self.inplace)


class Threshold(Layer):
    """Replaces the elements that are at most `threshold` by a value."""

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__()
        self.threshold = threshold
        self.value = value
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.threshold(input, self.threshold, self.value, self.inplace)


class SELU(Layer):
    """The self-normalizing multiple of ELU."""

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.selu(input)


class GELU(Layer):
    """x times the normal distribution function at x, or its "tanh" approximation."""

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = approximate

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.gelu(input, self.approximate)


class SiLU(Layer):
    """x * sigmoid(x)."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.silu(input, self.inplace)


class Mish(Layer):
    """x * tanh(softplus(x))."""

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.mish(input)


class Sigmoid(Layer):
    """1 / (1 + e**-x)."""

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.sigmoid(input)


class LogSigmoid(Layer):
    """log(sigmoid(x))."""

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.logsigmoid(input)


class Tanh(Layer):
    """The hyperbolic tangent."""

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.tanh(input)


class Hardsigmoid(Layer):
    """(x + 3) / 6, limited to [0, 1]."""

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.hardsigmoid(input)


class Hardswish(Layer):
    """x * hardsigmoid(x)."""

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.hardswish(input)


class Hardshrink(Layer):
    """Zeroes the elements in [-lambd, lambd]."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = lambd

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.hardshrink(input, self.lambd)


class Softshrink(Layer):
    """Moves each element towards 0 by lambd, and no further than 0."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = lambd

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.softshrink(input, self.lambd)


class GLU(Layer):
    """The first half along an axis, times the sigmoid of the second."""

    def __init__(self, dim: int = -1) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.glu(input, self.dim)


class Softmax(Layer):
    """e**x, scaled to add up to 1 along an axis, by default the last."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.softmax(input, self.dim)


class LogSoftmax(Layer):
    """The logarithm of the softmax, by default along the axis that `log_softmax` picks."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.log_softmax(input, self.dim)


class PReLU(Layer):
    """Scales the elements that are not positive by a learned slope, or by one for each channel."""

    def __init__(self, num_parameters: int = 1, init: float = 0.25, dtype: Any = None) -> None:
        super().__init__()
        self.num_parameters = positive(num_parameters, "num_parameters")
        self.weight = new_parameter(real(init, "init"), (num_parameters,), dtype)

    def construct(self, input: Tensor) -> Tensor:
        """Apply the activation."""
        return functional.prelu(input, self.weight)

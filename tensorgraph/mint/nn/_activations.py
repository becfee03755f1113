"""The activations whose arguments or gradients differ from those of `ops`."""

from __future__ import annotations

from typing import Any

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_float, as_tensor, convert, working
from ...frontend.tensor.tensor import Tensor
from ...methods.in_place import replaced
from ...operators.arguments import Axes, flag
from ...operators.assignment import stop_gradient
from ...operators.composition import operator, strong_zeros
from ...operators.linalg import norms
from ...operators.math import arithmetic, logic
from ...operators.nn import activations, dropouts, normalization
from ...operators.shape import creation


def _finished(input: Operand, result: Tensor, inplace: bool) -> Tensor:
    """Return a result, or on request the input with that as its value."""
    if not flag(inplace, "inplace"):
        return result
    if not isinstance(input, Tensor):
        raise operator_error(TypeError, f"can work in place only on a Tensor, not on {type(input).__name__}")
    return replaced(input, result)


def relu(input: Operand, inplace: bool = False) -> Tensor:
    """Return max(input, 0), whose gradient at 0 is 0."""
    return _finished(input, activations.relu(input), inplace)


def relu_(input: Tensor) -> Tensor:
    """Apply `relu` in place."""
    return relu(input, True)


@operator
def _clipped(input: Operand, low: float, high: float) -> Tensor:
    x = as_tensor(input)
    limited = activations.hardtanh(stop_gradient(x), low, high)
    return logic.select((x <= low) | (x >= high), limited, x)


def hardtanh(input: Operand, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """Limit the input to [min_val, max_val]. At either limit the gradient is 0."""
    return _finished(input, _clipped(input, min_val, max_val), inplace)


def hardtanh_(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """Apply `hardtanh` in place."""
    return hardtanh(input, min_val, max_val, True)


def relu6(input: Operand, inplace: bool = False) -> Tensor:
    """Limit the input to [0, 6]. At either limit the gradient is 0."""
    return hardtanh(input, 0, 6, inplace)


def elu(input: Operand, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Return x where it is positive, and alpha * (e**x - 1) elsewhere."""
    return _finished(input, activations.elu(input, alpha), inplace)


def elu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """Apply `elu` in place."""
    return elu(input, alpha, True)


def threshold(input: Operand, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Replace the elements that are at most `threshold` by a value."""
    return _finished(input, activations.threshold(input, threshold, value), inplace)


def threshold_(input: Tensor, threshold: float, value: float) -> Tensor:
    """Apply `threshold` in place."""
    return _finished(input, activations.threshold(input, threshold, value), True)


@operator
def leaky_relu(input: Operand, negative_slope: float = 0.01) -> Tensor:
    """Scale the elements that are not positive by `negative_slope`, which is also the gradient at 0."""
    x = as_float(input)
    return logic.select(x > 0, x, x * negative_slope)


def selu(input: Operand) -> Tensor:
    """Return the self-normalizing multiple of ELU."""
    return activations.selu(input)


def silu(input: Operand, inplace: bool = False) -> Tensor:
    """Return input * sigmoid(input)."""
    return _finished(input, activations.silu(input), inplace)


def mish(input: Operand) -> Tensor:
    """Return input * tanh(softplus(input))."""
    return activations.mish(input)


def logsigmoid(input: Operand) -> Tensor:
    """Return log(sigmoid(input)), without underflow."""
    return activations.logsigmoid(input)


def glu(input: Operand, dim: int = -1) -> Tensor:
    """Return the first half along an axis, times the sigmoid of the second."""
    return activations.glu(input, dim)


def softmax(input: Operand, dim: int | None = None, dtype: Any = None) -> Tensor:
    """Return exp(input), scaled to add up to 1 along an axis, by default the last."""
    return normalization.softmax(input if dtype is None else creation.cast(input, dtype), -1 if dim is None else dim)


def log_softmax(input: Operand, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    """Return the logarithm of the softmax. The default axis is 0 for an input of 0, 1 or 3 axes, and else 1."""
    x = as_tensor(input) if dtype is None else creation.cast(input, dtype)
    if dim is None:
        dim = 0 if x.ndim in (0, 1, 3) else 1
    return normalization.log_softmax(x, dim)


@operator
@strong_zeros
def normalize(input: Operand, p: float = 2.0, dim: Axes = 1, eps: float = 1e-12) -> Tensor:
    """Divide by the p-norm along an axis, or by `eps` if that is larger."""
    x, dtype = working(input)
    return convert(x / arithmetic.clamp(norms.vector_norm(x, p, dim, True), eps), dtype)


def dropout(input: Operand, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability p, and scale the others by 1 / (1 - p)."""
    return _finished(input, dropouts.dropout(input, p, training), inplace)

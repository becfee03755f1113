"""Dropout, and the activations that draw random numbers."""

from __future__ import annotations

from ...compiler.ir.node import Shape
from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor, convert, widened, working
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_floating
from ..arguments import flag, one_axis
from ..assignment import stop_gradient
from ..composition import operator, strong_zeros
from ..math.elementary import log
from ..math.logic import select
from ..math.reductions import argmax
from ..random.generator import Stream, shared_stream
from ..shape.creation import arange
from ..shape.movement import reshape
from .normalization import softmax


def probability(value: float, name: str) -> float:
    """Return an argument that must be a number in [0, 1]."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise operator_error(TypeError, f"{name} must be a float, not {value!r}")
    if not 0 <= value <= 1:
        raise operator_error(ValueError, f"{name} must lie in [0, 1], not at {value}")
    return value


def rescale_kept(x: Tensor, is_kept: Tensor, keep_prob: float) -> Tensor:
    """Return zeros, but the kept elements scaled so that the mean stays."""
    wide, _ = working(x)
    return convert(select(is_kept, wide * (1 / keep_prob if keep_prob > 0 else 0.0), 0), dtype_of(x))


def drop(stream: Stream, x: Tensor, keep_prob: float, mask_shape: Shape) -> tuple[Tensor, Tensor]:
    """Return what dropout leaves, and the mask of that, which broadcasts to x."""
    is_kept = stream.uniform(mask_shape) < keep_prob
    return rescale_kept(x, is_kept, keep_prob), is_kept


def channel_shape(x: Tensor, spatial_rank: int) -> Shape:
    """Return the shape of a mask that keeps or drops whole channels. The batch axis may be missing."""
    if x.ndim - spatial_rank not in (1, 2):
        raise operator_error(ValueError, f"needs {spatial_rank + 1} or {spatial_rank + 2} axes, not shape {x.shape}")
    return x.shape[:-spatial_rank] + (1,) * spatial_rank


@operator
def _dropout(x: Tensor, p: float, training: bool, seed: int | None, mask_shape: Shape) -> Tensor:
    is_active = probability(p, "p") > 0
    return drop(shared_stream(seed), x, 1 - p, mask_shape)[0] if flag(training, "training") and is_active else x


def dropout(input: Operand, p: float = 0.5, training: bool = True, seed: int | None = None) -> Tensor:
    """Zero each element with probability p, and scale the others by 1 / (1 - p)."""
    x = as_tensor(input)
    if not is_floating(dtype_of(x)):
        raise operator_error(TypeError, f"needs a floating dtype, not {dtype_of(x)}")
    return _dropout(x, p, training, seed, x.shape)


def dropout1d(input: Operand, p: float = 0.5, training: bool = True) -> Tensor:
    """Apply dropout to whole channels of shape (N, C, L)."""
    x = as_tensor(input)
    return _dropout(x, p, training, None, channel_shape(x, 1))


def dropout2d(input: Operand, p: float = 0.5, training: bool = True) -> Tensor:
    """Apply dropout to whole channels of shape (N, C, H, W)."""
    x = as_tensor(input)
    return _dropout(x, p, training, None, channel_shape(x, 2))


def dropout3d(input: Operand, p: float = 0.5, training: bool = True) -> Tensor:
    """Apply dropout to whole channels of shape (N, C, D, H, W)."""
    x = as_tensor(input)
    return _dropout(x, p, training, None, channel_shape(x, 3))


@operator
def rrelu(input: Operand, lower: float = 1 / 8, upper: float = 1 / 3) -> Tensor:
    """Scale each negative element by a slope that is drawn between lower and upper."""
    if lower > upper:
        raise operator_error(ValueError, f"lower is {lower}, which is above upper, {upper}")
    x, dtype = working(input)
    slopes = lower + (upper - lower) * shared_stream().uniform(x.shape, dtype_of(x))
    return convert(select(x >= 0, x, x * slopes), dtype)


@operator
@strong_zeros
def gumbel_softmax(logits: Operand, tau: float = 1.0, hard: bool = False, dim: int = -1) -> Tensor:
    """Draw a soft choice of class at temperature tau. A `hard` one is one-hot, with the soft one's gradient."""
    if not tau > 0:
        raise operator_error(ValueError, f"tau must be positive, not {tau}")
    x = as_tensor(logits)
    wide, axis = widened(x), one_axis(dim, x.shape)
    noisy = wide - log(shared_stream().exponential(x.shape, dtype_of(wide)))
    choice = softmax(noisy / tau, axis)
    if flag(hard, "hard"):
        classes = reshape(arange(x.shape[axis]), (-1, *(1,) * (x.ndim - 1 - axis)))
        choice = (classes == argmax(noisy, axis, True)) + (choice - stop_gradient(choice))
    return convert(choice, dtype_of(x))

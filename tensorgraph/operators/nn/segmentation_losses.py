"""Losses that measure how well two masks overlap."""

from __future__ import annotations

import math

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, convert, in_dtype
from ...frontend.tensor.tensor import Tensor, dtype_of
from ..arguments import check_rank
from ..composition import strong_zeros
from ..math.logic import select
from ..math.pointwise import working_together
from ..math.reductions import mean, sum
from ..shape.creation import arange
from .regression_losses import check_same_shape


def _dice(x: Tensor, y: Tensor, smooth: float, axes: tuple[int, ...] | None) -> Tensor:
    check_same_shape(x, y)
    return 1 - 2 * sum(x * y, axes) / (sum(x * x + y * y, axes) + smooth)


@strong_zeros
def dice_loss(input: Operand, target: Operand, smooth: float) -> Tensor:
    """Return 1 - 2 sum(x y) / (sum(x**2) + sum(y**2) + smooth)."""
    (x, y), dtype = working_together(input, target)
    return convert(_dice(x, y, smooth, None), dtype)


@strong_zeros
def dice_loss_of_classes(input: Operand, target: Operand, weights: Tensor | None, ignored: int | None) -> Tensor:
    """Return the mean Dice loss of the classes on axis 1; with a matrix of weights, one mean for each column."""
    (x, y), dtype = working_together(input, target)
    check_rank(x.shape, "the input", 2, math.inf)
    losses = _dice(x, y, 1e-5, (0, *range(2, x.ndim)))
    if ignored is not None:
        losses = select(arange(len(losses)) == ignored, 0, losses)
    if weights is not None:
        if len(weights) != len(losses):
            raise operator_error(ValueError, f"weights of shape {weights.shape} do not fit {len(losses)} classes")
        losses = losses[:, None] * in_dtype(weights, dtype_of(losses))
    return convert(mean(losses, 0), dtype)

"""Losses that measure how well two masks overlap."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ..dispatch import dtype_of
from ..errors import operator_error
from .creation import arange
from .logic import select
from .losses import check_same_shape
from .options import check_rank
from .pointwise import working_together
from .promotion import Operand, convert, in_dtype
from .reductions import mean, sum

if TYPE_CHECKING:
    from .._tensor import Tensor


def _dice(x: Tensor, y: Tensor, smooth: float, axes: tuple[int, ...] | None) -> Tensor:
    check_same_shape(x, y)
    return 1 - 2 * sum(x * y, axes) / (sum(x * x + y * y, axes) + smooth)


def dice_loss(input: Operand, target: Operand, smooth: float) -> Tensor:
    """Return 1 - 2 sum(x y) / (sum(x**2) + sum(y**2) + smooth)."""
    (x, y), dtype = working_together(input, target)
    return convert(_dice(x, y, smooth, None), dtype)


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

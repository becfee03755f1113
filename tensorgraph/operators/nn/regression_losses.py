"""Losses for regression, and those that compare by a margin."""

from __future__ import annotations

import math

import numpy as np

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor, convert
from ...frontend.tensor.tensor import Tensor
from ..arguments import flag
from ..assignment import stop_gradient
from ..composition import operator, strong_zeros
from ..host import require
from ..linalg.norms import vector_norm
from ..math.arithmetic import maximum, minimum
from ..math.elementary import exp, log
from ..math.logic import select
from ..math.pointwise import working_together
from ..math.reductions import mean, sum
from .activations import logsigmoid, relu
from .normalization import cosine_similarity


def checked_reduction(reduction: str, *others: str) -> str:
    """Return an argument that must name a way to combine losses."""
    if reduction not in (names := ("none", "mean", "sum", *others)):
        raise operator_error(ValueError, f"reduction must be one of {names}, not {reduction!r}")
    return reduction


def reduced(losses: Tensor, reduction: str, dtype: np.dtype) -> Tensor:
    """Combine the losses of the elements, and round the result."""
    if checked_reduction(reduction) == "none":
        return convert(losses, dtype)
    return convert(mean(losses) if reduction == "mean" else sum(losses), dtype)


def check_same_shape(first: Tensor, *others: Tensor) -> None:
    """Refuse operands that differ in shape, where broadcasting would hide a mistake."""
    for other in others:
        if other.shape != first.shape:
            raise operator_error(ValueError, f"shapes {first.shape} and {other.shape} must be the same")


@operator
@strong_zeros
def mse_loss(input: Operand, target: Operand, reduction: str = "mean") -> Tensor:
    """Return the squared differences."""
    (x, y), dtype = working_together(input, target)
    difference = x - y
    return reduced(difference * difference, reduction, dtype)


@operator
def l1_loss(input: Operand, target: Operand, reduction: str = "mean") -> Tensor:
    """Return the absolute differences."""
    (x, y), dtype = working_together(input, target)
    return reduced(abs(x - y), reduction, dtype)


def _smoothed(distance: Tensor, width: float) -> Tensor:
    near = select(distance < width, distance, 0)
    return select(distance < width, near * near * (0.5 / width), distance - 0.5 * width)


@operator
@strong_zeros
def smooth_l1_loss(input: Operand, target: Operand, beta: float = 1.0, reduction: str = "none") -> Tensor:
    """Return d**2 / (2 beta) for distances d below beta, and d - beta / 2 for the others."""
    if beta < 0:
        raise operator_error(ValueError, f"beta must not be negative, but is {beta}")
    (x, y), dtype = working_together(input, target)
    check_same_shape(x, y)
    return reduced(_smoothed(abs(x - y), beta) if beta > 0 else abs(x - y), reduction, dtype)


@operator
@strong_zeros
def huber_loss(input: Operand, target: Operand, reduction: str = "mean", delta: float = 1.0) -> Tensor:
    """Return d**2 / 2 for distances d below delta, and delta * (d - delta / 2) for the others."""
    if delta <= 0:
        raise operator_error(ValueError, f"delta must be positive, not {delta}")
    (x, y), dtype = working_together(input, target)
    return reduced(delta * _smoothed(abs(x - y), delta), reduction, dtype)


@operator
@strong_zeros
def gaussian_nll_loss(
    x: Operand, target: Operand, var: Operand, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Tensor:
    """Return the negative log-likelihood under normals of mean x. The variance may lack the last axis."""
    (center, y, variance), dtype = working_together(x, target, var)
    if variance.shape != center.shape and variance.shape == center.shape[:-1]:
        variance = variance[..., None]
    require(~(variance < 0), ValueError, "var must not be negative")
    # A variance below eps keeps its gradient, or it could never grow again.
    variance = variance + stop_gradient(maximum(variance, eps) - variance)
    losses = 0.5 * (log(variance) + (center - y) * (center - y) / variance)
    return reduced(losses + math.log(2 * math.pi) / 2 if flag(full, "full") else losses, reduction, dtype)


@strong_zeros
def poisson_nll_loss(input: Operand, target: Operand, is_log: bool, full: bool, eps: float, reduction: str) -> Tensor:
    """Return the negative log-likelihood of counts. `full` adds Stirling's approximation of log(count!)."""
    (x, y), dtype = working_together(input, target)
    losses = exp(x) - y * x if is_log else x - y * log(x + eps)
    if full:
        count = maximum(y, 1)
        losses = losses + select(y > 1, (count + 0.5) * log(count) - count + math.log(2 * math.pi) / 2, 0)
    return reduced(losses, reduction, dtype)


@operator
@strong_zeros
def soft_margin_loss(input: Operand, target: Operand, reduction: str = "mean") -> Tensor:
    """Return log(1 + e**(-target * input)), for targets of 1 and -1."""
    (x, y), dtype = working_together(input, target)
    check_same_shape(x, y)
    return reduced(-logsigmoid(x * y), reduction, dtype)


@operator
def hinge_embedding_loss(inputs: Operand, targets: Operand, margin: float = 1.0, reduction: str = "mean") -> Tensor:
    """Return the input where the target is 1, and max(0, margin - input) where it is -1."""
    (x, y), dtype = working_together(inputs, targets)
    check_same_shape(x, y)
    return reduced(select(y == 1, x, select(y == -1, relu(margin - x), 0)), reduction, dtype)


@operator
@strong_zeros
def margin_ranking_loss(
    input1: Operand, input2: Operand, target: Operand, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """Return max(0, margin - target * (input1 - input2)), for targets of 1 and -1."""
    (first, second, y), dtype = working_together(input1, input2, target)
    check_same_shape(first, second, y)
    return reduced(relu(margin - y * (first - second)), reduction, dtype)


@operator
def cosine_embedding_loss(
    input1: Operand, input2: Operand, target: Operand, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """Return 1 - cosine for rows whose target is 1, and max(0, cosine - margin) where it is -1."""
    if not -1 <= margin <= 1:
        raise operator_error(ValueError, f"margin must lie in [-1, 1], not at {margin}")
    (first, second), dtype = working_together(input1, input2)
    check_same_shape(first, second)
    cosine, y = cosine_similarity(first, second, 1 if first.ndim > 1 else 0, 0.0), as_tensor(target)
    check_same_shape(cosine, y)
    return reduced(select(y == 1, 1 - cosine, select(y == -1, relu(cosine - margin), 0)), reduction, dtype)


@operator
def triplet_margin_loss(
    anchor: Operand,
    positive: Operand,
    negative: Operand,
    margin: Operand = 1.0,
    p: int = 2,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """Return by how much each row's positive fails to be nearer than its negative by the margin, in the p-norm."""
    (x, near, far), dtype = working_together(anchor, positive, negative)
    if p <= 0:
        raise operator_error(ValueError, f"p must be positive, not {p}")
    axis = 1 if max(x.ndim, near.ndim, far.ndim) > 1 else 0
    distance = vector_norm(x - far + eps, p, axis)
    if flag(swap, "swap"):
        distance = minimum(distance, vector_norm(near - far + eps, p, axis))
    return reduced(relu(vector_norm(x - near + eps, p, axis) - distance + margin), reduction, dtype)

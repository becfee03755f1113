"""The losses whose arguments differ from those of `ops`."""

from __future__ import annotations

from ...frontend.tensor.promotion import Operand, as_tensor, convert
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, not_negative
from ...operators.composition import operator, strong_zeros
from ...operators.math import elementary, reductions
from ...operators.math.pointwise import working_together
from ...operators.nn import classification_losses, regression_losses
from ...operators.random.distributions import shape_with
from ...operators.shape.movement import broadcast_to


def _broadcast(input: Operand, target: Operand) -> tuple[Tensor, Tensor]:
    x, y = as_tensor(input), as_tensor(target)
    if x.shape == y.shape:
        return x, y
    shape = shape_with(x.shape, y)
    return broadcast_to(x, shape), broadcast_to(y, shape)


def nll_loss(
    input: Operand, target: Operand, weight: Operand | None = None, ignore_index: int = -100, reduction: str = "mean"
) -> Tensor:
    """Return minus the log-probability of each target class, on axis 1. The mean is weighted."""
    return classification_losses.nll_loss(input, target, weight, ignore_index, reduction)


def binary_cross_entropy(
    input: Operand, target: Operand, weight: Operand | None = None, reduction: str = "mean"
) -> Tensor:
    """Return the cross-entropy of probabilities."""
    return classification_losses.binary_cross_entropy(input, target, weight, reduction)


def binary_cross_entropy_with_logits(
    input: Operand,
    target: Operand,
    weight: Operand | None = None,
    reduction: str = "mean",
    pos_weight: Operand | None = None,
) -> Tensor:
    """Return the cross-entropy of sigmoid(input). `pos_weight` scales the term of the positive class."""
    return classification_losses.binary_cross_entropy_with_logits(input, target, weight, pos_weight, reduction)


def smooth_l1_loss(input: Operand, target: Operand, reduction: str = "mean", beta: float = 1.0) -> Tensor:
    """Return d**2 / (2 beta) for distances d below beta, and d - beta / 2 for the others."""
    if not_negative(beta, "beta") == 0:
        return regression_losses.l1_loss(input, target, reduction)
    return regression_losses.smooth_l1_loss(*_broadcast(input, target), beta, reduction)


@operator
@strong_zeros
def kl_div(input: Operand, target: Operand, reduction: str = "mean", log_target: bool = False) -> Tensor:
    """Return target * (log(target) - input), for log-probabilities. "batchmean" divides the sum by the batch size."""
    (x, y), dtype = working_together(input, target)
    if flag(log_target, "log_target"):
        losses = elementary.exp(y) * (y - x)
    else:
        losses = classification_losses.kl_div(*_broadcast(x, y), "none")
    if regression_losses.checked_reduction(reduction, "batchmean") == "batchmean":
        return convert(reductions.sum(losses) / (x.shape[0] if x.ndim else 1), dtype)
    return regression_losses.reduced(losses, reduction, dtype)

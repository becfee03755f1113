"""Losses between predicted and true numbers."""

from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, real
from ...operators.math.elementary import root_of_squares
from ...operators.nn import regression_losses
from .base import LossBase

__all__ = ["GaussianNLLLoss", "HuberLoss", "L1Loss", "MAELoss", "MSELoss", "PoissonNLLLoss", "RMSELoss", "SmoothL1Loss"]


class L1Loss(LossBase):
    """The absolute error."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss."""
        return regression_losses.l1_loss(logits, labels, self.reduction)


class MAELoss(LossBase):
    """The absolute error, as `L1Loss` has it."""

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        """Return the loss."""
        return regression_losses.l1_loss(logits, label, self.reduction)


class MSELoss(LossBase):
    """The squared error."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss."""
        return regression_losses.mse_loss(logits, labels, self.reduction)


class RMSELoss(LossBase):
    """The root of the mean squared error."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        """Return the loss."""
        (x, y), dtype = regression_losses.working_together(logits, label)
        return root_of_squares(regression_losses.mse_loss(x, y)).astype(dtype)


class SmoothL1Loss(LossBase):
    """d**2 / (2 beta) for distances d below beta, and d - beta / 2 for the others."""

    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.beta = real(beta, "beta")
        if beta < 0:
            raise ValueError(f"SmoothL1Loss: beta must not be negative, but is {beta}")

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss."""
        return regression_losses.smooth_l1_loss(logits, labels, self.beta, self.reduction)


class HuberLoss(LossBase):
    """d**2 / 2 for distances d below delta, and delta * (d - delta / 2) for the others."""

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction)
        self.delta = real(delta, "delta")
        if delta <= 0:
            raise ValueError(f"HuberLoss: delta must be positive, not {delta}")

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss."""
        return regression_losses.huber_loss(logits, labels, self.reduction, self.delta)


class PoissonNLLLoss(LossBase):
    """The negative log-likelihood of counts, given rates or their logarithms. `full` adds Stirling's log(count!)."""

    def __init__(self, log_input: bool = True, full: bool = False, eps: float = 1e-8, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.log_input, self.full, self.eps = flag(log_input, "log_input"), flag(full, "full"), real(eps, "eps")

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        """Return the loss."""
        return regression_losses.poisson_nll_loss(input, target, self.log_input, self.full, self.eps, self.reduction)


class GaussianNLLLoss(LossBase):
    """The negative log-likelihood under normal distributions. `full` adds the constant term."""

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.full, self.eps = flag(full, "full"), real(eps, "eps")
        if eps <= 0:
            raise ValueError(f"GaussianNLLLoss: eps must be positive, not {eps}")

    def construct(self, logits: Tensor, labels: Tensor, var: Tensor) -> Tensor:
        """Return the loss, for means `logits` and variances `var`."""
        return regression_losses.gaussian_nll_loss(logits, labels, var, self.full, self.eps, self.reduction)

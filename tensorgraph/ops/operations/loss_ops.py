"""Losses, as classes."""

from __future__ import annotations

from collections.abc import Sequence

from ...frontend.tensor.promotion import Operand, as_tensor, widened
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, integer
from ...operators.assignment import stop_gradient
from ...operators.nn import classification_losses, ctc, regression_losses
from ...operators.nn.regression_losses import checked_reduction
from .._built_in import BuiltIn


class _Reducing(BuiltIn):
    def __init__(self, reduction: str = "mean") -> None:
        self.reduction = checked_reduction(reduction)


class SigmoidCrossEntropyWithLogits(BuiltIn):
    """The binary cross-entropy of sigmoid(logits)."""

    def __call__(self, logits: Operand, label: Operand) -> Tensor:
        """Return the loss of each element."""
        return classification_losses.binary_cross_entropy_with_logits(logits, label, reduction="none")


class BinaryCrossEntropy(_Reducing):
    """The cross-entropy of probabilities."""

    def __call__(self, logits: Operand, labels: Operand, weight: Operand | None = None) -> Tensor:
        """Return the loss."""
        return classification_losses.binary_cross_entropy(logits, labels, weight, self.reduction)


class BCEWithLogitsLoss(_Reducing):
    """The weighted binary cross-entropy of sigmoid(logits)."""

    def __call__(
        self, logits: Operand, label: Operand, weight: Operand | None = None, pos_weight: Operand | None = None
    ) -> Tensor:
        """Return the loss."""
        return classification_losses.binary_cross_entropy_with_logits(logits, label, weight, pos_weight, self.reduction)


class NLLLoss(_Reducing):
    """Minus the weighted log-probability of each label."""

    def __init__(self, reduction: str = "mean", ignore_index: int = -100) -> None:
        super().__init__(reduction)
        self.ignore_index = integer(ignore_index, "ignore_index")

    def __call__(self, logits: Operand, labels: Operand, weight: Operand) -> tuple[Tensor, Tensor]:
        """Return the loss, and the total weight of the labels."""
        x, weights = as_tensor(logits), as_tensor(weight)
        loss, total = classification_losses.weighted_nll(widened(x), labels, weights, self.ignore_index, self.reduction)
        return loss.to(x.dtype), stop_gradient(total.to(weights.dtype))


class KLDivLoss(BuiltIn):
    """The Kullback-Leibler divergence of log-probabilities from probabilities."""

    def __init__(self, reduction: str = "mean") -> None:
        self.reduction = checked_reduction(reduction, "batchmean")

    def __call__(self, logits: Operand, labels: Operand) -> Tensor:
        """Return the loss."""
        return classification_losses.kl_div(logits, labels, self.reduction)


class SmoothL1Loss(_Reducing):
    """d**2 / (2 beta) for distances d below beta, and d - beta / 2 for the others."""

    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.beta = beta

    def __call__(self, logits: Operand, labels: Operand) -> Tensor:
        """Return the loss."""
        return regression_losses.smooth_l1_loss(logits, labels, self.beta, self.reduction)


class SoftMarginLoss(_Reducing):
    """log(1 + e**(-labels * logits)), for labels of 1 and -1."""

    def __call__(self, logits: Operand, labels: Operand) -> Tensor:
        """Return the loss."""
        return regression_losses.soft_margin_loss(logits, labels, self.reduction)


class MultiMarginLoss(_Reducing):
    """The mean, over a row, of max(0, margin + other score - target's score)**p."""

    def __init__(self, p: int = 1, margin: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.p, self.margin = p, margin

    def __call__(self, inputs: Operand, target: Operand, weight: Operand | None = None) -> Tensor:
        """Return the loss."""
        return classification_losses.multi_margin_loss(inputs, target, self.p, self.margin, weight, self.reduction)


class TripletMarginLoss(_Reducing):
    """By how much each row's positive fails to be nearer than its negative by the margin."""

    def __init__(self, p: int = 2, swap: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.p, self.swap, self.eps = p, swap, eps

    def __call__(self, x: Operand, positive: Operand, negative: Operand, margin: Operand) -> Tensor:
        """Return the loss."""
        return regression_losses.triplet_margin_loss(
            x, positive, negative, margin, self.p, self.eps, self.swap, self.reduction
        )


class CTCLoss(BuiltIn):
    """The CTC loss of logits of shape (time, batch, classes), whose last class is the blank."""

    def __init__(
        self,
        preprocess_collapse_repeated: bool = False,
        ctc_merge_repeated: bool = True,
        ignore_longer_outputs_than_inputs: bool = False,
    ) -> None:
        self.preprocess_collapse_repeated = flag(preprocess_collapse_repeated, "preprocess_collapse_repeated")
        self.ctc_merge_repeated = flag(ctc_merge_repeated, "ctc_merge_repeated")
        self.ignore_longer_outputs_than_inputs = flag(
            ignore_longer_outputs_than_inputs, "ignore_longer_outputs_than_inputs"
        )

    def __call__(
        self, x: Operand, labels_indices: Operand, labels_values: Operand, sequence_length: Operand
    ) -> tuple[Tensor, Tensor]:
        """Return each example's loss, and its gradient."""
        settings = self.preprocess_collapse_repeated, self.ctc_merge_repeated, self.ignore_longer_outputs_than_inputs
        return ctc.sparse_ctc_loss(x, labels_indices, labels_values, sequence_length, *settings)


class CTCLossV2(_Reducing):
    """The CTC loss of log-probabilities of shape (time, batch, classes), for padded targets."""

    def __init__(self, blank: int = 0, reduction: str = "none", zero_infinity: bool = False) -> None:
        super().__init__(reduction)
        self.blank, self.zero_infinity = blank, zero_infinity

    def __call__(
        self,
        log_probs: Operand,
        targets: Operand,
        input_lengths: Operand | Sequence[int],
        target_lengths: Operand | Sequence[int],
    ) -> tuple[Tensor, Tensor]:
        """Return the loss, and the forward log-probabilities."""
        settings = self.blank, self.reduction, self.zero_infinity
        return ctc.ctc_loss(log_probs, targets, input_lengths, target_lengths, *settings)


# fmt: off
__all__ = [
    "BCEWithLogitsLoss", "BinaryCrossEntropy", "CTCLoss", "CTCLossV2", "KLDivLoss", "MultiMarginLoss", "NLLLoss",
    "SigmoidCrossEntropyWithLogits", "SmoothL1Loss", "SoftMarginLoss", "TripletMarginLoss",
]
# fmt: on

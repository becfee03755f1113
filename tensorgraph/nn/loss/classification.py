"""Losses between predicted and true classes."""

from collections.abc import Sequence
from typing import Any

from ... import ops
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import at_least, flag, integer, positive, real
from ...operators.nn import classification_losses, segmentation_losses
from ...operators.nn.dropouts import probability
from ...operators.nn.regression_losses import checked_reduction
from ..cell import Cell
from ..layer.activation import get_activation
from .base import LossBase, optional_tensor

# fmt: off
__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CTCLoss", "CrossEntropyLoss", "DiceLoss", "FocalLoss", "KLDivLoss",
    "MultiClassDiceLoss", "NLLLoss", "SampledSoftmaxLoss", "SoftmaxCrossEntropyWithLogits",
]
# fmt: on


class SoftmaxCrossEntropyWithLogits(LossBase):
    """The cross-entropy of rows of logits against probabilities, or against class numbers if `sparse`."""

    def __init__(self, sparse: bool = False, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.sparse = flag(sparse, "sparse")

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss."""
        return classification_losses.cross_entropy_of_rows(logits, labels, self.sparse, self.reduction)


class CrossEntropyLoss(LossBase):
    """The cross-entropy of logits, with classes on axis 1, against class numbers or probabilities."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(reduction)
        self.weight, self.ignore_index = optional_tensor(weight, "weight", self), integer(ignore_index, "ignore_index")
        self.label_smoothing = probability(label_smoothing, "label_smoothing")

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss."""
        return ops.cross_entropy(logits, labels, self.weight, self.ignore_index, self.reduction, self.label_smoothing)


class NLLLoss(LossBase):
    """Minus the log-probability of the true class."""

    def __init__(self, weight: Tensor | None = None, ignore_index: int = -100, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight, self.ignore_index = optional_tensor(weight, "weight", self), integer(ignore_index, "ignore_index")

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss, for log-probabilities `logits`."""
        return ops.nll_loss(logits, labels, self.weight, self.ignore_index, self.reduction)


class BCELoss(LossBase):
    """The binary cross-entropy of probabilities."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = optional_tensor(weight, "weight", self)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss, for probabilities `logits`."""
        return ops.binary_cross_entropy(logits, labels, self.weight, self.reduction)


class BCEWithLogitsLoss(LossBase):
    """The binary cross-entropy of sigmoid(input). `pos_weight` scales the term of the positive class."""

    def __init__(self, reduction: str = "mean", weight: Tensor | None = None, pos_weight: Tensor | None = None) -> None:
        super().__init__(reduction)
        self.weight = optional_tensor(weight, "weight", self)
        self.pos_weight = optional_tensor(pos_weight, "pos_weight", self)

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        """Return the loss."""
        return ops.binary_cross_entropy_with_logits(input, target, self.weight, self.pos_weight, self.reduction)


class KLDivLoss(LossBase):
    """The Kullback-Leibler divergence. The reduction "batchmean" divides the sum by the batch size."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = checked_reduction(reduction, "batchmean")

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss, for log-probabilities `logits` and probabilities `labels`."""
        return ops.kl_div(logits, labels, self.reduction)


class CTCLoss(LossBase):
    """The connectionist temporal classification loss, for sequences without an alignment."""

    def __init__(self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False) -> None:
        super().__init__(reduction)
        self.blank, self.zero_infinity = integer(blank, "blank"), flag(zero_infinity, "zero_infinity")

    def construct(self, log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any) -> Tensor:
        """Return the loss, for log-probabilities of shape (time, batch, classes) or (time, classes)."""
        settings = self.blank, self.reduction, self.zero_infinity
        if log_probs.ndim != 2:
            return ops.ctc_loss(log_probs, targets, input_lengths, target_lengths, *settings)[0]
        steps, labels = (Tensor(lengths).reshape(-1) for lengths in (input_lengths, target_lengths))
        targets = targets[None] if targets.ndim == 1 else targets
        return ops.ctc_loss(log_probs[:, None], targets, steps, labels, *settings)[0].reshape(())


class FocalLoss(LossBase):
    """-(1 - p)**gamma * log(p): a cross-entropy in which the examples that are already right count less."""

    def __init__(self, weight: Tensor | None = None, gamma: float = 2.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight, self.gamma = optional_tensor(weight, "weight", self), real(gamma, "gamma")
        if weight is not None and weight.ndim != 1:
            raise ValueError(f"FocalLoss: weight must have one axis, not shape {weight.shape}")

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss. Axis 1 of the labels holds one class number, or a mark for each class."""
        return classification_losses.focal_loss(logits, labels, self.weight, self.gamma, self.reduction)


class DiceLoss(LossBase):
    """1 - 2 sum(x y) / (sum(x**2) + sum(y**2) + smooth), over all elements."""

    def __init__(self, smooth: float = 1e-5) -> None:
        super().__init__()
        self.smooth = real(smooth, "smooth")
        if smooth <= 0:
            raise ValueError(f"DiceLoss: smooth must be positive, not {smooth}")

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        """Return the loss."""
        return segmentation_losses.dice_loss(logits, label, self.smooth)


class MultiClassDiceLoss(LossBase):
    """The mean Dice loss of the classes on axis 1. The class `ignore_indiex`, so spelled, counts as 0."""

    def __init__(
        self, weights: Tensor | None = None, ignore_indiex: int | None = None, activation: Any = "softmax"
    ) -> None:
        super().__init__()
        self.weights = optional_tensor(weights, "weights", self)
        self.ignore_indiex = None if ignore_indiex is None else integer(ignore_indiex, "ignore_indiex")
        if weights is not None and weights.ndim != 2:
            raise ValueError(f"MultiClassDiceLoss: weights must have a row for each class, not shape {weights.shape}")
        if not isinstance(activation, str | Cell | None):
            raise TypeError(f"MultiClassDiceLoss: activation must be a name, a Cell or None, not {activation!r}")
        self.activation = get_activation(activation, self.cls_name) if isinstance(activation, str) else activation

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        """Return the loss."""
        scores = logits if self.activation is None else self.activation(logits)
        return segmentation_losses.dice_loss_of_classes(scores, label, self.weights, self.ignore_indiex)


class SampledSoftmaxLoss(LossBase):
    """A cross-entropy among the true classes and a few that are drawn, in place of all."""

    def __init__(
        self,
        num_sampled: int,
        num_classes: int,
        num_true: int = 1,
        sampled_values: Sequence[Tensor] | None = None,
        remove_accidental_hits: bool = True,
        seed: int = 0,
        reduction: str = "none",
    ) -> None:
        super().__init__(reduction)
        self.num_sampled, self.num_true = positive(num_sampled, "num_sampled"), positive(num_true, "num_true")
        self.num_classes = at_least(num_classes, "num_classes", max(num_sampled, num_true))
        if not isinstance(sampled_values, tuple | list | None):
            raise TypeError(f"SampledSoftmaxLoss: sampled_values must be a tuple, not {type(sampled_values).__name__}")
        if sampled_values is not None and len(sampled_values) != 3:
            raise ValueError(f"SampledSoftmaxLoss: sampled_values must hold 3 tensors, not {len(sampled_values)}")
        self.sampled_values = sampled_values
        self.sampler = ops.UniformCandidateSampler(
            num_true, num_sampled, True, num_classes, at_least(seed, "seed", 0), remove_accidental_hits
        )

    def construct(self, weights: Tensor, biases: Tensor, labels: Tensor, logits: Tensor) -> Tensor:
        """Return the loss for the features `logits`, given a row of weights and a bias for each class."""
        labels = labels.reshape(-1, self.num_true)
        drawn, true_counts, drawn_counts = self.sampled_values or self.sampler(labels)
        true_scores = (ops.gather(weights, labels, 0) * logits[:, None]).sum(-1) + ops.gather(biases, labels, 0)
        drawn_scores = ops.dense(logits, ops.gather(weights, drawn, 0), ops.gather(biases, drawn, 0))
        scores = ops.cat([true_scores - ops.log(true_counts), drawn_scores - ops.log(drawn_counts)], 1)
        return self.get_loss(-ops.log_softmax(scores, 1)[:, : self.num_true].mean(1))

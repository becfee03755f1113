"""Losses that ask for a margin between scores or distances."""

from collections.abc import Callable

from ... import ops
from ...frontend.tensor.promotion import Operand
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, integer, real
from ...operators.nn import classification_losses
from .base import LossBase, optional_tensor

# fmt: off
__all__ = [
    "CosineEmbeddingLoss", "HingeEmbeddingLoss", "MarginRankingLoss", "MultiLabelSoftMarginLoss", "MultiMarginLoss",
    "MultilabelMarginLoss", "SoftMarginLoss", "TripletMarginLoss", "TripletMarginWithDistanceLoss",
]
# fmt: on


class SoftMarginLoss(LossBase):
    """log(1 + e**(-label * logit)), for labels of 1 and -1."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss."""
        return ops.soft_margin_loss(logits, labels, self.reduction)


class MultiLabelSoftMarginLoss(LossBase):
    """The mean binary cross-entropy of each row of logits."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = optional_tensor(weight, "weight", self)

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        """Return the loss."""
        return ops.multilabel_soft_margin_loss(x, target, self.weight, self.reduction)


class MultiMarginLoss(LossBase):
    """The mean, over a row, of max(0, margin + other score - true score)**p."""

    def __init__(self, p: int = 1, margin: float = 1.0, reduction: str = "mean", weight: Tensor | None = None) -> None:
        super().__init__(reduction)
        self.p, self.margin = integer(p, "p"), real(margin, "margin")
        self.weight = optional_tensor(weight, "weight", self)
        if p not in (1, 2):
            raise ValueError(f"MultiMarginLoss: p must be 1 or 2, not {p}")

    def construct(self, x: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        """Return the loss. The layer's own weight goes before this one."""
        weight = weight if self.weight is None else self.weight
        return ops.multi_margin_loss(x, target, self.p, self.margin, weight, self.reduction)


class MultilabelMarginLoss(LossBase):
    """The hinge loss between each true class of a row and each other class."""

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        """Return the loss. A row of the target lists the true classes, up to its first negative number."""
        return classification_losses.multilabel_margin_loss(x, target, self.reduction)


class HingeEmbeddingLoss(LossBase):
    """The input where the label is 1, and max(0, margin - input) where it is -1."""

    def __init__(self, margin: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = real(margin, "margin")

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss."""
        return ops.hinge_embedding_loss(logits, labels, self.margin, self.reduction)


class MarginRankingLoss(LossBase):
    """max(0, margin - target * (input1 - input2)), for targets of 1 and -1."""

    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = real(margin, "margin")

    def construct(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        """Return the loss."""
        return ops.margin_ranking_loss(input1, input2, target, self.margin, self.reduction)


class CosineEmbeddingLoss(LossBase):
    """1 - cosine for pairs of rows whose label is 1, and max(0, cosine - margin) where it is -1."""

    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = real(margin, "margin")
        if not -1 <= margin <= 1:
            raise ValueError(f"CosineEmbeddingLoss: margin must lie in [-1, 1], not at {margin}")

    def construct(self, logits_x1: Tensor, logits_x2: Tensor, labels: Tensor) -> Tensor:
        """Return the loss."""
        return ops.cosine_embedding_loss(logits_x1, logits_x2, labels, self.margin, self.reduction)


class TripletMarginLoss(LossBase):
    """By how much each row's positive fails to be nearer than its negative by the margin, in the p-norm."""

    def __init__(
        self, p: int = 2, swap: bool = False, eps: float = 1e-6, reduction: str = "mean", margin: Operand = 1.0
    ) -> None:
        super().__init__(reduction)
        self.p, self.swap, self.eps, self.margin = p, flag(swap, "swap"), real(eps, "eps"), margin

    def construct(self, x: Tensor, positive: Tensor, negative: Tensor, margin: Operand = 1.0) -> Tensor:
        """Return the loss. This margin counts only if the layer's own is the default."""
        margin = margin if isinstance(self.margin, int | float) and self.margin == 1 else self.margin
        return ops.triplet_margin_loss(x, positive, negative, margin, self.p, self.eps, self.swap, self.reduction)


class TripletMarginWithDistanceLoss(LossBase):
    """The triplet loss under any distance function, by default the Euclidean."""

    def __init__(
        self,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        swap: bool = False,
        reduction: str = "mean",
        margin: float = 1.0,
    ) -> None:
        super().__init__(reduction)
        self.distance_function = _euclidean if distance_function is None else distance_function
        self.swap, self.margin = flag(swap, "swap"), real(margin, "margin")

    def construct(self, x: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        """Return the loss."""
        far = self.distance_function(x, negative)
        if self.swap:
            far = ops.minimum(far, self.distance_function(positive, negative))
        return self.get_loss(ops.relu(self.distance_function(x, positive) - far + self.margin))


def _euclidean(first: Tensor, second: Tensor) -> Tensor:
    difference = first - second
    return ops.vector_norm(difference, 2, min(1, difference.ndim - 1))

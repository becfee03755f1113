"""Operators on boxes, as classes."""

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand
from ...frontend.tensor.tensor import Tensor
from ...operators.nn import detection
from .._built_in import BuiltIn


class IOU(BuiltIn):
    """The intersection of boxes over their union; with "iof", over the true box."""

    def __init__(self, mode: str = "iou") -> None:
        if mode not in ("iou", "iof"):
            raise operator_error(KeyError, f"mode must be 'iou' or 'iof', not {mode!r}")
        self.mode = mode

    def __call__(self, anchor_boxes: Operand, gt_boxes: Operand) -> Tensor:
        """Return a row for each true box, with a column for each anchor."""
        return detection.iou(anchor_boxes, gt_boxes, self.mode)


class NMSWithMask(BuiltIn):
    """Non-maximum suppression of boxes whose fifth column is a score."""

    def __init__(self, iou_threshold: float = 0.5) -> None:
        self.iou_threshold = iou_threshold

    def __call__(self, bboxes: Operand) -> tuple[Tensor, Tensor, Tensor]:
        """Return the boxes by falling score, their positions in that order, and which of them survive."""
        return detection.suppress(bboxes, float(self.iou_threshold))


__all__ = ["IOU", "NMSWithMask"]

"""Operators on boxes, as classes."""

from collections.abc import Sequence

from ..._tensor import Tensor
from ...errors import operator_error
from ...functions import boxes
from ...functions.promotion import Operand
from ..primitive import Primitive, _Direct


class IOU(Primitive):
    """The intersection of boxes over their union; with "iof", over the true box."""

    def __init__(self, mode: str = "iou") -> None:
        if mode not in ("iou", "iof"):
            raise operator_error(KeyError, f"mode must be 'iou' or 'iof', not {mode!r}")
        self.mode = mode

    def __call__(self, anchor_boxes: Operand, gt_boxes: Operand) -> Tensor:
        """Return a row for each true box, with a column for each anchor."""
        return boxes.iou(anchor_boxes, gt_boxes, self.mode)


class BoundingBoxEncode(Primitive):
    """The shift of the center and the logarithm of the growth from each anchor to its box, standardized."""

    def __init__(
        self, means: Sequence[float] = (0.0, 0.0, 0.0, 0.0), stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0)
    ) -> None:
        self.means, self.stds = means, stds

    def __call__(self, anchor_box: Operand, groundtruth_box: Operand) -> Tensor:
        """Return the deltas."""
        return boxes.bounding_box_encode(anchor_box, groundtruth_box, self.means, self.stds)


class BoundingBoxDecode(Primitive):
    """The inverse of BoundingBoxEncode, clipped to an image of (height, width)."""

    def __init__(
        self,
        max_shape: Sequence[int],
        means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
        stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
        wh_ratio_clip: float = 0.016,
    ) -> None:
        self.max_shape, self.means, self.stds, self.wh_ratio_clip = max_shape, means, stds, wh_ratio_clip

    def __call__(self, anchor_box: Operand, deltas: Operand) -> Tensor:
        """Return the boxes."""
        return boxes.bounding_box_decode(anchor_box, deltas, self.max_shape, self.means, self.stds, self.wh_ratio_clip)


class CheckValid(_Direct):
    """Tell which boxes lie inside an image of (height, width, scale)."""

    _function = staticmethod(boxes.check_valid)


class NMSWithMask(Primitive):
    """Non-maximum suppression of boxes whose fifth column is a score."""

    def __init__(self, iou_threshold: float = 0.5) -> None:
        self.iou_threshold = iou_threshold

    def __call__(self, bboxes: Operand) -> tuple[Tensor, Tensor, Tensor]:
        """Return the boxes by falling score, their positions in that order, and which of them survive."""
        return boxes.suppress(bboxes, float(self.iou_threshold))


__all__ = ["BoundingBoxDecode", "BoundingBoxEncode", "CheckValid", "IOU", "NMSWithMask"]

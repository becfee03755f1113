"""Boxes, as rows of (left, top, right, bottom). Both edges are pixels of the box, except in suppression."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...compiler.ir import primitives as p
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import BOOL, INT32, Operand, as_tensor, convert, in_dtype, working
from ...frontend.tensor.tensor import Tensor, dtype_of
from ..arguments import integers
from ..assignment import stop_gradient
from ..composition import operator, strong_zeros
from ..host import call_host
from ..index.indexing import take
from ..math.arithmetic import clamp, maximum, minimum
from ..math.elementary import exp, log
from ..math.pointwise import working_together
from ..shape.creation import arange
from ..shape.movement import concat
from .activations import relu
from .regression_losses import check_same_shape


def _halves(boxes: Tensor, columns: int = 4) -> tuple[Tensor, Tensor]:
    """Return the first two columns and the next two."""
    if boxes.shape[1:] != (columns,):
        raise operator_error(ValueError, f"boxes must have shape (N, {columns}), not {boxes.shape}")
    return boxes[:, :2], boxes[:, 2:4]


def _area(low: Tensor, high: Tensor) -> Tensor:
    sides = relu(high - low + 1)
    return sides[..., 0] * sides[..., 1]


def _center_and_size(boxes: Tensor) -> tuple[Tensor, Tensor]:
    low, high = _halves(boxes)
    return (low + high) * 0.5, high - low + 1


def _per_column(numbers: Sequence[float], name: str, like: Tensor) -> Tensor:
    if len(numbers) != 4:
        raise operator_error(ValueError, f"{name} must hold 4 numbers, not {len(numbers)}")
    return in_dtype(np.array(numbers, np.float64), dtype_of(like))


@operator
@strong_zeros
def iou(anchor_boxes: Operand, gt_boxes: Operand, mode: str = "iou") -> Tensor:
    """Return, for each true box and each anchor, their intersection over their union; with "iof", over the true box."""
    if mode not in ("iou", "iof"):
        raise operator_error(ValueError, f"mode must be 'iou' or 'iof', not {mode!r}")
    (anchors, truths), dtype = working_together(anchor_boxes, gt_boxes)
    (low, high), (true_low, true_high) = _halves(anchors), (corner[:, None] for corner in _halves(truths))
    shared, whole = _area(maximum(low, true_low), minimum(high, true_high)), _area(true_low, true_high)
    if mode == "iou":
        whole = whole + _area(low, high) - shared
    return convert(shared / maximum(whole, 1e-10), dtype)


@operator
@strong_zeros
def bounding_box_encode(
    anchor_box: Operand,
    groundtruth_box: Operand,
    means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
    stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
) -> Tensor:
    """Return the shift of the center and the logarithm of the growth from each anchor to its box, standardized."""
    (anchors, truths), dtype = working_together(anchor_box, groundtruth_box)
    check_same_shape(anchors, truths)
    (center, size), (true_center, true_size) = _center_and_size(anchors), _center_and_size(truths)
    deltas = concat([(true_center - center) / size, log(true_size / size)], 1)
    return convert((deltas - _per_column(means, "means", deltas)) / _per_column(stds, "stds", deltas), dtype)


@operator
@strong_zeros
def bounding_box_decode(
    anchor_box: Operand,
    deltas: Operand,
    max_shape: Sequence[int],
    means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
    stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
    wh_ratio_clip: float = 0.016,
) -> Tensor:
    """Undo `bounding_box_encode`, with limited growth, and clip the boxes to an image of (height, width)."""
    if len(extents := integers(max_shape, "max_shape")) != 2:
        raise operator_error(ValueError, f"max_shape must be (height, width), not {max_shape}")
    if wh_ratio_clip <= 0:
        raise operator_error(ValueError, f"wh_ratio_clip must be positive, not {wh_ratio_clip}")
    (anchors, encoded), dtype = working_together(anchor_box, deltas)
    check_same_shape(anchors, encoded)
    center, size = _center_and_size(anchors)
    shift, growth = _halves(encoded * _per_column(stds, "stds", encoded) + _per_column(means, "means", encoded))
    limit = abs(math.log(wh_ratio_clip))
    center, reach = center + size * shift, (size * exp(clamp(growth, -limit, limit)) - 1) * 0.5
    boxes = concat([center - reach, center + reach], 1)
    return convert(clamp(boxes, 0, _per_column(extents[::-1] * 2, "max_shape", boxes)), dtype)


@operator
def check_valid(bboxes: Operand, img_metas: Operand) -> Tensor:
    """Tell which boxes lie inside an image of (height, width, scale)."""
    (low, high), (image, _) = _halves(working(bboxes)[0]), working(img_metas)
    if image.shape != (3,):
        raise operator_error(ValueError, f"img_metas must have shape (3,), not {image.shape}")
    return ((low >= 0) & (high <= image[1::-1] * image[2] - 1)).all(1)


def _survivors(boxes: np.ndarray, threshold: float) -> np.ndarray:
    """Tell which boxes no earlier survivor overlaps too much. Each answer needs those before it."""
    low, high = np.ascontiguousarray(boxes[:, :4].T, np.float64).reshape(2, 2, -1)
    is_kept = np.ones(len(boxes), BOOL)
    with np.errstate(all="ignore"):
        areas = (high - low).prod(0)
        for box in range(len(boxes)):
            if is_kept[box]:
                own, rest = np.s_[:, box : box + 1], np.s_[:, box + 1 :]
                shared = np.maximum(np.minimum(high[own], high[rest]) - np.maximum(low[own], low[rest]), 0).prod(0)
                is_kept[box + 1 :] &= ~(shared / (areas[box] + areas[box + 1 :] - shared) > threshold)
    return is_kept


def suppress(bboxes: Operand, threshold: float) -> tuple[Tensor, Tensor, Tensor]:
    """Sort boxes by the score in their fifth column. Return them, their new positions, and which of them survive."""
    boxes = as_tensor(bboxes)
    _halves(boxes, 5)
    ranked = take(boxes, apply(p.argsort, -working(boxes[:, 4])[0], axis=0), 0)
    count = len(boxes)
    (is_kept,) = call_host(lambda array: _survivors(array, threshold), [stop_gradient(ranked)], [((count,), BOOL)])
    return ranked, arange(count, dtype=INT32), is_kept

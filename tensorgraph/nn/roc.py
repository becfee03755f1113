"""The ROC curve, and the area under a curve."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._checkparam import Validator
from .metrics import Metric, rearrange_inputs

__all__ = ["ROC", "auc"]


def _curve(scores: np.ndarray, is_positive: np.ndarray, label: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if is_positive.all() or not is_positive.any():
        raise ValueError(f"ROC: a curve needs samples both with and without the label {label}")
    thresholds, places = np.unique(scores, return_inverse=True)
    false, true = (
        np.bincount(places[each], minlength=len(thresholds))[::-1].cumsum() for each in (~is_positive, is_positive)
    )
    return np.r_[0, false / false[-1]], np.r_[0, true / true[-1]], np.r_[thresholds[-1:] + 1, thresholds[::-1]]


class ROC(Metric):
    """The rates of false and of true positives at each threshold, for `pos_label` or for each class in turn."""

    def __init__(self, class_num: int | None = None, pos_label: int | None = None) -> None:
        self.class_num = None if class_num is None else Validator.check_positive_int(class_num, "class_num", "ROC")
        self.pos_label = 1 if pos_label is None else Validator.check_value_type("pos_label", pos_label, int, "ROC")
        self.clear()

    def clear(self) -> None:
        """Forget all batches."""
        self._batches: list[tuple[np.ndarray, np.ndarray]] = []

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        """Take in scores and labels: of one shape, or with the classes along the scores' axis 1."""
        if len(inputs) != 2:
            raise ValueError(f"ROC: update takes scores and labels, not {len(inputs)} inputs")
        scores, labels = map(self._convert_data, inputs)
        has_classes = scores.ndim > 1 and scores.shape[:1] + scores.shape[2:] == labels.shape
        classes = scores.shape[1] if has_classes else 1
        if not (has_classes or scores.shape == labels.shape) or self.class_num not in (None, classes):
            wanted = f"labels of shape {labels.shape} and class_num {self.class_num}"
            raise ValueError(f"ROC: scores of shape {scores.shape} do not suit {wanted}")
        if np.isnan(scores).any():
            raise ValueError("ROC: a score is NaN")
        rows = np.moveaxis(scores, 1, -1) if has_classes else scores
        self._batches.append((rows.reshape(-1, classes).copy(), labels.flatten()))

    def eval(self) -> tuple[Any, Any, Any]:
        """Return the two rates and the falling thresholds: as arrays, or for several classes as lists of them."""
        if not self._batches:
            raise RuntimeError("ROC: eval needs samples, but update has had none")
        scores, labels = (np.concatenate(parts) for parts in zip(*self._batches, strict=True))
        if scores.shape[1] == 1:
            return _curve(scores[:, 0], labels == self.pos_label, self.pos_label)
        false, true, thresholds = zip(*(_curve(x, labels == n, n) for n, x in enumerate(scores.T)), strict=True)
        return list(false), list(true), list(thresholds)


def auc(x: Any, y: Any, reorder: bool = False) -> float:
    """Return the area under a curve, by trapezoids. Unless it may `reorder` the points, x must rise or fall."""
    x, y = np.asarray(x, np.float64), np.asarray(y, np.float64)
    if x.ndim != 1 or x.shape != y.shape or len(x) < 2:
        raise ValueError(f"auc: needs two vectors of one length, 2 or more, not shapes {x.shape} and {y.shape}")
    if reorder:
        x, y = (each[np.lexsort((y, x))] for each in (x, y))
    if (np.diff(x) < 0).any() and (np.diff(x) > 0).any():
        raise ValueError("auc: x neither rises nor falls; pass reorder=True")
    return float(np.trapezoid(y, x) * (-1 if x[-1] < x[0] else 1))

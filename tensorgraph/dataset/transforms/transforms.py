"""Casts and encodings."""

from typing import Any

import numpy as np

from ...dtype import _to_numpy
from ...kernels.language.dtypes import is_integral
from ...operators.arguments import positive, within
from .._transform import Compose, Transform

__all__ = ["Compose", "OneHot", "TypeCast"]


class TypeCast(Transform):
    """Convert to one of our dtypes or of NumPy's."""

    def __init__(self, data_type: Any) -> None:
        self.data_type = _to_numpy(data_type)

    def _apply(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return rows.astype(self.data_type, copy=False)


class OneHot(Transform):
    """Turn labels into rows of zeros with a single one, in the labels' dtype; smoothed rows are float64."""

    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        self.num_classes = positive(num_classes, "num_classes")
        self.smoothing_rate = within(smoothing_rate, "smoothing_rate", 0, 1)

    def _apply(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        labels = rows.reshape(len(rows), *(extent for extent in rows.shape[1:] if extent != 1))
        if not is_integral(labels.dtype) or labels.ndim > 2:
            raise RuntimeError(f"OneHot: expected an integer or a vector of them, not {rows.dtype} {rows.shape[1:]}")
        if (outside := labels[(labels < 0) | (labels >= self.num_classes)]).size:
            raise RuntimeError(f"OneHot: the label {outside[0]} is not among {self.num_classes} classes")
        is_label = labels[..., None] == np.arange(self.num_classes)
        if not self.smoothing_rate:
            return is_label.astype(rows.dtype)
        return is_label * (1.0 - self.smoothing_rate) + self.smoothing_rate / self.num_classes

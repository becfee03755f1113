"""Casts, encodings and padding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...dtype import _to_numpy
from ...kernels.language.dtypes import is_integral, kind_of
from ...operators.arguments import at_least, of_type, positive, within
from .._blocks import as_array
from .._transform import Compose, RowTransform, Transform, _only

__all__ = ["Compose", "Duplicate", "Fill", "OneHot", "PadEnd", "TypeCast"]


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


class Duplicate(RowTransform):
    """Make two columns of one."""

    def _on_row(self, values: Sequence[Any], random: np.random.Generator) -> tuple[Any, ...]:
        return tuple(as_array(_only(values, self), "Duplicate") for _ in range(2))


def _filled(shape: Sequence[int], value: Any, like: np.ndarray, owner: str) -> np.ndarray:
    """Return an array of one value in another's dtype; for strings, in one that is long enough for both."""
    is_text = kind_of(like.dtype) in "SU"
    if value is None:
        return np.zeros(shape, like.dtype)
    if is_text != isinstance(value, str | bytes):
        raise RuntimeError(f"{owner}: cannot put {value!r} into a column of {like.dtype}")
    return np.full(shape, value, np.result_type(like.dtype, np.array(value).dtype) if is_text else like.dtype)


class Fill(Transform):
    """Put one value everywhere."""

    def __init__(self, fill_value: float | str | bytes) -> None:
        self.fill_value = of_type(fill_value, "fill_value", bool, int, float, str, bytes)

    def _apply(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return _filled(rows.shape, self.fill_value, rows, "Fill")


class PadEnd(Transform):
    """Pad or cut the end of each axis to an extent, or leave it for None. The padding is 0 or "" by default."""

    def __init__(self, pad_shape: Sequence[int | None], pad_value: float | str | bytes | None = None) -> None:
        extents = of_type(pad_shape, "pad_shape", list, tuple)
        self.pad_shape = [None if extent is None else at_least(extent, "pad_shape", 0) for extent in extents]
        self.pad_value = pad_value

    def _apply(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return self._padded(rows)

    def _padded(self, rows: np.ndarray) -> np.ndarray:
        if rows.ndim - 1 != len(self.pad_shape):
            raise RuntimeError(f"PadEnd: pad_shape is {self.pad_shape}, but a row has shape {rows.shape[1:]}")
        shape = [old if new is None else new for old, new in zip(rows.shape, [None, *self.pad_shape], strict=True)]
        result = _filled(shape, self.pad_value, rows, "PadEnd")
        shared = tuple(slice(min(pair)) for pair in zip(rows.shape, shape, strict=True))
        result[shared] = rows[shared]
        return result

"""Transforms that mix the images of a batch, and their one-hot labels in the same shares."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...kernels.language.dtypes import is_integral
from ...operators.arguments import of_type, positive, within
from .._blocks import as_array
from .._transform import RowTransform

__all__ = ["CutMixBatch", "ImageBatchFormat", "MixUp", "MixUpBatch"]


class ImageBatchFormat(enum.IntEnum):
    """The order of the axes in a batch of images."""

    NHWC = 0
    NCHW = 1


def _blended(rows: np.ndarray, partners: np.ndarray, shares: Any, dtype: Any) -> np.ndarray:
    """Keep a share of each row, and take the rest from its partner."""
    shares = np.reshape(shares, (-1, *[1] * (rows.ndim - 1))).astype(dtype)
    return rows.astype(dtype, copy=False) * shares + rows[partners].astype(dtype, copy=False) * (1 - shares)


class _Mixing(RowTransform):
    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = within(alpha, "alpha", 0, math.inf, "()")

    def _batch(self, values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        name = type(self).__name__
        if len(values) != 2:
            raise RuntimeError(f"{name}: takes the columns of images and of labels, but got {len(values)}")
        images, labels = (as_array(value, name) for value in values)
        if images.ndim != 4 or labels.ndim not in (2, 3) or len(images) != len(labels):
            found = f"{images.shape} and {labels.shape}"
            raise RuntimeError(f"{name}: expected a batch of images and of one-hot labels, not the shapes {found}")
        return images, labels


class MixUpBatch(_Mixing):
    """Blend each image with another of its batch. One share for all is drawn from Beta(alpha, alpha)."""

    def _on_row(self, values: Sequence[Any], random: np.random.Generator) -> tuple[Any, ...]:
        images, labels = self._batch(values)
        mixing = random.permutation(len(images)), random.beta(self.alpha, self.alpha)
        mixed = _blended(images, *mixing, np.result_type(images.dtype, np.float32))
        mixed = mixed.round() if is_integral(images.dtype) else mixed
        return mixed.astype(images.dtype, copy=False), _blended(labels, *mixing, np.float32)


class MixUp(_Mixing):
    """Blend each image with the next of its batch, each by its own share, in float64."""

    def __init__(self, batch_size: int, alpha: float, is_single: bool = True) -> None:
        super().__init__(alpha)
        self.batch_size = positive(batch_size, "batch_size")
        if is_single is not True:
            raise NotImplementedError("MixUp does not support is_single=False, which would tie a batch to the last one")

    def _on_row(self, values: Sequence[Any], random: np.random.Generator) -> tuple[Any, ...]:
        images, labels = self._batch(values)
        mixing = np.roll(np.arange(len(images)), -1), random.beta(self.alpha, self.alpha, len(images))
        return _blended(images, *mixing, np.float64), _blended(labels, *mixing, np.float64)


class CutMixBatch(_Mixing):
    """With probability `prob`, paste a box from another image of the batch into each. Labels mix by the areas."""

    def __init__(self, image_batch_format: ImageBatchFormat, alpha: float = 1.0, prob: float = 1.0) -> None:
        super().__init__(alpha)
        self.image_batch_format = of_type(image_batch_format, "image_batch_format", ImageBatchFormat)
        self.prob = within(prob, "prob", 0, 1)

    def _on_row(self, values: Sequence[Any], random: np.random.Generator) -> tuple[Any, ...]:
        images, labels = self._batch(values)
        mixed, partners, shares = images.copy(), random.permutation(len(images)), np.ones(len(images))
        channels = 1 if self.image_batch_format is ImageBatchFormat.NCHW else 3
        if images.shape[channels] not in (1, 3, 4):
            raise RuntimeError(f"CutMixBatch: the shape {images.shape} is not {self.image_batch_format.name}")
        source, target = (np.moveaxis(each, channels, 3) for each in (images, mixed))
        size = np.array(source.shape[1:3])
        for at in np.flatnonzero(random.random(len(images)) < self.prob):
            sides = (size * math.sqrt(1 - random.beta(self.alpha, self.alpha))).astype(int)
            corner = random.integers(size) - sides // 2
            (top, left), (bottom, right) = corner.clip(0), np.minimum(corner + sides, size)
            target[at, top:bottom, left:right] = source[partners[at], top:bottom, left:right]
            shares[at] = 1 - (bottom - top) * (right - left) / size.prod()
        return mixed, _blended(labels, partners, shares, np.float32)

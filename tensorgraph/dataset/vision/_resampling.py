"""Resizing, one axis at a time, with OpenCV's conventions, which are MindSpore's."""

import functools

import numpy as np

from ...kernels.language.dtypes import is_integral
from .utils import Inter

_CUBIC_SLOPE = -0.75


def _cubic(distance: np.ndarray) -> np.ndarray:
    """Keys' kernel, for distances up to 2."""
    near = ((_CUBIC_SLOPE + 2) * distance - (_CUBIC_SLOPE + 3)) * distance**2 + 1
    return np.where(distance <= 1, near, _CUBIC_SLOPE * (distance - 1) * (distance - 2) ** 2)


@functools.lru_cache(maxsize=256)
def _taps(old: int, new: int, mode: Inter, shrinks: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the source pixels of each new pixel, and their weights, both as taps x new."""
    scale, pixels = old / new, np.arange(new)
    if mode == Inter.AREA:
        # Unless both axes shrink, OpenCV looks at no more than two pixels, and the second takes the rest.
        sources = pixels * old // new + np.arange(old // new + 2 if shrinks else 2)[:, None]
        overlaps = np.minimum(sources + 1, (pixels + 1) * scale) - np.maximum(sources, pixels * scale)
        weights = np.maximum(overlaps, 0) / scale
        if not shrinks:
            weights[1] = 1 - weights[0]
    else:
        centres, reach = (pixels + 0.5) * scale - 0.5, 1 if mode == Inter.LINEAR else 2
        sources = np.floor(centres).astype(int) + np.arange(1 - reach, 1 + reach)[:, None]
        distances = abs(sources - centres)
        weights = 1 - distances if mode == Inter.LINEAR else _cubic(distances)
    return sources.clip(0, old - 1), weights


def resized(images: np.ndarray, size: tuple[int, int], mode: Inter) -> np.ndarray:
    """Resize the two axes before the last."""
    (old_height, old_width), (height, width) = images.shape[-3:-1], size
    if mode == Inter.NEAREST:
        return images.take(np.arange(height) * old_height // height, -3).take(np.arange(width) * old_width // width, -2)
    shrinks = height <= old_height and width <= old_width
    # With the image's axes in front, each tap moves and scales long runs of memory.
    result = np.moveaxis(images, (-3, -2), (0, 1)).astype(np.result_type(images.dtype, np.float32), order="C")
    for axis, extent in enumerate(size):
        sources, weights = _taps(result.shape[axis], extent, mode, shrinks)
        weights = weights.astype(result.dtype).reshape(*weights.shape, *[1] * (result.ndim - axis - 1))
        total = result.take(sources[0], axis) * weights[0]
        for source, weight in zip(sources[1:], weights[1:], strict=True):
            total += result.take(source, axis) * weight
        result = total
    if is_integral(images.dtype):
        bounds = np.iinfo(images.dtype)
        result = np.floor(result + 0.5).clip(bounds.min, bounds.max)
    return np.moveaxis(result, (0, 1), (-3, -2)).astype(images.dtype, order="C")

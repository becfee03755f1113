"""Resizing, one axis at a time, with OpenCV's conventions, which are MindSpore's."""

import functools
from typing import cast

import numpy as np

from ...kernels.language.dtypes import is_integral
from .utils import Inter

_CUBIC_SLOPE = -0.75
_STRIP_ELEMENTS = 1 << 16  # What is made of a strip of rows stays in the cache.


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


def _mixed(pixels: np.ndarray, sources: np.ndarray, weights: np.ndarray, axis: int) -> np.ndarray:
    """Return the weighted sum of the taps along an axis."""
    total = None
    for source, weight in zip(sources, weights, strict=True):
        tap = pixels.take(source, axis, mode="clip").astype(weights.dtype, copy=False)
        tap *= weight
        total = tap if total is None else np.add(total, tap, out=total)
    return cast(np.ndarray, total)


def resized(images: np.ndarray, size: tuple[int, int], mode: Inter) -> np.ndarray:
    """Resize the two axes before the last."""
    (old_height, old_width), (height, width) = images.shape[-3:-1], size
    if mode == Inter.NEAREST:
        return images.take(np.arange(height) * old_height // height, -3).take(np.arange(width) * old_width // width, -2)
    shrinks = height <= old_height and width <= old_width
    # With the image's axes in front, each tap moves and scales long runs of memory.
    moved, exact = np.moveaxis(images, (-3, -2), (0, 1)), np.result_type(images.dtype, np.float32)
    source, depth = np.ascontiguousarray(moved).reshape(old_height, -1), moved[0, 0].size
    result = np.empty((height, width * depth), images.dtype)
    (rows, down), (columns, across) = _taps(old_height, height, mode, shrinks), _taps(old_width, width, mode, shrinks)
    # A row is one flat run, since NumPy is slow along an axis as short as that of the channels.
    columns = (columns[..., None] * depth + np.arange(depth)).reshape(len(columns), -1)
    down, across = down.astype(exact)[..., None], np.repeat(across.astype(exact), depth, 1)
    step = max(1, _STRIP_ELEMENTS // source[0].size)
    for strip in (slice(top, top + step) for top in range(0, height, step)):
        part = _mixed(_mixed(source, rows[:, strip], down[:, strip], 0), columns, across, 1)
        if is_integral(images.dtype):
            part += 0.5
            if mode == Inter.CUBIC or images.dtype != np.uint8:  # Or the cast below gives the same.
                np.floor(part, out=part).clip(np.iinfo(images.dtype).min, np.iinfo(images.dtype).max, out=part)
        result[strip] = part
    return np.ascontiguousarray(np.moveaxis(result.reshape(*size, *moved.shape[2:]), (0, 1), (-3, -2)))

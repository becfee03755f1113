"""The base of the transforms that work on one image at a time, and checks of their arguments."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...operators.arguments import between, within
from .._blocks import as_array, is_picture
from .._transform import ValueTransform
from ._pillow import picture_of, pixels_of
from .transforms import _integers, _with_channels

Range = tuple[float, float]


class PerImage(ValueTransform):
    """A transform of an array of shape (H, W) or (H, W, C). Given one of Pillow's images, it returns one."""

    def _changed(self, image: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Transform an image that has an axis of channels."""
        raise NotImplementedError

    def _on_value(self, value: Any, random: np.random.Generator) -> Any:
        image = pixels_of(value) if is_picture(value) else as_array(value, type(self).__name__, copies=False)
        result = self._changed(_with_channels(image[None], self, allows_frames=False)[0], random)
        if is_picture(value):
            return picture_of(result)
        return result[..., 0] if image.ndim == 2 and result.shape[2] == 1 else result


def interval(value: Any, name: str, low: float = -math.inf, high: float = math.inf, ends: str = "[]") -> Range:
    """Return an argument that must be a least and a greatest number."""
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise TypeError(f"{name} must be two numbers, not {value!r}")
    least, most = (within(number, name, low, high, ends) for number in value)
    if least > most:
        raise ValueError(f"{name} must have its smaller number first, but is {value!r}")
    return least, most


def around(centre: float, value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> Range:
    """Like `interval`, but one number gives the reach to each side of a centre."""
    if isinstance(value, list | tuple):
        return interval(value, name, low, high)
    reach = within(value, name, 0, high - centre)
    return max(centre - reach, low), centre + reach


def colour(value: Any) -> tuple[int, ...]:
    """Return a `fill_value`, which is one byte or three."""
    return tuple(between(number, "fill_value", 0, 255) for number in _integers(value, "fill_value", (1, 3), 0))

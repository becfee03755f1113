"""Transforms of an image's values, layout and extent. Each gets many images at once, along a first axis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...dtype import _to_numpy
from ...kernels.language.dtypes import kind_of
from ...operators.arguments import at_least, between, flag, within
from .._blocks import is_picture
from .._transform import RowTransform, Transform
from ._pillow import by_plane, filter_for, picture_of, pixels_of
from ._resampling import resized
from .utils import Border, Inter

__all__ = [
    "HWC2CHW",
    "Border",
    "CenterCrop",
    "Inter",
    "Normalize",
    "Pad",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomVerticalFlip",
    "Rescale",
    "Resize",
    "ToTensor",
]

Integers = int | Sequence[int]


def _integers(value: Any, name: str, lengths: tuple[int, ...], least: int) -> tuple[int, ...]:
    values = value if isinstance(value, list | tuple) else [value]
    if len(values) not in lengths:
        raise TypeError(f"{name} must be an int or {' or '.join(map(str, lengths[1:]))} of them, not {value!r}")
    return tuple(at_least(each, name, least) for each in values)


def _with_channels(rows: np.ndarray, owner: RowTransform, allows_frames: bool = True) -> np.ndarray:
    """Check that the rows are images, and give plain ones a last axis of one channel."""
    if rows.ndim < 3 or (rows.ndim > 4 and not allows_frames) or kind_of(rows.dtype) not in "biuf" or not rows.size:
        found = f"{rows.dtype} of shape {rows.shape[1:]}"
        raise RuntimeError(f"{type(owner).__name__}: expected an image of shape (H, W) or (H, W, C), not {found}")
    return rows[..., None] if rows.ndim == 3 else rows


class Rescale(Transform):
    """Compute `image * rescale + shift` in float32."""

    def __init__(self, rescale: float, shift: float) -> None:
        self.rescale = within(rescale, "rescale", -math.inf, math.inf)
        self.shift = within(shift, "shift", -math.inf, math.inf)

    def _apply(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        result = rows.astype(np.float32)
        result *= self.rescale
        result += self.shift
        return result


class Normalize(Transform):
    """Compute `(image - mean) / std` in float32, with one mean and deviation per channel or one for all."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = True) -> None:
        self.mean, self.std = np.array(mean, np.float32), np.array(std, np.float32)
        if self.mean.ndim != 1 or self.std.ndim != 1:
            raise TypeError(f"Normalize: mean and std must be lists of numbers, not {mean!r} and {std!r}")
        if len(mean) != len(std) or not (self.std > 0).all():
            raise ValueError(f"Normalize: each mean needs one std above 0, but got {mean} and {std}")
        self.is_hwc = flag(is_hwc, "is_hwc")

    def _apply(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        channels = _with_channels(rows, self).shape[-1 if self.is_hwc or rows.ndim == 3 else -3]
        if len(self.mean) not in (1, channels):
            layout = "(H, W, C)" if self.is_hwc else "(C, H, W)"
            raise RuntimeError(f"Normalize: got {len(self.mean)} means for an image with {layout} = {rows.shape[1:]}")
        # Whole rows of means, since NumPy is slow when it broadcasts along a short axis.
        mean, std = (
            np.tile(each, (rows.shape[-2], 1)) if self.is_hwc and len(each) > 1 else each.reshape(-1, 1, 1)
            for each in (self.mean, self.std)
        )
        result = rows.astype(np.float32)
        result -= mean
        result /= std
        return result


class HWC2CHW(Transform):
    """Move the channels to the front. An image without that axis stays as it is."""

    def _apply(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        images = _with_channels(rows, self, allows_frames=False)
        return rows if rows.ndim == 3 else images.transpose(0, 3, 1, 2)


class ToTensor(Transform):
    """Move the channels to the front, and divide by 255."""

    def __init__(self, output_type: Any = np.float32) -> None:
        self.output_type = _to_numpy(output_type)

    def _apply(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        images = _with_channels(rows, self, allows_frames=False).transpose(0, 3, 1, 2)
        scaled = images.astype(np.result_type(self.output_type, np.float32), order="C") / 255
        return scaled.astype(self.output_type, copy=False)


class _Spatial(Transform):
    """A transform of height and width, which are the two axes before the channels."""

    def _moved(self, images: np.ndarray, random: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def _apply(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        result = self._moved(_with_channels(rows, self), random)
        return result[..., 0] if rows.ndim == 3 else result

    def _on_value(self, value: Any, random: np.random.Generator) -> Any:
        if is_picture(value):
            return picture_of(super()._on_value(pixels_of(value), random))
        return super()._on_value(value, random)


class Resize(_Spatial):
    """Resize to a height and a width or, for one number, so that the shorter side has that length.

    Pillow, which smooths as it shrinks, resizes its own images, and arrays for `Inter.ANTIALIAS` and `Inter.PILCUBIC`.
    """

    def __init__(self, size: Integers, interpolation: Inter = Inter.LINEAR) -> None:
        self.size = _integers(size, "size", (1, 2), 1)
        if not isinstance(interpolation, Inter):
            raise TypeError(f"Resize: interpolation must be an Inter, not {interpolation!r}")
        self.interpolation = interpolation

    def _new_size(self, old: Sequence[int]) -> tuple[int, int]:
        height, width = self.size if len(self.size) == 2 else (side * self.size[0] // min(old) for side in old)
        return height, width

    def _by_pillow(self, picture: Any, fill: Any = None) -> Any:
        return picture.resize(self._new_size(picture.size[::-1])[::-1], filter_for(self.interpolation))

    def _on_value(self, value: Any, random: np.random.Generator) -> Any:
        return self._by_pillow(value) if is_picture(value) else super()._on_value(value, random)

    def _moved(self, images: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if (size := self._new_size(images.shape[-3:-1])) == images.shape[-3:-1]:
            return images
        if self.interpolation not in (Inter.ANTIALIAS, Inter.PILCUBIC):
            return resized(images, size, self.interpolation)
        results = [by_plane(self._by_pillow, image) for image in images.reshape(-1, *images.shape[-3:])]
        return np.reshape(results, (*images.shape[:-3], *size, -1))


def _padded(images: np.ndarray, sides: Sequence[int], fill: Sequence[int], mode: Border) -> np.ndarray:
    left, top, right, bottom = sides
    if not any(sides):
        return images
    *leading, height, width, channels = images.shape
    if mode != Border.CONSTANT:
        name: Any = mode.value
        rows = np.pad(np.arange(height), (top, bottom), name)
        return images.take(rows, -3).take(np.pad(np.arange(width), (left, right), name), -2)
    result = np.empty((*leading, top + height + bottom, left + width + right, channels), images.dtype)
    result[...] = np.array(fill if len(fill) == channels else fill[0]).astype(images.dtype)
    result[..., top : top + height, left : left + width, :] = images
    return result


class Pad(_Spatial):
    """Add a border. `padding` is one width, (left and right, top and bottom), or (left, top, right, bottom)."""

    def __init__(self, padding: Integers, fill_value: Integers = 0, padding_mode: Border = Border.CONSTANT) -> None:
        sides = _integers(padding, "padding", (1, 2, 4), 0)
        self.padding = sides * (4 // len(sides))
        self.fill_value = _integers(fill_value, "fill_value", (1, 3), 0)
        between(max(self.fill_value), "fill_value", 0, 255)
        if not isinstance(padding_mode, Border):
            raise TypeError(f"padding_mode must be a Border, not {padding_mode!r}")
        self.padding_mode = padding_mode

    def _moved(self, images: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return _padded(images, self.padding, self.fill_value, self.padding_mode)


def _crop_size(size: Integers) -> tuple[int, int]:
    sides = _integers(size, "size", (1, 2), 1)
    return sides[0], sides[-1]


def _shortfall(images: np.ndarray, size: tuple[int, int]) -> tuple[int, ...]:
    """Return by how much a crop exceeds the images, as padding for all four sides."""
    return (max(size[1] - images.shape[-2], 0), max(size[0] - images.shape[-3], 0)) * 2


class CenterCrop(_Spatial):
    """Cut out the middle, and pad with zeros where the image is too small."""

    def __init__(self, size: Integers) -> None:
        self.size = _crop_size(size)

    def _moved(self, images: np.ndarray, random: np.random.Generator) -> np.ndarray:
        images, (height, width) = _padded(images, _shortfall(images, self.size), [0], Border.CONSTANT), self.size
        top, left = (images.shape[-3] - height) // 2, (images.shape[-2] - width) // 2
        return images[..., top : top + height, left : left + width, :]


class RandomCrop(_Spatial):
    """Pad as Pad does, and cut out a part at a random place."""

    def __init__(
        self,
        size: Integers,
        padding: Integers | None = None,
        pad_if_needed: bool = False,
        fill_value: Integers = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        self.size, self.pad_if_needed = _crop_size(size), flag(pad_if_needed, "pad_if_needed")
        self._pad = Pad(0 if padding is None else padding, fill_value, padding_mode)

    def _moved(self, images: np.ndarray, random: np.random.Generator) -> np.ndarray:
        images = self._pad._moved(images, random)
        shortfall = _shortfall(images, self.size)
        if any(shortfall) and not self.pad_if_needed:
            raise RuntimeError(f"RandomCrop: cannot cut {self.size} from {images.shape[-3:-1]} without pad_if_needed")
        images = _padded(images, shortfall, self._pad.fill_value, self._pad.padding_mode)
        crops = np.lib.stride_tricks.sliding_window_view(images, self.size, (-3, -2))
        top, left = random.integers(crops.shape[-5:-3], size=(len(images), 2)).T
        return np.moveaxis(crops[np.arange(len(images)), ..., top, left, :, :, :], -3, -1)


class _RandomFlip(_Spatial):
    _axis: int

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = within(prob, "prob", 0, 1)

    def _moved(self, images: np.ndarray, random: np.random.Generator) -> np.ndarray:
        is_flipped, backwards = random.random(len(images)) < self.prob, np.arange(images.shape[self._axis])[::-1]
        if len(images) == 1:
            return images.take(backwards, self._axis) if is_flipped[0] else images
        result = images.copy()
        result[is_flipped] = images[is_flipped].take(backwards, self._axis)
        return result


class RandomHorizontalFlip(_RandomFlip):
    """Swap left and right, with probability `prob`."""

    _axis = -2


class RandomVerticalFlip(_RandomFlip):
    """Swap top and bottom, with probability `prob`."""

    _axis = -3

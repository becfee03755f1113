"""Transforms of an image's colours. Unless one says otherwise, it takes uint8 in grey or RGB."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...operators.arguments import between, integers, not_negative, of_type, within
from ._per_image import PerImage, around, interval
from ._pillow import picture_of, pillow
from .transforms import Integers, _integers
from .utils import ConvertMode

# fmt: off
__all__ = [
    "AdjustBrightness", "AdjustContrast", "AdjustHue", "AdjustSaturation", "AdjustSharpness", "AutoContrast",
    "ConvertColor", "ConvertMode", "Equalize", "GaussianBlur", "Grayscale", "Invert", "Posterize", "RandomColor",
    "RandomColorAdjust", "RandomGrayscale", "RandomPosterize", "RandomSharpness", "RandomSolarize", "Solarize",
]
# fmt: on

Numbers = float | Sequence[float]
_LUMA = np.array([0.299, 0.587, 0.114])


class _Recoloring(PerImage):
    def _recolored(self, picture: Any, random: np.random.Generator) -> Any:
        """Return a picture or an array, given a picture of the mode "L" or "RGB"."""
        raise NotImplementedError

    def _changed(self, image: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if image.dtype != np.uint8 or image.shape[2] not in (1, 3):
            found = f"{image.dtype} of shape {image.shape}"
            raise RuntimeError(f"{type(self).__name__}: expected uint8 with 1 or 3 channels last, not {found}")
        return np.atleast_3d(np.array(self._recolored(picture_of(image), random)))


def _adjusted(picture: Any, quality: str, amount: float) -> Any:
    """Scale a quality that Pillow can enhance, or shift the "Hue" by a share of the circle."""
    if quality != "Hue":
        return picture if amount == 1 else getattr(pillow("ImageEnhance"), quality)(picture).enhance(amount)
    if amount == 0 or picture.mode == "L":
        return picture
    hue, saturation, value = picture.convert("HSV").split()
    turned = hue.point([(level + round(amount * 255)) % 255 for level in range(256)])  # 255 is a full turn.
    return pillow().merge("HSV", (turned, saturation, value)).convert("RGB")


class _Adjusting(_Recoloring):
    """Adjusts some qualities in a random order, each by an amount from its range."""

    def __init__(self, **ranges: tuple[float, float]) -> None:
        self._ranges = list(ranges.items())

    def _recolored(self, picture: Any, random: np.random.Generator) -> Any:
        for number in random.permutation(len(self._ranges)):
            quality, bounds = self._ranges[number]
            picture = _adjusted(picture, quality, random.uniform(*bounds))
        return picture


def _exactly(factor: float, name: str) -> tuple[float, float]:
    return not_negative(factor, name), factor


class AdjustBrightness(_Adjusting):
    """Scale the distance from black."""

    def __init__(self, brightness_factor: float) -> None:
        super().__init__(Brightness=_exactly(brightness_factor, "brightness_factor"))


class AdjustContrast(_Adjusting):
    """Scale the distance from the image's mean grey."""

    def __init__(self, contrast_factor: float) -> None:
        super().__init__(Contrast=_exactly(contrast_factor, "contrast_factor"))


class AdjustSaturation(_Adjusting):
    """Scale each pixel's distance from its grey."""

    def __init__(self, saturation_factor: float) -> None:
        super().__init__(Color=_exactly(saturation_factor, "saturation_factor"))


class AdjustSharpness(_Adjusting):
    """Scale the distance from a smoothed image."""

    def __init__(self, sharpness_factor: float) -> None:
        super().__init__(Sharpness=_exactly(sharpness_factor, "sharpness_factor"))


class AdjustHue(_Adjusting):
    """Shift the hue by a share of the colour circle, from -0.5 to 0.5."""

    def __init__(self, hue_factor: float) -> None:
        super().__init__(Hue=(within(hue_factor, "hue_factor", -0.5, 0.5), hue_factor))


class RandomColorAdjust(_Adjusting):
    """Adjust four qualities in a random order. Each has a range, or a reach to both sides of no change."""

    def __init__(
        self,
        brightness: Numbers = (1, 1),
        contrast: Numbers = (1, 1),
        saturation: Numbers = (1, 1),
        hue: Numbers = (0, 0),
    ) -> None:
        super().__init__(
            Brightness=around(1, brightness, "brightness", 0),
            Contrast=around(1, contrast, "contrast", 0),
            Color=around(1, saturation, "saturation", 0),
            Hue=around(0, hue, "hue", -0.5, 0.5),
        )


class RandomColor(_Adjusting):
    """`AdjustSaturation`, by a factor from a range."""

    def __init__(self, degrees: Sequence[float] = (0.1, 1.9)) -> None:
        super().__init__(Color=interval(degrees, "degrees", 0))


class RandomSharpness(_Adjusting):
    """`AdjustSharpness`, by a factor from a range."""

    def __init__(self, degrees: Sequence[float] = (0.1, 1.9)) -> None:
        super().__init__(Sharpness=interval(degrees, "degrees", 0))


class AutoContrast(_Recoloring):
    """Stretch each channel to 0..255, past `cutoff` percent of its pixels at each end and the levels in `ignore`."""

    def __init__(self, cutoff: float = 0.0, ignore: Integers | None = None) -> None:
        self.cutoff = within(cutoff, "cutoff", 0, 50, "[)")
        self.ignore = [
            between(level, "ignore", 0, 255) for level in integers(() if ignore is None else ignore, "ignore")
        ]

    def _recolored(self, picture: Any, random: np.random.Generator) -> Any:
        return pillow("ImageOps").autocontrast(picture, self.cutoff, self.ignore)


class Equalize(_Recoloring):
    """Spread each channel's levels so that its histogram is flat."""

    def _recolored(self, picture: Any, random: np.random.Generator) -> Any:
        planes = []
        for plane in picture.split():
            counts = np.array(plane.histogram())
            above_darkest = np.maximum(counts.cumsum() - counts[counts.nonzero()[0][0]], 0)
            is_flat = above_darkest[-1] == 0
            planes.append(plane if is_flat else plane.point((above_darkest * 255 / above_darkest[-1]).round().tolist()))
        return pillow().merge(picture.mode, planes)


class Invert(_Recoloring):
    """Compute 255 - image."""

    def _recolored(self, picture: Any, random: np.random.Generator) -> Any:
        return 255 - np.asarray(picture)


def _levels(value: Any, name: str, least: int, most: int) -> tuple[int, int]:
    ends = [between(number, name, least, most) for number in _integers(value, name, (1, 2), least)]
    interval((ends[0], ends[-1]), name)
    return ends[0], ends[-1]


class RandomPosterize(_Recoloring):
    """Keep only the highest bits of each level; how many is drawn from a range."""

    def __init__(self, bits: Integers = (8, 8)) -> None:
        self.bits = _levels(bits, "bits", 0, 8)

    def _recolored(self, picture: Any, random: np.random.Generator) -> Any:
        return np.asarray(picture) & (256 - 2 ** (8 - int(random.integers(*self.bits, endpoint=True))))


class Posterize(RandomPosterize):
    """Keep only the highest bits of each level."""

    def __init__(self, bits: int) -> None:
        super().__init__(between(bits, "bits", 0, 8))


def _solarized(picture: Any, low: float, high: float) -> np.ndarray:
    image = np.asarray(picture)
    return np.where((image >= low) & (image <= high), 255 - image, image)


class Solarize(_Recoloring):
    """Invert the levels in a range; or, for one number, those from it up."""

    def __init__(self, threshold: Numbers) -> None:
        ends = threshold if isinstance(threshold, list | tuple) else (threshold, threshold)
        low, high = interval(ends, "threshold", 0, 255)
        self.threshold = low, 255 if low == high else high

    def _recolored(self, picture: Any, random: np.random.Generator) -> Any:
        return _solarized(picture, *self.threshold)


class RandomSolarize(_Recoloring):
    """`Solarize`, between two levels that are drawn from a range."""

    def __init__(self, threshold: Sequence[int] = (0, 255)) -> None:
        self.threshold = _levels(threshold, "threshold", 0, 255)

    def _recolored(self, picture: Any, random: np.random.Generator) -> Any:
        low, high = sorted(random.integers(*self.threshold, size=2, endpoint=True))
        return _solarized(picture, low, 255 if low == high else high)


class Grayscale(_Recoloring):
    """Keep only each pixel's grey, in one channel or in three."""

    def __init__(self, num_output_channels: int = 1) -> None:
        if num_output_channels not in (1, 3):
            raise ValueError(f"Grayscale: num_output_channels must be 1 or 3, not {num_output_channels!r}")
        self.num_output_channels = num_output_channels

    def _recolored(self, picture: Any, random: np.random.Generator) -> Any:
        return picture.convert("L").convert("L" if self.num_output_channels == 1 else "RGB")


class RandomGrayscale(_Recoloring):
    """With probability `prob`, keep only each pixel's grey. The number of channels stays."""

    def __init__(self, prob: float = 0.1) -> None:
        self.prob = within(prob, "prob", 0, 1)

    def _recolored(self, picture: Any, random: np.random.Generator) -> Any:
        return picture.convert("L").convert(picture.mode) if random.random() < self.prob else picture


def _rounded(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return (np.floor(values + 0.5) if np.issubdtype(dtype, np.integer) else values).astype(dtype)


class ConvertColor(PerImage):
    """Reorder, add or drop channels, or weigh them into grey of shape (H, W). It takes any dtype."""

    def __init__(self, convert_mode: ConvertMode) -> None:
        self.convert_mode = of_type(convert_mode, "convert_mode", ConvertMode)

    def _on_value(self, value: Any, random: np.random.Generator) -> Any:
        result = super()._on_value(np.asarray(value), random)
        return result[..., 0] if result.shape[2:] == (1,) else result

    def _changed(self, image: np.ndarray, random: np.random.Generator) -> np.ndarray:
        source, target = self.convert_mode.name.removeprefix("COLOR_").replace("GRAY", "Y").split("2")
        if image.shape[2] != len(source):
            raise RuntimeError(f"ConvertColor: {self.convert_mode.name} cannot take an image of shape {image.shape}")
        opaque = np.iinfo(image.dtype).max if np.issubdtype(image.dtype, np.integer) else 1
        planes = dict.fromkeys("RGB", image[..., 0]) | {"A": np.full(image.shape[:2], opaque, image.dtype)}
        planes |= {name: image[..., number] for number, name in enumerate(source)}
        if target == "Y":
            planes["Y"] = _rounded(np.dstack([planes[name] for name in "RGB"]) @ _LUMA, image.dtype)
        return np.dstack([planes[name] for name in target])


class GaussianBlur(PerImage):
    """Blur any dtype, mirroring the edges. The odd `kernel_size` and `sigma` are one number, or (width, height)."""

    def __init__(self, kernel_size: Integers, sigma: Numbers | None = None) -> None:
        sizes = _integers(kernel_size, "kernel_size", (1, 2), 1)
        sigmas = sigma if isinstance(sigma, list | tuple) else [sigma or 0]
        if not all(size % 2 for size in sizes) or len(sigmas) not in (1, 2):
            raise ValueError(f"GaussianBlur: needs odd sizes, and one or two sigmas, not {kernel_size} and {sigma}")
        self._taps = [_gaussian(sizes[end], not_negative(sigmas[end], "sigma")) for end in (-1, 0)]

    def _changed(self, image: np.ndarray, random: np.random.Generator) -> np.ndarray:
        result = image.astype(np.result_type(image.dtype, np.float32))
        for axis, taps in enumerate(self._taps):
            mirrored = result.take(np.pad(np.arange(image.shape[axis]), len(taps) // 2, "reflect"), axis)
            result = np.lib.stride_tricks.sliding_window_view(mirrored, len(taps), axis) @ taps.astype(result.dtype)
        return _rounded(result, image.dtype)


def _gaussian(size: int, sigma: float) -> np.ndarray:
    sigma = sigma or 0.15 * size + 0.35  # OpenCV's choice, which MindSpore takes.
    taps = np.array([math.exp(-(((place - size // 2) / sigma) ** 2) / 2) for place in range(size)])
    return taps / taps.sum()
